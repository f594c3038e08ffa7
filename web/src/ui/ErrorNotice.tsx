import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import { isTimeout, mayHaveTakenEffect, PreemptedError, HttpError, UnconfirmedError } from "../api/errors";
import { ScrollIntoView } from "./ScrollIntoView";
import { Notice } from "./Notice";

const TRANSLATED_CODES = [
  "webhook_inactive",
  "webhook_limit",
  "webhook_unreadable",
  "run_in_progress",
  "read_only",
  "changed_meanwhile",
  "already_delivered",
  "erased",
  "external_id_taken",
] as const;

/** Shows the localized message for a failed API request. Renders nothing if `error` is null. */
export function ErrorNotice({ error, action }: { error: Error | null; action?: ReactNode }) {
  const t = useTranslations("problem");
  if (!error) return null;
  return (
    <Notice tone={mayHaveTakenEffect(error) ? "warn" : "bad"} role="alert" action={action}>
      {t(getMessageKey(error), { status: error instanceof HttpError ? error.status : 0 })}
    </Notice>
  );
}

/** Shows the `error` of a user action, and scrolls it into view. */
export function ActionError({ error }: { error: Error | null }) {
  if (!error) return null;
  return (
    <ScrollIntoView trigger={error}>
      <ErrorNotice error={error} />
    </ScrollIntoView>
  );
}

function getMessageKey(error: Error) {
  if (error instanceof UnconfirmedError) return "unconfirmed";
  if (error instanceof PreemptedError) return "preempted";
  if (!(error instanceof HttpError)) return isTimeout(error) ? "timeout" : "network";
  const { status, problem } = error;
  const code = TRANSLATED_CODES.find((code) => code === problem?.code);
  if (code) return code;
  if (status === 401) return "token";
  if (status === 404) return "gone";
  if (status === 413) return "tooLarge";
  if (status === 422) return "invalid";
  if (status === 429) return "busy";
  return status >= 500 ? "unavailable" : "unexpected";
}
