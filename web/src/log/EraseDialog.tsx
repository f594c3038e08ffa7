import { useTranslations } from "use-intl";
import { useErase } from "../api/events";
import type { LoggedEvent } from "../api/types";
import { useTopic } from "../delivery/topic";
import { useEventLabel } from "../i18n/events";
import { isTenantPage } from "../session/location";
import { MutationDialog } from "../ui/MutationDialog";
import { Notice } from "../ui/Notice";

export function EraseDialog({ event, onClose }: { event: LoggedEvent; onClose: () => void }) {
  const t = useTranslations("erase");
  const getLabel = useEventLabel();
  const topic = useTopic()(event.payload);
  const erasure = useErase(event.id);
  return (
    <MutationDialog
      title={t("title")}
      mutation={erasure}
      confirmLabel={t("confirm")}
      isDangerous
      onConfirm={() => erasure.mutate(undefined, { onSuccess: onClose })}
      onClose={onClose}
    >
      <p className="webhook-outcome">
        <strong>{getLabel(event.event)}</strong> {topic?.name}
      </p>
      <Notice tone="warn">{t("warning")}</Notice>
      <p>
        {t("limits")} {t(isTenantPage ? "projectsCopy" : "tenantsCopy")}
      </p>
    </MutationDialog>
  );
}
