import { useTranslations } from "use-intl";
import { usePendingNavigation, useUnsavedWork } from "../route";
import { Button } from "./Button";
import { Modal } from "./Modal";

export function LeaveDialog() {
  const t = useTranslations("leave");
  const pendingNavigation = usePendingNavigation();
  const isUnconfirmed = useUnsavedWork() === "unconfirmed";
  if (!pendingNavigation) return null;
  return (
    <Modal title={t(isUnconfirmed ? "unconfirmedTitle" : "title")} onClose={pendingNavigation.cancel}>
      <p>{t(isUnconfirmed ? "unconfirmedText" : "text")}</p>
      <div className="row end">
        <Button onClick={pendingNavigation.proceed}>{t(isUnconfirmed ? "anyway" : "discard")}</Button>
        <Button variant="primary" onClick={pendingNavigation.cancel}>
          {t("stay")}
        </Button>
      </div>
    </Modal>
  );
}
