import { CircleMinus, Hourglass } from "lucide-react";
import { useMessages, useTranslations } from "use-intl";
import { StatusBadge } from "../delivery/StatusBadge";
import { hasTranslation } from "../i18n/locale";
import type { WebhookOutcome } from "./outcome";

export function OutcomeBadge({ kind }: Pick<WebhookOutcome, "kind">) {
  const t = useTranslations("log");
  if (kind !== "queued" && kind !== "skipped" && kind !== "later") return <StatusBadge status={kind} />;
  return (
    <span className={`badge ${kind === "queued" ? "warn" : "neutral"}`}>
      {kind === "queued" ? <Hourglass /> : <CircleMinus />}
      {t(kind === "queued" ? "queued" : "notSent")}
    </span>
  );
}

/** Returns a function that gives the localized reason why a webhook skipped an event, or undefined if it did not. */
export function useSkipReason() {
  const t = useTranslations("log");
  const { reasons } = useMessages().log;
  return ({ kind, reason, deliveryId }: WebhookOutcome): string | undefined => {
    const reasonCode = kind === "later" ? "later" : reason;
    if (!reasonCode) return undefined;
    const reasonText = hasTranslation(reasons, reasonCode) ? t(`reasons.${reasonCode}`) : reasonCode;
    return deliveryId ? t("sentLater", { reason: reasonText }) : reasonText;
  };
}
