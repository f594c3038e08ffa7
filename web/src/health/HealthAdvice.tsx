// Explains a webhook's health status and suggests a fix. `RepairGuide` covers deactivated webhooks.

import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import type { Health, Webhook } from "../api/types";
import { useEventLabel } from "../i18n/events";
import { useUser } from "../session/token";
import { Link } from "../ui/Link";
import { Notice } from "../ui/Notice";
import { LatestFailure } from "../webhook/LatestFailure";
import { useSettingName } from "../webhook/Setting";
import { getHealthStatus } from "./healthStatus";

export function HealthAdvice({ webhook, health }: { webhook: Webhook; health: Health | undefined }) {
  const t = useTranslations("advice");
  const getSettingName = useSettingName();
  const { canWrite } = useUser();
  switch (getHealthStatus(webhook, health)) {
    case "unreadable":
      return (
        <Notice tone="bad">
          <strong>{t("unreadable", { names: webhook.unreadable_fields.map(getSettingName).join(", ") })}</strong>
          <p>
            {t("unreadableHelp")} {canWrite && t("unreadableAdvice")}
          </p>
        </Notice>
      );
    case "failing":
      return <FailingBanner webhook={webhook} />;
    case "degraded":
      return health && <DegradedNotice webhook={webhook} health={health} />;
    case "unproven": {
      const key = webhook.mode === "pull" ? "unprovenPull" : "unproven";
      return (
        <Notice tone="info">
          {t(key)} {canWrite && t(`${key}Advice`)}
        </Notice>
      );
    }
    case "testFailed":
      return (
        <Notice tone="warn">
          {t("testFailed")} {canWrite && t("testFailedAdvice")}
        </Notice>
      );
    default:
      return null;
  }
}

function DegradedNotice({ webhook, health }: { webhook: Webhook; health: Health }) {
  const t = useTranslations("advice");
  const getLabel = useEventLabel();
  const neverAccepted = health.events.filter(({ succeeded, failed }) => succeeded === 0 && failed > 0);
  const key = webhook.mode === "pull" ? "degradedPull" : "degraded";
  const createStatusLink = (status: string) => (text: ReactNode) => (
    <Link to={{ webhook: webhook.id, status }}>{text}</Link>
  );
  return (
    <Notice tone="warn">
      <p>
        {t.rich(webhook.ordered ? "degradedOrdered" : key, {
          pending: createStatusLink("pending"),
          failed: createStatusLink("failed"),
          held: createStatusLink("held"),
        })}
      </p>
      {neverAccepted.length > 0 && (
        <strong>{t("neverAccepted", { names: neverAccepted.map(({ event }) => getLabel(event)).join(", ") })}</strong>
      )}
    </Notice>
  );
}

function FailingBanner({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("webhook");
  return (
    <section className="banner warn">
      <div className="banner-top stack">
        <h2>{t("failing")}</h2>
        <LatestFailure webhook={webhook} />
        <p className="muted">{t("failingHelp")}</p>
      </div>
    </section>
  );
}
