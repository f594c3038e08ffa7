import { Ellipsis, History, KeyRound, Pencil, RotateCcw, ScrollText, Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useTranslations } from "use-intl";
import { useHasEventLog } from "../api/service";
import type { Webhook } from "../api/types";
import { ReplayDialog } from "../recovery/ReplayDialog";
import { RotateDialog } from "../secret/RotateDialog";
import { useUser } from "../session/token";
import { Button } from "../ui/Button";
import { CopyLinkButton } from "../ui/CopyLinkButton";
import { Link } from "../ui/Link";
import { useCanChange } from "./access";
import { DeleteDialog } from "./DeleteDialog";

interface Props {
  webhook: Webhook;
  onSecret: (webhook: Webhook) => void;
  /** Rendered before the primary actions. */
  children: ReactNode;
}

/** The webhook's primary actions, and the secondary actions that "More" expands. */
export function Actions({ webhook, onSecret, children }: Props) {
  const t = useTranslations("webhook");
  const { canWrite } = useUser();
  const canChange = useCanChange(webhook);
  const hasEventLog = useHasEventLog();
  const [isExpanded, setExpanded] = useState(false);
  const [dialog, setDialog] = useState<"replay" | "missing" | "rotate" | "delete">();
  const closeDialog = () => setDialog(undefined);
  return (
    <>
      {canChange && (
        <div className="row">
          {children}
          <Link className="button" to={{ webhook: webhook.id, view: "edit" }}>
            <Pencil />
            {t("edit")}
          </Link>
          <Button icon={Ellipsis} aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
            {t("more")}
          </Button>
        </div>
      )}
      {(isExpanded || !canChange) && (
        <div className="row">
          {canChange && (
            <>
              <Button icon={RotateCcw} onClick={() => setDialog("replay")}>
                {t("replay")}
              </Button>
              {hasEventLog && (
                <Button icon={History} onClick={() => setDialog("missing")}>
                  {t("missing")}
                </Button>
              )}
              <Button icon={KeyRound} onClick={() => setDialog("rotate")}>
                {t("rotate")}
              </Button>
            </>
          )}
          <Link className="button" to={{ webhook: webhook.id, view: "audit" }}>
            <ScrollText />
            {t("audit")}
          </Link>
          <CopyLinkButton to={{ webhook: webhook.id }} />
          {canWrite && (
            <Button icon={Trash2} onClick={() => setDialog("delete")}>
              {t("delete")}
            </Button>
          )}
        </div>
      )}
      {dialog === "replay" && <ReplayDialog webhook={webhook} onClose={closeDialog} />}
      {dialog === "missing" && <ReplayDialog webhook={webhook} onlyMissing onClose={closeDialog} />}
      {dialog === "rotate" && <RotateDialog webhook={webhook} onSecret={onSecret} onClose={closeDialog} />}
      {dialog === "delete" && <DeleteDialog webhook={webhook} onClose={closeDialog} />}
    </>
  );
}
