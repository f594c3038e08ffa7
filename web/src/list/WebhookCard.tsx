import { ArrowRight } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import { useLatestFailure } from "../api/deliveries";
import { useListedHealth } from "../api/health";
import type { Webhook } from "../api/types";
import { useActivation } from "../api/webhooks";
import { useExplanation } from "../delivery/explanation";
import { getHealthStatus, type HealthStatus } from "../health/healthStatus";
import { HealthBadge } from "../health/HealthBadge";
import { getTotalCount } from "../health/week";
import { WeekChart } from "../health/WeekChart";
import { MutationStatus } from "../ui/MutationStatus";
import { Link } from "../ui/Link";
import { useCanChange } from "../webhook/access";
import { ActiveSwitch } from "../webhook/ActiveSwitch";
import { CertificateWarning } from "../webhook/Certificates";
import { getWebhookName } from "../webhook/name";
import { SettingsSummary } from "../webhook/SettingsSummary";

export function WebhookCard({ webhook }: { webhook: Webhook }) {
  const activation = useActivation(webhook.id);
  const health = useListedHealth(webhook);
  return (
    <li className="card webhook-card stack">
      <div className="webhook-card-heading">
        <div className="stack tight grow">
          <div className="row">
            <h2>
              <Link to={{ webhook: webhook.id }}>{getWebhookName(webhook)}</Link>
            </h2>
            <HealthBadge webhook={webhook} health={health} />
          </div>
          <p className="url">{webhook.url}</p>
        </div>
        <ActiveSwitch webhook={webhook} activation={activation} />
      </div>
      <div className="webhook-card-heading">
        <div className="grow">
          <SettingsSummary webhook={webhook} />
        </div>
        {health.data && getTotalCount(health.data.totals) > 0 && <WeekChart isSmall health={health.data} />}
      </div>
      <CertificateWarning webhook={webhook} />
      <WebhookProblem webhook={webhook} healthStatus={getHealthStatus(webhook, health.data)} />
      {!webhook.is_active && <HoldingStatus webhook={webhook} />}
      <MutationStatus mutation={activation} />
    </li>
  );
}

function HoldingStatus({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("pause");
  return <p className="muted">{t(webhook.is_holding ? "holding" : "dropping")}</p>;
}

function WebhookProblem({ webhook, healthStatus }: { webhook: Webhook; healthStatus: HealthStatus | undefined }) {
  const t = useTranslations("list");
  switch (healthStatus) {
    case "failing":
    case "deactivated":
      return <LatestError webhook={webhook} />;
    case "degraded":
    case "unreadable":
      return (
        <ProblemRow webhook={webhook} tone={healthStatus === "degraded" ? "warn" : "bad"}>
          {t(healthStatus)}
        </ProblemRow>
      );
    default:
      return null;
  }
}

function LatestError({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("list");
  const explainAttempt = useExplanation();
  const failure = useLatestFailure(webhook).data;
  return (
    <ProblemRow webhook={webhook} tone={webhook.is_active ? "warn" : "bad"}>
      {failure ? explainAttempt(failure.attempt).what : t("failing")}
    </ProblemRow>
  );
}

function ProblemRow({ webhook, tone, children }: { webhook: Webhook; tone: "warn" | "bad"; children: ReactNode }) {
  const t = useTranslations("list");
  const canChange = useCanChange(webhook);
  return (
    <div className={`problem-row spread ${tone}`}>
      <p className="grow">{children}</p>
      <Link to={{ webhook: webhook.id }}>
        {t(canChange ? "fix" : "details")}
        <ArrowRight />
      </Link>
    </div>
  );
}
