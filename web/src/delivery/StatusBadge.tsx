import { Ban, CircleCheck, CirclePause, CircleX, Clock } from "lucide-react";
import { useTranslations } from "use-intl";
import type { Status } from "../api/types";
import type { DisplayStatus } from "./status";

const BADGE_STYLES = {
  succeeded: { tone: "good", Icon: CircleCheck },
  pending: { tone: "warn", Icon: Clock },
  failed: { tone: "bad", Icon: CircleX },
  held: { tone: "neutral", Icon: CirclePause },
} satisfies Record<Status, unknown>;

export const STATUSES = Object.keys(BADGE_STYLES) as Status[];

export function StatusBadge({ status }: { status: DisplayStatus }) {
  const t = useTranslations("status");
  const { tone, Icon } = status === "cancelled" ? { tone: "neutral", Icon: Ban } : BADGE_STYLES[status];
  return (
    <span className={`badge ${tone}`}>
      <Icon />
      {t(status)}
    </span>
  );
}
