import { useFormatter, useTranslations } from "use-intl";
import type { Health } from "../api/types";
import { STATUSES } from "../delivery/StatusBadge";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";
import { Link } from "../ui/Link";
import { Legend } from "./Legend";
import { getTotalCount } from "./week";
import { WeekChart } from "./WeekChart";

/** The delivery statistics for the last week. Renders nothing if `health` counts no deliveries. */
export function HealthPanel({ webhookId, health }: { webhookId: string; health: Health }) {
  const t = useTranslations("week");
  const timeFormatter = useTimeFormatter();
  const total = getTotalCount(health.totals);
  if (total === 0) return null;
  const { median_ms, p95_ms, last_success_at, last_failure_at } = health;
  const recovered = health.redelivered.reduce((sum, { failed, held }) => sum + failed + held, 0);
  return (
    <section className="card stack">
      <h2>{t("title")}</h2>
      <div className="health">
        <figure className="stack tight">
          <WeekChart health={health} />
          <figcaption className="spread muted">
            <Legend getCount={(status) => health.totals[status]} />
            <span>
              {t("since", { time: timeFormatter.formatToMinute(health.since) })}{" "}
              {recovered > 0 && t("recovered", { count: recovered })}
            </span>
          </figcaption>
        </figure>
        <dl className="property-list">
          <dt>{t("lastSuccess")}</dt>
          <dd>{last_success_at ? timeFormatter.formatToMinute(last_success_at) : "—"}</dd>
          <dt>{t("lastFailure")}</dt>
          <dd>{last_failure_at ? timeFormatter.formatToMinute(last_failure_at) : "—"}</dd>
          <dt>{t("median")}</dt>
          <dd>{median_ms === null ? "—" : timeFormatter.formatDuration(median_ms)}</dd>
          <dt>{t("p95")}</dt>
          <dd>{p95_ms === null ? "—" : timeFormatter.formatDuration(p95_ms)}</dd>
        </dl>
      </div>
      <EventCounts webhookId={webhookId} events={health.events} />
    </section>
  );
}

/** Delivery counts by event type. Starts expanded if any failed, since one type can fail while the others succeed. */
function EventCounts({ webhookId, events }: { webhookId: string; events: Health["events"] }) {
  const t = useTranslations();
  const format = useFormatter();
  const getLabel = useEventLabel();
  return (
    <details className="disclosure" open={events.some(({ failed }) => failed > 0)}>
      <summary>{t("week.byEvent")}</summary>
      <table className="counts">
        <thead>
          <tr>
            <th scope="col">{t("history.event")}</th>
            {STATUSES.map((status) => (
              <th key={status} scope="col">
                {t(`status.${status}`)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {events.map(({ event, ...counts }) => (
            <tr key={event}>
              <th scope="row">{getLabel(event)}</th>
              {STATUSES.map((status) => (
                <td key={status}>
                  {counts[status] > 0 ? (
                    <Link to={{ webhook: webhookId, event, status }}>{format.number(counts[status])}</Link>
                  ) : (
                    <span className="muted">0</span>
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}
