import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef, type ReactNode, type SyntheticEvent } from "react";
import { useTranslations } from "use-intl";
import { keepInViewport } from "../session/visibility";
import { Button } from "./Button";

interface Props {
  title: ReactNode;
  shape?: "box" | "drawer";
  /** If true, Escape and backdrop clicks are ignored, and the close icon is hidden. */
  requiresExplicitClose?: boolean;
  onClose: () => void;
  children: ReactNode;
}

export function Modal({ title, shape = "box", requiresExplicitClose = false, onClose, children }: Props) {
  const t = useTranslations("common");
  const titleId = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => openDialog(dialog.current!), []);

  // Prevent the native close, because the parent closes the dialog by unmounting it.
  const handleCancel = (event: SyntheticEvent) => {
    event.preventDefault();
    if (!requiresExplicitClose) onClose();
  };
  // Browsers without `closedby` support close any dialog on a second Escape.
  const reopenDialog = () => {
    if (requiresExplicitClose && dialog.current?.open === false) dialog.current.showModal();
  };
  return (
    <dialog
      ref={dialog}
      className={`modal ${shape}`}
      aria-labelledby={titleId}
      closedby={requiresExplicitClose ? "none" : "any"}
      onCancel={handleCancel}
      onClose={reopenDialog}
    >
      <div className="modal-heading">
        <h2 id={titleId}>{title}</h2>
        {!requiresExplicitClose && <Button variant="quiet" icon={X} aria-label={t("close")} onClick={onClose} />}
      </div>
      {children}
    </dialog>
  );
}

/** Opens `dialog` as a modal within the viewport. Returns a function that closes it. */
function openDialog(dialog: HTMLDialogElement): () => void {
  dialog.showModal();
  const stopPositioning = keepInViewport(dialog);
  return () => {
    stopPositioning();
    dialog.close();
  };
}
