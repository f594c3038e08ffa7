import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { getDisplayKind } from "./progress";
import { RecoverControls } from "./RecoverControls";
import type { RecoveryState } from "./useRecoveryState";

/** Offers a recovery if any deliveries are recoverable, and reports on the current recovery or replay. */
export function BulkRedeliveryBanner({ webhook, recoveryState }: { webhook: Webhook; recoveryState: RecoveryState }) {
  const t = useTranslations();
  const { progress } = recoveryState;
  if (!progress || (progress.isComplete && !progress.bulkRedelivery)) return null;
  const { bulkRedelivery, isComplete } = progress;
  // An ordered webhook resumes its queue automatically, so it never needs a recovery.
  if (webhook.ordered && bulkRedelivery?.kind !== "replay") return null;
  const isReport = bulkRedelivery && (bulkRedelivery.kind === "replay" || isComplete);
  return (
    <section className="card missed stack">
      <h2>{t(isReport ? `run.${getDisplayKind(bulkRedelivery)}.title` : "guide.recover")}</h2>
      <RecoverControls webhook={webhook} recoveryState={recoveryState} />
    </section>
  );
}
