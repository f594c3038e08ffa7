import { useTranslations } from "use-intl";
import type { Retries } from "../api/recovery";
import type { Webhook } from "../api/types";
import { useTimeFormatter } from "../i18n/time";
import { Link } from "../ui/Link";
import { Notice } from "../ui/Notice";

/** Shows how many deliveries are waiting for a retry, and when the retries are due. */
export function RetryNotice({ webhook, retries }: { webhook: Webhook; retries: Retries }) {
  const t = useTranslations("recovery.retries");
  const timeFormatter = useTimeFormatter();
  const { count, isExact } = retries;
  if (count === 0) return null;
  const [first, last] = [retries.first, retries.last].map((time) => time && timeFormatter.formatToMinute(time));
  const dueText = !first || !last ? t("due") : first === last ? t("at", { first }) : t("between", { first, last });
  return (
    <Notice tone="info" action={<Link to={{ webhook: webhook.id, status: "pending" }}>{t("see")}</Link>}>
      <strong>
        {t(isExact ? "count" : "countAtLeast", { count })} {dueText}
      </strong>
      <p>{t(webhook.is_active ? "help" : "helpWhileOff")}</p>
    </Notice>
  );
}
