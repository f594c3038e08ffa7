import { useState } from "react";
import { useTranslations } from "use-intl";
import { useReplay, useReplayCount, type ReplayRange } from "../api/recovery";
import { useEventTypes, useService } from "../api/service";
import type { Webhook } from "../api/types";
import { EventPicker } from "../form/EventPicker";
import { isSubscribed } from "../form/events";
import { DAY_MS, toApiTime, toInputTime } from "../i18n/time";
import { MutationDialog } from "../ui/MutationDialog";
import { TextField } from "../ui/Field";
import { QueryBoundary } from "../ui/QueryBoundary";
import { Notice } from "../ui/Notice";
import { useDebouncedValue } from "../ui/useDebouncedValue";

interface ReplayInput {
  since: string;
  until: string;
  subscriptions: string[];
}

interface Props {
  webhook: Webhook;
  /** Sends only the events that the webhook never received, instead of repeating its deliveries. */
  onlyMissing?: boolean;
  since?: string;
  onClose: () => void;
}

export function ReplayDialog({ webhook, onlyMissing, since, onClose }: Props) {
  const t = useTranslations();
  const kind = onlyMissing ? "missing" : "replay";
  const logDays = useService().data?.event_log_days ?? 0;
  const types = useEventTypes().data ?? [];
  const names = types.map(({ name }) => name);
  const replay = useReplay(webhook.id);
  const [input, setInput] = useState(() => createInitialInput(since));
  const updateInput = (changes: Partial<ReplayInput>) => setInput({ ...input, ...changes });

  const debouncedInput = useDebouncedValue(input);
  const selected = toReplayRange(debouncedInput, names);
  const range = selected && { ...selected, only_missing: onlyMissing };
  const count = useReplayCount(webhook.id, range);
  // Allow starting only once the current input has been counted, so that the displayed count matches the request.
  const hasEvents = count.data !== undefined && (count.data.count > 0 || !count.data.count_is_exact);
  const canStart = webhook.is_active && debouncedInput === input && hasEvents;

  const startReplay = () => range && replay.mutate(range, { onSuccess: onClose });
  return (
    <MutationDialog
      title={t(`${kind}.title`)}
      mutation={replay}
      confirmLabel={t(`${kind}.start`)}
      canConfirm={canStart}
      onConfirm={startReplay}
      onClose={onClose}
    >
      <p>{onlyMissing ? t("missing.intro", { days: logDays }) : t("replay.intro")}</p>
      <div className="time-range">
        <TextField
          type="datetime-local"
          required
          label={t("range.since")}
          value={input.since}
          onChange={(since) => updateInput({ since })}
        />
        <TextField
          type="datetime-local"
          label={t("range.until")}
          help={t("replay.untilHelp")}
          error={isRangeReversed(input) ? t("range.backwards") : undefined}
          value={input.until}
          onChange={(until) => updateInput({ until })}
        />
      </div>
      <details className="disclosure">
        <summary>{t("replay.someEvents")}</summary>
        <EventPicker
          types={types}
          events={input.subscriptions}
          error={input.subscriptions.length === 0 ? t("fieldErrors.events.empty") : undefined}
          onChange={(subscriptions) => updateInput({ subscriptions })}
        />
      </details>
      <div role="status" className="count">
        {range && (
          <QueryBoundary query={count}>
            {({ count, count_is_exact }) => t(count_is_exact ? `${kind}.count` : `${kind}.countAtLeast`, { count })}
          </QueryBoundary>
        )}
      </div>
      {!webhook.is_active && <Notice tone="warn">{t("problem.webhook_inactive")}</Notice>}
      {webhook.is_active && !onlyMissing && <Notice tone="info">{t("replay.sameIds")}</Notice>}
    </MutationDialog>
  );
}

function createInitialInput(since?: string): ReplayInput {
  return { since: toInputTime(since ?? Date.now() - DAY_MS), until: "", subscriptions: ["*"] };
}

function isRangeReversed({ since, until }: ReplayInput): boolean {
  return until !== "" && until <= since;
}

/** Converts `input` to a replay range. Returns undefined if its times are invalid or it selects no event types. */
function toReplayRange(input: ReplayInput, names: string[]): ReplayRange | undefined {
  const { subscriptions } = input;
  const since = toApiTime(input.since);
  if (!since || isRangeReversed(input) || subscriptions.length === 0) return undefined;
  const events = subscriptions.includes("*") ? undefined : names.filter((name) => isSubscribed(subscriptions, name));
  return { since, until: toApiTime(input.until), events };
}
