import { memo } from "react";
import { useFormatter, useTranslations } from "use-intl";
import type { LoggedEvent, Webhook } from "../api/types";
import { useWebhooks } from "../api/webhooks";
import { ProjectLabel } from "../delivery/Project";
import { useTopic } from "../delivery/topic";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";
import { useRoute } from "../route";
import { Link } from "../ui/Link";
import { getWebhookName } from "../webhook/name";
import { getWebhookOutcomes, type WebhookOutcome } from "./outcome";
import { OutcomeBadge, useSkipReason } from "./OutcomeBadge";

/** With more webhooks than this, a row shows counts by outcome instead of webhook names. */
const MAX_NAMED_WEBHOOKS = 4;

export function EventTable({ events }: { events: LoggedEvent[] }) {
  const t = useTranslations();
  const webhooks = useWebhooks().data ?? [];
  return (
    <table className="deliveries log">
      <thead>
        <tr>
          <th scope="col" className="event">
            {t("history.event")}
          </th>
          <th scope="col" className="result">
            {t("log.outcomes")}
          </th>
          <th scope="col" className="time">
            {t("history.time")}
          </th>
        </tr>
      </thead>
      <tbody>
        {events.map((event) => (
          <Row key={event.id} event={event} webhooks={webhooks} />
        ))}
      </tbody>
    </table>
  );
}

/** Memoized, because each render parses a payload that may be large. */
const Row = memo(function Row({ event, webhooks }: { event: LoggedEvent; webhooks: Webhook[] }) {
  const t = useTranslations("log");
  const timeFormatter = useTimeFormatter();
  const route = useRoute();
  const getLabel = useEventLabel();
  const topic = useTopic()(event.payload);
  const outcomes = getWebhookOutcomes(event, webhooks).filter(({ kind }) => kind !== "later");
  return (
    <tr>
      <td className="event">
        <Link to={{ ...route, entry: event.id }}>
          {getLabel(event.event)} <code className="muted">{event.event}</code>
        </Link>
        {topic && <p className="topic">{topic.name}</p>}
        <ProjectLabel id={event.project_id} />
        {event.erased_at && <p className="topic">{t("erased")}</p>}
      </td>
      <td className="result">
        {outcomes.length === 0 && <span className="muted">{t("noWebhookLeft")}</span>}
        {outcomes.length > MAX_NAMED_WEBHOOKS ? (
          <OutcomeCounts outcomes={outcomes} />
        ) : (
          <OutcomesByWebhook outcomes={outcomes} />
        )}
      </td>
      <td className="time">
        <time dateTime={event.queued_at}>{timeFormatter.formatToSecond(event.queued_at)}</time>
      </td>
    </tr>
  );
});

function OutcomesByWebhook({ outcomes }: { outcomes: WebhookOutcome[] }) {
  const getSkipReason = useSkipReason();
  return outcomes.map((outcome) => (
    <p key={outcome.webhook.id} className="webhook-outcome">
      <OutcomeBadge kind={outcome.kind} /> {getWebhookName(outcome.webhook)}
      {outcome.reason && <span className="muted"> · {getSkipReason(outcome)}</span>}
    </p>
  ));
}

function OutcomeCounts({ outcomes }: { outcomes: WebhookOutcome[] }) {
  const format = useFormatter();
  return [...new Set(outcomes.map(({ kind }) => kind))].map((kind) => (
    <p key={kind} className="webhook-outcome">
      <OutcomeBadge kind={kind} /> × {format.number(outcomes.filter((outcome) => outcome.kind === kind).length)}
    </p>
  ));
}
