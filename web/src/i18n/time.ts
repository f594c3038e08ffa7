import { useFormatter } from "use-intl";

export const DAY_MS = 86_400_000;

/** Returns date and duration formatters for the user's locale and time zone. */
export function useTimeFormatter() {
  const format = useFormatter();
  const formatDateTime = (time: string, second?: "2-digit") => {
    const date = new Date(time);
    const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    return format.dateTime(date, { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second });
  };
  return {
    formatToMinute: (time: string) => formatDateTime(time),
    formatToSecond: (time: string) => formatDateTime(time, "2-digit"),
    /** Formats a calendar date, such as 2026-05-27, without time zone conversion. */
    day: (date: string) => format.dateTime(new Date(date), { month: "numeric", day: "numeric", timeZone: "UTC" }),
    formatDuration: (ms: number) =>
      ms < 1000
        ? format.number(ms, { style: "unit", unit: "millisecond" })
        : format.number(ms / 1000, { style: "unit", unit: "second", maximumFractionDigits: 1 }),
  };
}

/** Formats `time` for a `datetime-local` input in the local time zone. Returns "" if it is undefined or invalid. */
export function toInputTime(time: string | number | undefined): string {
  const date = new Date(time ?? NaN);
  if (Number.isNaN(date.getTime())) return "";
  date.setTime(date.getTime() - date.getTimezoneOffset() * 60_000);
  return date.toISOString().slice(0, "2026-05-27T10:00".length);
}

/** Converts `text` from an input or a query parameter to RFC 3339. Returns undefined if it is not a valid time. */
export function toApiTime(text: string | undefined): string | undefined {
  const date = new Date(text ?? NaN);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString();
}
