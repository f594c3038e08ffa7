import { Check, Power } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useTranslations } from "use-intl";
import { useWebhookQueue } from "../api/queue";
import { useRetries } from "../api/recovery";
import { useService } from "../api/service";
import type { Webhook } from "../api/types";
import { useActivation } from "../api/webhooks";
import { getHealthStatus } from "../health/healthStatus";
import { useTimeFormatter } from "../i18n/time";
import { BlockedQueueNotice } from "../order/BlockedQueueNotice";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { Link } from "../ui/Link";
import { Notice } from "../ui/Notice";
import { useCanChange } from "../webhook/access";
import { LatestFailure } from "../webhook/LatestFailure";
import { TestButton, TestResult, type Test } from "../webhook/test";
import { RecoverControls } from "./RecoverControls";
import { RetryNotice } from "./RetryNotice";
import type { RecoveryState } from "./useRecoveryState";

interface Props {
  webhook: Webhook;
  test: Test;
  recoveryState: RecoveryState;
  onClose: () => void;
}

/** Explains why `webhook` was deactivated, and guides the user through testing, reactivation and recovery. */
export function RepairGuide({ webhook, test, recoveryState, onClose }: Props) {
  const t = useTranslations("guide");
  const timeFormatter = useTimeFormatter();
  const holdingDays = useService().data?.holding_days;
  const canChange = useCanChange(webhook);
  const deactivatedAt = getHealthStatus(webhook) === "deactivated" && webhook.deactivated_at;
  const { ordered } = webhook;
  const retries = useRetries(webhook).data;
  const queue = useWebhookQueue(webhook).data;
  const isAllDelivered = ordered ? queue?.first === null : recoveryState.isAllDelivered && retries?.count === 0;
  const isRecovered = webhook.is_active && !webhook.failing_since && isAllDelivered;
  const hasUnsent = recoveryState.progress?.isComplete === false || recoveryState.unfinishedReplay !== undefined;
  const canRecover = canChange && hasUnsent && recoveryState.progress?.bulkRedelivery?.state !== "running";
  const openHeading = canRecover && !ordered ? "unfinished" : "underWay";

  // Reactivation cannot restore events that were not held, so `hasGap` stays true afterwards.
  const [hasGap, setGap] = useState(false);
  if (!webhook.is_active && !webhook.is_holding && !hasGap) setGap(true);

  return (
    <section className={`banner ${deactivatedAt ? "bad" : isRecovered ? "good" : "info"}`}>
      <div className="banner-top stack">
        {deactivatedAt ? (
          <>
            <h2>{t("title", { at: timeFormatter.formatToMinute(deactivatedAt) })}</h2>
            <LatestFailure webhook={webhook} />
            {webhook.is_holding && holdingDays && <p className="muted">{t("held", { days: holdingDays })}</p>}
          </>
        ) : (
          <div className="spread">
            <h2 aria-live="polite">{t(isRecovered ? "recovered" : openHeading)}</h2>
            <Button onClick={onClose}>{t("close")}</Button>
          </div>
        )}
        {retries && <RetryNotice webhook={webhook} retries={retries} />}
        <BlockedQueueNotice webhook={webhook} />
        {!canChange && !ordered && <RecoverControls webhook={webhook} recoveryState={recoveryState} />}
        {hasGap && <Notice tone="warn">{t(ordered ? "orderedGap" : "gap")}</Notice>}
      </div>
      {canChange && (
        <ol className="steps">
          <TestStep webhook={webhook} test={test} />
          <ActivateStep webhook={webhook} test={test} />
          {!ordered && (
            <Step title={t("recover")} isDone={isRecovered}>
              <RecoverControls webhook={webhook} recoveryState={recoveryState} />
            </Step>
          )}
        </ol>
      )}
    </section>
  );
}

function TestStep({ webhook, test }: Pick<Props, "webhook" | "test">) {
  const t = useTranslations("guide");
  return (
    <Step title={t("test")} isDone={test.hasPassed}>
      <p className="muted">
        {t.rich("testHelp", { edit: (text) => <Link to={{ webhook: webhook.id, view: "edit" }}>{text}</Link> })}
      </p>
      <TestButton test={test} isNext={!webhook.is_active && !test.hasPassed} />
      <TestResult test={test} />
    </Step>
  );
}

function ActivateStep({ webhook, test }: Pick<Props, "webhook" | "test">) {
  const t = useTranslations("guide");
  const activation = useActivation(webhook.id);
  const isActive = webhook.is_active;
  return (
    <Step title={t("switchOn")} isDone={isActive}>
      <p className="muted">{t(webhook.ordered ? "orderedSwitchOnHelp" : "switchOnHelp")}</p>
      <Button
        variant={test.hasPassed && !isActive ? "primary" : undefined}
        icon={Power}
        busy={activation.isPending}
        disabled={isActive}
        onClick={() => activation.mutate({ is_active: true })}
      >
        {t("switchOn")}
      </Button>
      <MutationStatus mutation={activation} />
    </Step>
  );
}

function Step({ title, isDone, children }: { title: string; isDone: boolean; children: ReactNode }) {
  const t = useTranslations("guide");
  return (
    <li className="step">
      <h3 className={isDone ? "done" : undefined}>
        {isDone && <Check role="img" aria-label={t("done")} />}
        {title}
      </h3>
      {children}
    </li>
  );
}
