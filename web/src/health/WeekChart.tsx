import { useFormatter, useNow, useTranslations } from "use-intl";
import type { Health } from "../api/types";
import { STATUSES } from "../delivery/StatusBadge";
import { useTimeFormatter } from "../i18n/time";
import { getTotalCount, getWeekDays, type Day } from "./week";

/**
 * A stacked bar chart of deliveries per day. For accessibility, each status has a pattern and each bar a text label.
 */
export function WeekChart({ health, isSmall = false }: { health: Health; isSmall?: boolean }) {
  const t = useTranslations();
  const timeFormatter = useTimeFormatter();
  const format = useFormatter();
  const week = getWeekDays(health, useNow({ updateInterval: 60_000 }).getTime());
  const maxTotal = Math.max(...week.map(getTotalCount), 1);
  const getPresentStatuses = (day: Day) => STATUSES.filter((status) => day[status] > 0);
  const describeDay = (day: Day) => {
    const counts = getPresentStatuses(day).map((status) => `${t(`status.${status}`)} ${format.number(day[status])}`);
    return `${timeFormatter.day(day.date)}: ${counts.join(", ") || t("common.none")}`;
  };
  return (
    <div className={isSmall ? "week small" : "week"} role="img" aria-label={week.map(describeDay).join("; ")}>
      {week.map((day) => (
        <div key={day.date} title={describeDay(day)}>
          <div className="column">
            {getPresentStatuses(day).map((status) => (
              <span
                key={status}
                className={`mark ${status}`}
                style={{ height: `${(100 * day[status]) / maxTotal}%` }}
              />
            ))}
          </div>
          {!isSmall && timeFormatter.day(day.date)}
        </div>
      ))}
    </div>
  );
}
