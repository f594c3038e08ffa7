import { useState } from "react";
import { useTranslations } from "use-intl";
import { useWatchedHealth } from "../api/health";
import type { Webhook } from "../api/types";
import { useActivation } from "../api/webhooks";
import { DeliveryDrawer } from "../delivery/DeliveryDrawer";
import { HealthAdvice } from "../health/HealthAdvice";
import { getHealthStatus } from "../health/healthStatus";
import { HealthBadge } from "../health/HealthBadge";
import { HealthPanel } from "../health/HealthPanel";
import { History } from "../history/History";
import { useTimeFormatter } from "../i18n/time";
import { BlockedQueueNotice } from "../order/BlockedQueueNotice";
import { RepairGuide } from "../recovery/RepairGuide";
import { BulkRedeliveryBanner } from "../recovery/BulkRedeliveryBanner";
import { useRecoveryState } from "../recovery/useRecoveryState";
import { navigate, useRoute } from "../route";
import { MutationStatus } from "../ui/MutationStatus";
import { Notice } from "../ui/Notice";
import { PageHeading } from "../ui/PageHeading";
import { useCanChange } from "./access";
import { Actions } from "./Actions";
import { ActiveSwitch } from "./ActiveSwitch";
import { AllSettings } from "./AllSettings";
import { CertificateWarning } from "./Certificates";
import { HoldingNotice } from "./HoldingNotice";
import { getWebhookName } from "./name";
import { PullCommand } from "./PullCommand";
import { TestButton, TestEventPicker, TestResult, useTest } from "./test";
import { SettingsSummary } from "./SettingsSummary";

export function WebhookPage({ webhook, onSecret }: { webhook: Webhook; onSecret: (webhook: Webhook) => void }) {
  const t = useTranslations("webhook");
  const timeFormatter = useTimeFormatter();
  const route = useRoute();
  const canChange = useCanChange(webhook);
  const health = useWatchedHealth(webhook);
  const activation = useActivation(webhook.id);
  const test = useTest(webhook.id);
  const recoveryState = useRecoveryState(webhook.id);
  const closeDelivery = () => navigate({ ...route, delivery: undefined });

  // Reactivation is only the guide's second step, so the guide stays open until the user closes it.
  const healthStatus = getHealthStatus(webhook, health.data);
  const [isGuideOpen, setGuideOpen] = useState(false);
  if (healthStatus === "deactivated" && !isGuideOpen) setGuideOpen(true);
  // Skip the health advice if `TestResult` already shows the same failed test.
  const isShownByTest = healthStatus === "testFailed" && test.delivery !== undefined;

  return (
    <>
      <PageHeading
        title={getWebhookName(webhook)}
        back={{ to: {}, label: t("back") }}
        actions={
          <div className="row">
            <HealthBadge webhook={webhook} health={health} />
            <ActiveSwitch webhook={webhook} activation={activation} />
          </div>
        }
      >
        {webhook.mode === "push" && <p className="url">{webhook.url}</p>}
      </PageHeading>
      <SettingsSummary webhook={webhook} />
      <Actions webhook={webhook} onSecret={onSecret}>
        {!isGuideOpen && <TestEventPicker test={test} />}
        {!isGuideOpen && <TestButton test={test} />}
      </Actions>
      {!canChange && <AllSettings webhook={webhook} />}
      <MutationStatus mutation={activation} />

      {!isGuideOpen && canChange && <TestResult test={test} />}
      {(!isGuideOpen || healthStatus === "failing") && !isShownByTest && (
        <HealthAdvice webhook={webhook} health={health.data} />
      )}
      {healthStatus === "paused" && <HoldingNotice webhook={webhook} activation={activation} />}
      {!isGuideOpen && <BlockedQueueNotice webhook={webhook} />}
      {isGuideOpen ? (
        <RepairGuide webhook={webhook} test={test} recoveryState={recoveryState} onClose={() => setGuideOpen(false)} />
      ) : (
        <BulkRedeliveryBanner webhook={webhook} recoveryState={recoveryState} />
      )}
      <CertificateWarning webhook={webhook} />
      {webhook.secret_overlap_ends_at && (
        <Notice tone="info">
          {t("overlap", { until: timeFormatter.formatToMinute(webhook.secret_overlap_ends_at) })}
        </Notice>
      )}
      {webhook.mode === "pull" && (
        <div className="card">
          <PullCommand webhook={webhook} />
        </div>
      )}

      {health.data && <HealthPanel webhookId={webhook.id} health={health.data} />}
      <History webhook={webhook} />
      {route.delivery && <DeliveryDrawer webhook={webhook} deliveryId={route.delivery} onClose={closeDelivery} />}
    </>
  );
}
