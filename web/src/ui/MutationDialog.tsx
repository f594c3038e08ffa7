import { useState, type ReactNode, type SubmitEvent } from "react";
import { useTranslations } from "use-intl";
import { mayHaveTakenEffect } from "../api/errors";
import { Button } from "./Button";
import { MutationStatus, type MutationState } from "./MutationStatus";
import { Modal } from "./Modal";

interface Props {
  title: string;
  mutation: MutationState;
  confirmLabel: string;
  isDangerous?: boolean;
  canConfirm?: boolean;
  onConfirm: () => void;
  onClose: () => void;
  children: ReactNode;
}

/**
 * A dialog that submits `mutation`. "Cancel" is disabled while it is pending, and becomes "Close" if it may be applied.
 */
export function MutationDialog(props: Props) {
  const { title, mutation, confirmLabel, isDangerous, canConfirm = true, onConfirm, onClose, children } = props;
  const t = useTranslations("common");
  const [isUnconfirmed, setUnconfirmed] = useState(false);
  if (mayHaveTakenEffect(mutation.error) && !isUnconfirmed) setUnconfirmed(true);

  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault();
    if (canConfirm && !mutation.isPending) onConfirm();
  };
  return (
    <Modal title={title} requiresExplicitClose={mutation.isPending} onClose={onClose}>
      <form className="stack loose" onSubmit={handleSubmit}>
        {children}
        <MutationStatus mutation={mutation} />
        <div className="row end">
          <Button disabled={mutation.isPending} onClick={onClose}>
            {t(isUnconfirmed ? "close" : "cancel")}
          </Button>
          <Button
            type="submit"
            variant={isDangerous ? "danger" : "primary"}
            busy={mutation.isPending}
            disabled={!canConfirm}
          >
            {confirmLabel}
          </Button>
        </div>
      </form>
    </Modal>
  );
}
