import { memo } from "react";
import { useTranslations } from "use-intl";
import { MAX_ATTEMPTS, type Delivery } from "../api/types";
import { useWebhooks } from "../api/webhooks";
import { DeliveryLink } from "../delivery/DeliveryLink";
import { useExplanation } from "../delivery/explanation";
import { ProjectLabel } from "../delivery/Project";
import { getDisplayStatus } from "../delivery/status";
import { StatusBadge } from "../delivery/StatusBadge";
import { useTopic } from "../delivery/topic";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";
import { getWebhookName } from "../webhook/name";

const COLUMNS = ["status", "event", "result", "duration", "time"] as const;

export function DeliveryTable({
  deliveries,
  showsWebhookNames,
}: {
  deliveries: Delivery[];
  showsWebhookNames: boolean;
}) {
  const t = useTranslations("history");
  const webhooks = useWebhooks().data ?? [];
  const names = new Map(showsWebhookNames ? webhooks.map((webhook) => [webhook.id, getWebhookName(webhook)]) : []);
  return (
    <table className="deliveries">
      <thead>
        <tr>
          {COLUMNS.map((column) => (
            <th key={column} scope="col" className={column}>
              {t(column)}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {deliveries.map((delivery) => (
          <Row key={delivery.id} delivery={delivery} webhookName={names.get(delivery.webhook_id)} />
        ))}
      </tbody>
    </table>
  );
}

/** Memoized, because each render parses a payload that may be large. */
const Row = memo(function Row({ delivery, webhookName }: { delivery: Delivery; webhookName?: string }) {
  const timeFormatter = useTimeFormatter();
  const getLabel = useEventLabel();
  const topic = useTopic()(delivery.payload);
  const attempt = delivery.attempts.at(-1);
  return (
    <tr>
      <td className="status">
        <StatusBadge status={getDisplayStatus(delivery)} />
      </td>
      <td className="event">
        <DeliveryLink id={delivery.id} webhookId={delivery.webhook_id}>
          {getLabel(delivery.event)} <code className="muted">{delivery.event}</code>
        </DeliveryLink>
        {topic && <p className="topic">{topic.name}</p>}
        <ProjectLabel id={delivery.project_id} />
      </td>
      <td className="result">
        <Result delivery={delivery} />
        {webhookName && <p className="topic">→ {webhookName}</p>}
      </td>
      <td className="duration">{attempt && timeFormatter.formatDuration(attempt.duration_ms)}</td>
      <td className="time">
        <time dateTime={delivery.created_at}>{timeFormatter.formatToSecond(delivery.created_at)}</time>
      </td>
    </tr>
  );
});

function Result({ delivery }: { delivery: Delivery }) {
  const t = useTranslations("history");
  const explainAttempt = useExplanation();
  const attempt = delivery.attempts.at(-1);
  const waiting = delivery.waiting_for && t(`waiting.${delivery.waiting_for}`);
  // Only a pulled delivery can succeed without an attempt.
  const withoutAttempt = delivery.status === "succeeded" ? t("pulled") : (waiting ?? t("unsent"));
  const annotations = [
    delivery.attempt > 1 && t("attempts", { number: delivery.attempt, max: MAX_ATTEMPTS }),
    attempt && waiting,
    delivery.is_test && t("test"),
    delivery.erased_at && t("erased"),
    delivery.redelivery_of && t("redelivery"),
    delivery.redelivered_as && t("redelivered"),
  ].filter(Boolean);
  return (
    <>
      {attempt ? explainAttempt(attempt).brief : withoutAttempt}
      {annotations.length > 0 && <span className="muted"> · {annotations.join(" · ")}</span>}
    </>
  );
}
