import { useEffect, useState } from "react";
import { BUSY_REFRESH_MS } from "../api/cache";
import { refreshStatistics, refreshHistory } from "../api/deliveries";
import { isBulkRedeliveryComplete, useOutcomes, useRecovery, useReplayCount } from "../api/recovery";
import { getProgress } from "./progress";

export type RecoveryState = ReturnType<typeof useRecoveryState>;

/** Returns the recoverable count of `webhookId`, and the progress and outcomes of its latest bulk redelivery. */
export function useRecoveryState(webhookId: string) {
  const query = useRecovery(webhookId);
  const progress = query.data && getProgress(query.data, query.dataUpdatedAt);
  const bulkRedelivery = progress?.bulkRedelivery ?? undefined;
  const outcomes = useOutcomes(webhookId, bulkRedelivery).data;
  const hasCompleted = Boolean(bulkRedelivery && outcomes && isBulkRedeliveryComplete(bulkRedelivery, outcomes));

  const unfinishedReplay = progress?.unfinishedReplay ?? undefined;
  const unfinishedCount = useReplayCount(webhookId, unfinishedReplay).data;
  const hasUnfinishedReplay = unfinishedReplay && !(unfinishedCount?.count === 0 && unfinishedCount.count_is_exact);
  // The unfinished range may overlap events that were already queued, so count the total from the replay's own `since`.
  const fullRange =
    hasUnfinishedReplay && bulkRedelivery?.kind === "replay" && bulkRedelivery.since
      ? { ...unfinishedReplay, since: bulkRedelivery.since }
      : undefined;
  const fullRangeCount = useReplayCount(webhookId, fullRange).data;
  const alreadyQueuedCount = bulkRedelivery?.only_missing ? bulkRedelivery.queued : 0;

  // Skip the refreshes below for a bulk redelivery that completed before the page opened.
  const [openedAt] = useState(Date.now);
  const [isTracked, setTracked] = useState(false);
  const isInProgress =
    bulkRedelivery && ((outcomes && !hasCompleted) || Date.parse(bulkRedelivery.asked_at) > openedAt);
  if (isInProgress && !isTracked) setTracked(true);

  // An idle history is polled slowly, so refresh it whenever the bulk redelivery makes progress.
  useEffect(() => {
    if (!isTracked) return;
    const timer = setTimeout(() => refreshHistory(webhookId), BUSY_REFRESH_MS / 2);
    return () => clearTimeout(timer);
  }, [webhookId, isTracked, bulkRedelivery?.queued, bulkRedelivery?.state, hasCompleted]);

  // Failed redeliveries become recoverable again, so refresh the statistics on completion.
  useEffect(() => {
    if (isTracked && hasCompleted) refreshStatistics(webhookId);
  }, [webhookId, isTracked, hasCompleted]);

  return {
    progress,
    outcomes,
    /** The number of deliveries to queue in total. Undefined if it is unknown or all have been queued. */
    total: fullRangeCount?.count_is_exact ? fullRangeCount.count + alreadyQueuedCount : progress?.total,
    /** The range that a replay did not send, and its event count once loaded. */
    unfinishedReplay: hasUnfinishedReplay ? { range: unfinishedReplay, count: unfinishedCount } : undefined,
    error: query.error,
    /** True if nothing is recoverable, and no redelivery is pending or has failed. */
    isAllDelivered: Boolean(
      progress?.isComplete && !hasUnfinishedReplay && (!bulkRedelivery || (hasCompleted && outcomes?.missed === 0)),
    ),
  };
}
