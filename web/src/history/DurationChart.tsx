import { useTranslations } from "use-intl";
import type { Delivery } from "../api/types";
import { DeliveryLink } from "../delivery/DeliveryLink";
import { Legend } from "../health/Legend";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";

/**
 * A bar chart of the `recent` deliveries, excluding recovered and cancelled ones. Colour shows status, height duration.
 */
export function DurationChart({ recent }: { recent: Delivery[] }) {
  const t = useTranslations();
  const timeFormatter = useTimeFormatter();
  const getLabel = useEventLabel();
  const deliveries = recent.filter(
    ({ status, redelivered_as, cancelled_at }) => status === "succeeded" || !(redelivered_as ?? cancelled_at),
  );
  if (deliveries.length === 0) return null;
  const maxDurationMs = Math.max(...deliveries.map(getDurationMs));
  const describeDelivery = (delivery: Delivery) =>
    [
      getLabel(delivery.event),
      t(`status.${delivery.status}`),
      ...delivery.attempts.slice(-1).map((attempt) => timeFormatter.formatDuration(attempt.duration_ms)),
      timeFormatter.formatToSecond(delivery.created_at),
    ].join(" · ");
  return (
    <figure className="strip">
      {/* Hidden from assistive technology, because the table has the same links. */}
      <div className="bars" aria-hidden>
        {deliveries.toReversed().map((delivery) => (
          <DeliveryLink key={delivery.id} id={delivery.id} tabIndex={-1} title={describeDelivery(delivery)}>
            {/* A square-root scale keeps short durations distinguishable next to a timeout. */}
            <span
              className={`mark ${delivery.status}`}
              style={{ height: `${100 * Math.sqrt(getDurationMs(delivery) / Math.max(maxDurationMs, 1))}%` }}
            />
          </DeliveryLink>
        ))}
      </div>
      <figcaption className="spread muted">
        <Legend getCount={(status) => deliveries.filter((delivery) => delivery.status === status).length} />
        {t("history.durationChart", { count: deliveries.length, slowest: timeFormatter.formatDuration(maxDurationMs) })}
      </figcaption>
    </figure>
  );
}

function getDurationMs(delivery: Delivery): number {
  return delivery.attempts.at(-1)?.duration_ms ?? 0;
}
