import { useFormatter, useTranslations } from "use-intl";
import type { Status } from "../api/types";
import { STATUSES } from "../delivery/StatusBadge";

/** A chart legend that lists each status for which `getCount` is above 0. */
export function Legend({ getCount }: { getCount: (status: Status) => number }) {
  const t = useTranslations("status");
  const format = useFormatter();
  return (
    <ul className="legend">
      {STATUSES.filter((status) => getCount(status) > 0).map((status) => (
        <li key={status}>
          <span className={`mark ${status}`} />
          {t(status)} {format.number(getCount(status))}
        </li>
      ))}
    </ul>
  );
}
