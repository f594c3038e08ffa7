import { useFormatter, useMessages, useNow, useTranslations } from "use-intl";
import type { Attempt, Delivery } from "../api/types";
import { hasTranslation } from "../i18n/locale";
import { useTimeFormatter } from "../i18n/time";
import { Code } from "../ui/Code";
import { useExplanation } from "./explanation";

export function Timeline({ delivery }: { delivery: Delivery }) {
  const t = useTranslations("delivery");
  const timeFormatter = useTimeFormatter();
  const { held } = useMessages().delivery;
  const { attempts, status, next_attempt_at, waiting_for, held_reason, cancelled_at } = delivery;
  return (
    <ol className="timeline">
      {attempts.map((attempt) => (
        <PastAttempt key={attempt.number} attempt={attempt} isLatest={attempt === attempts.at(-1)} />
      ))}
      {status === "pending" && (
        <li className="upcoming warn">
          {next_attempt_at && waiting_for !== "turn" ? (
            <NextAttempt number={attempts.length + 1} at={next_attempt_at} />
          ) : (
            t(waiting_for === "turn" || waiting_for === "pull" ? `waiting.${waiting_for}` : "queued")
          )}
        </li>
      )}
      {status === "succeeded" && attempts.length === 0 && <li className="good">{t("pulled")}</li>}
      {held_reason && hasTranslation(held, held_reason) && (
        <li className="upcoming neutral">{t(`held.${held_reason}`)}</li>
      )}
      {status === "failed" && (
        <li className="upcoming neutral">
          {cancelled_at ? t("cancelled", { at: timeFormatter.formatToSecond(cancelled_at) }) : t("noMore")}
        </li>
      )}
    </ol>
  );
}

function PastAttempt({ attempt, isLatest }: { attempt: Attempt; isLatest: boolean }) {
  const t = useTranslations("delivery");
  const timeFormatter = useTimeFormatter();
  const explainAttempt = useExplanation();
  const responseLabel = t(attempt.error?.cause === "oauth" ? "tokenResponse" : "response");
  return (
    <li className={attempt.error ? "bad" : "good"}>
      <div className="spread">
        <p>
          {t("attempt", { number: attempt.number })} · <strong>{explainAttempt(attempt).brief}</strong> ·{" "}
          {timeFormatter.formatDuration(attempt.duration_ms)}
        </p>
        <time className="muted" dateTime={attempt.started_at}>
          {timeFormatter.formatToSecond(attempt.started_at)}
        </time>
      </div>
      {attempt.location && (
        <p className="notes">
          {t("location")} <code>{attempt.location}</code>
        </p>
      )}
      {attempt.response_body && (
        <details open={isLatest}>
          <summary>{responseLabel}</summary>
          <Code label={responseLabel}>{attempt.response_body}</Code>
        </details>
      )}
    </li>
  );
}

function NextAttempt({ number, at }: { number: number; at: string }) {
  const t = useTranslations("delivery");
  const timeFormatter = useTimeFormatter();
  const format = useFormatter();
  const now = useNow({ updateInterval: 1000 });
  const due = new Date(at);
  return due > now
    ? t("next", { number, at: timeFormatter.formatToSecond(at), wait: format.relativeTime(due, now) })
    : t("due", { number, at: timeFormatter.formatToSecond(at) });
}
