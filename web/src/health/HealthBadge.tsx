import { CircleCheck, CircleDashed, CircleHelp, CirclePause, CircleX, Clock, TriangleAlert } from "lucide-react";
import { useTranslations } from "use-intl";
import type { Health, Webhook } from "../api/types";
import { useTimeFormatter } from "../i18n/time";
import { getHealthStatus, type HealthStatus } from "./healthStatus";

const BADGE_STYLES = {
  healthy: { tone: "good", Icon: CircleCheck },
  unproven: { tone: "info", Icon: CircleHelp },
  testFailed: { tone: "warn", Icon: TriangleAlert },
  degraded: { tone: "warn", Icon: Clock },
  failing: { tone: "warn", Icon: TriangleAlert },
  deactivated: { tone: "bad", Icon: CircleX },
  paused: { tone: "neutral", Icon: CirclePause },
  unreadable: { tone: "bad", Icon: TriangleAlert },
  checking: { tone: "neutral", Icon: CircleDashed },
  unknown: { tone: "neutral", Icon: CircleDashed },
} satisfies Record<HealthStatus | "checking" | "unknown", unknown>;

interface Props {
  webhook: Webhook;
  health: { data: Health | undefined; isError: boolean };
}

export function HealthBadge({ webhook, health }: Props) {
  const t = useTranslations("health");
  const timeFormatter = useTimeFormatter();
  const healthStatus = getHealthStatus(webhook, health.data) ?? (health.isError ? "unknown" : "checking");
  const { tone, Icon } = BADGE_STYLES[healthStatus];
  return (
    <span className={`badge ${tone}`}>
      <Icon />
      {t(healthStatus, { since: webhook.failing_since ? timeFormatter.formatToMinute(webhook.failing_since) : "" })}
    </span>
  );
}
