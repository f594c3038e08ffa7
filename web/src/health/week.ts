import type { Counts, Health } from "../api/types";
import { DAY_MS } from "../i18n/time";

const ZERO_COUNTS: Counts = { succeeded: 0, failed: 0, held: 0, pending: 0 };

export type Day = Counts & { date: string };

export function getTotalCount({ succeeded, failed, held, pending }: Counts): number {
  return succeeded + failed + held + pending;
}

/** Subtracts the failed and held deliveries that were redelivered from `health`, so that only the redelivery counts. */
export function subtractRecovered(health: Health): Health {
  const subtractCounts = <Row extends Counts>(row: Row, recovered: Counts[]): Row =>
    recovered.reduce<Row>(
      (rest, { failed, held }) => ({ ...rest, failed: rest.failed - failed, held: rest.held - held }),
      row,
    );
  const filterRecovered = (key: "date" | "event", value: string) =>
    health.redelivered.filter((row) => row[key] === value);
  return {
    ...health,
    totals: subtractCounts(health.totals, health.redelivered),
    days: health.days.map((row) => subtractCounts(row, filterRecovered("date", row.date))),
    events: health.events.map((row) => subtractCounts(row, filterRecovered("event", row.event))),
  };
}

/**
 * Returns counts for the seven UTC dates up to `now`, oldest first, with zeros for dates without deliveries. The API's
 * 7-day window overlaps an eighth date, which is included if it has deliveries so that the bars sum to the totals.
 */
export function getWeekDays({ days }: Pick<Health, "days">, now: number): Day[] {
  const dates = [7, 6, 5, 4, 3, 2, 1, 0].map((daysAgo) => new Date(now - daysAgo * DAY_MS).toISOString().slice(0, 10));
  const week = dates.map((date) => days.find((day) => day.date === date) ?? { ...ZERO_COUNTS, date });
  return week.filter((day, index) => index > 0 || getTotalCount(day) > 0);
}
