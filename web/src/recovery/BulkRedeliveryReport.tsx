import { Square } from "lucide-react";
import { useFormatter, useTranslations } from "use-intl";
import { useStopBulkRedelivery, type Outcomes } from "../api/recovery";
import type { BulkRedelivery, Webhook } from "../api/types";
import { useTimeFormatter } from "../i18n/time";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { useCanChange } from "../webhook/access";
import { getDisplayKind } from "./progress";

interface Props {
  webhook: Webhook;
  bulkRedelivery: BulkRedelivery;
  /** The number of deliveries to queue in total. Undefined if it is unknown or all have been queued. */
  total: number | undefined;
  outcomes: Outcomes | undefined;
}

/** Shows the progress of `bulkRedelivery` and the `outcomes` of its deliveries. */
export function BulkRedeliveryReport({ webhook, bulkRedelivery, total, outcomes }: Props) {
  const t = useTranslations("run");
  const timeFormatter = useTimeFormatter();
  const canChange = useCanChange(webhook);
  const kind = getDisplayKind(bulkRedelivery);
  const stopMutation = useStopBulkRedelivery(webhook.id);
  return (
    <>
      <p role="status">
        {total === undefined || bulkRedelivery.state === "finished"
          ? t(`${kind}.${bulkRedelivery.state}`, { count: bulkRedelivery.queued })
          : t(`${kind}.${bulkRedelivery.state}Of`, { count: bulkRedelivery.queued, total })}{" "}
        <span className="muted">{t("began", { at: timeFormatter.formatToMinute(bulkRedelivery.asked_at) })}</span>
      </p>
      {bulkRedelivery.state === "running" && (
        <>
          <progress value={total && bulkRedelivery.queued} max={total} aria-label={t("progress")} />
          <div className="spread">
            <p className="muted">{t("background")}</p>
            {canChange && (
              <Button icon={Square} busy={stopMutation.isPending} onClick={() => stopMutation.mutate()}>
                {t("stop")}
              </Button>
            )}
          </div>
        </>
      )}
      <MutationStatus mutation={stopMutation} />
      {outcomes && <OutcomeCounts outcomes={outcomes} />}
    </>
  );
}

function OutcomeCounts({ outcomes }: { outcomes: Outcomes }) {
  const t = useTranslations("run");
  const format = useFormatter();
  const alwaysShown = ["delivered", "retrying", "failed"] as const;
  const shownIfNonZero = (["unsent", "held"] as const).filter((outcome) => outcomes[outcome] > 0);
  return (
    <>
      <ul className="outcomes" aria-label={t("outcomes")}>
        {[...alwaysShown, ...shownIfNonZero].map((outcome) => (
          <li key={outcome}>
            {t(outcome)} <strong>{format.number(outcomes[outcome])}</strong>
          </li>
        ))}
      </ul>
      {!outcomes.isComplete && <p className="muted">{t("partial", { count: outcomes.total })}</p>}
    </>
  );
}
