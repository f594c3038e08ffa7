// Queries and mutations for bulk redeliveries (recoveries and replays), which the API calls `run`. A webhook has at
// most one in progress.

import { skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { BUSY_REFRESH_MS, cache, EXPENSIVE_REFRESH_MS, IDLE_REFRESH_MS } from "./cache";
import { sendPost, sendDelete, useIdempotentOperation } from "./mutation";
import { fetchMatchingDeliveries, MAX_PAGE_SIZE } from "./deliveries";
import { fetchResource, parseResource, getWebhookPath } from "./request";
import type { Delivery, Recovery, ReplayCount, BulkRedelivery, Webhook } from "./types";

/** A bulk redelivery's last deliveries may be created up to this long after its `ended_at`. */
const REDELIVERY_GRACE_PERIOD_MS = 60_000;

export interface ReplayRange {
  since: string;
  until?: string;
  events?: string[];
  only_missing?: boolean;
}

/** Counts of a bulk redelivery's deliveries by outcome. */
export interface Outcomes {
  delivered: number;
  unsent: number;
  retrying: number;
  failed: number;
  held: number;
  /** The number of failed or held deliveries that have not been redelivered since. */
  missed: number;
  total: number;
  /** False if the request limit was reached, in which case only the newest deliveries are counted. */
  isComplete: boolean;
}

export interface Retries {
  count: number;
  isExact: boolean;
  /** The earliest and latest `next_attempt_at`. Undefined if every retry is due and waiting for a rate-limit permit. */
  first?: string;
  last?: string;
}

export function useRecovery(webhookId: string) {
  return useQuery({
    queryKey: getRecoveryKey(webhookId),
    queryFn: () => fetchResource<Recovery>(`${getWebhookPath(webhookId)}/recovery`),
    refetchInterval: ({ state }) => (state.data?.run?.state === "running" ? BUSY_REFRESH_MS : IDLE_REFRESH_MS),
  });
}

/** Fetches the count of deliveries that a recovery starting at `since` would send. */
export function useRecoverySince(webhookId: string, since: string | undefined) {
  return useQuery({
    queryKey: [...getRecoveryKey(webhookId), since],
    queryFn: since ? () => fetchResource<Recovery>(`${getWebhookPath(webhookId)}/recovery`, { since }) : skipToken,
    refetchInterval: IDLE_REFRESH_MS,
  });
}

/**
 * Counts the pending deliveries that wait for a retry, which a recovery does not include. Disabled for an ordered
 * webhook, whose only retry is at the head of its queue.
 */
export function useRetries({ id: webhookId, ordered }: Webhook) {
  const queryKey = ["webhooks", webhookId, "retries"];
  const fetchRetries = async (): Promise<Retries> => {
    const page = await fetchMatchingDeliveries({ webhookId, status: "pending" });
    const retries = page.items.filter(({ attempts }) => attempts.length > 0);
    // A delivery whose retries are exhausted moves to the recovery count. Refetch that count first, or the guide would
    // briefly show the delivery in neither.
    const cached = cache.getQueryData<Retries>(queryKey);
    if (cached && retries.length < cached.count) await cache.invalidateQueries({ queryKey: getRecoveryKey(webhookId) });
    const dueTimes = retries.flatMap(({ next_attempt_at }) => next_attempt_at ?? []).sort();
    return { count: retries.length, isExact: page.next_cursor === null, first: dueTimes[0], last: dueTimes.at(-1) };
  };
  return useQuery({
    queryKey,
    queryFn: ordered ? skipToken : fetchRetries,
    refetchInterval: ({ state }) => (state.data?.isExact === false ? EXPENSIVE_REFRESH_MS : IDLE_REFRESH_MS),
    gcTime: 0,
  });
}

export function useRecover(webhookId: string) {
  return useMutation({
    mutationFn: (since?: string) => sendPost<Recovery>(`${getWebhookPath(webhookId)}/recover`, { since }),
    onSuccess: (recovery) => void cache.setQueryData(getRecoveryKey(webhookId), recovery),
  });
}

export function useReplay(webhookId: string) {
  const operation = useIdempotentOperation();
  const path = `${getWebhookPath(webhookId)}/replay`;
  return useMutation({
    mutationFn: async (range: ReplayRange) => parseResource<Recovery>(await operation.sendPost(path, range)),
    onSuccess: (recovery) => void cache.setQueryData(getRecoveryKey(webhookId), recovery),
  });
}

export function useReplayCount(webhookId: string, range: ReplayRange | undefined) {
  const path = `${getWebhookPath(webhookId)}/replay`;
  return useQuery({
    queryKey: ["replay-count", webhookId, range],
    queryFn: range
      ? () =>
          fetchResource<ReplayCount>(path, {
            ...range,
            events: range.events?.join(","),
            only_missing: range.only_missing ? "true" : undefined,
          })
      : skipToken,
    gcTime: 0,
  });
}

export function useStopBulkRedelivery(webhookId: string) {
  return useMutation({ mutationFn: () => sendDelete(`${getWebhookPath(webhookId)}/recovery`) });
}

/** Counts the outcomes of `bulkRedelivery` from the history, because the API reports only how many it queued. */
export function useOutcomes(webhookId: string, bulkRedelivery: BulkRedelivery | undefined) {
  return useQuery({
    queryKey: ["webhooks", webhookId, "outcomes", bulkRedelivery?.asked_at, bulkRedelivery?.state],
    queryFn: bulkRedelivery ? () => fetchOutcomes(webhookId, bulkRedelivery) : skipToken,
    // The key includes `state`. Keep the previous counts when that changes, but only for the same bulk redelivery.
    placeholderData: (outcomes, query) => (query?.queryKey[3] === bulkRedelivery?.asked_at ? outcomes : undefined),
    refetchInterval: ({ state: { data } }) => {
      if (bulkRedelivery && data && isBulkRedeliveryComplete(bulkRedelivery, data)) return false;
      // Poll slowly if retries may continue for hours, or if counting takes several requests.
      const isOld =
        bulkRedelivery?.ended_at && Date.now() - Date.parse(bulkRedelivery.ended_at) > REDELIVERY_GRACE_PERIOD_MS;
      const isLarge = data && (!data.isComplete || data.total > MAX_PAGE_SIZE);
      return isOld || isLarge ? IDLE_REFRESH_MS : BUSY_REFRESH_MS;
    },
  });
}

/** Whether `bulkRedelivery` has ended and none of its deliveries is still pending. */
export function isBulkRedeliveryComplete(bulkRedelivery: BulkRedelivery, outcomes: Outcomes): boolean {
  const areAllListed = !outcomes.isComplete || outcomes.total >= bulkRedelivery.queued;
  return bulkRedelivery.state !== "running" && areAllListed && outcomes.unsent + outcomes.retrying === 0;
}

async function fetchOutcomes(webhookId: string, bulkRedelivery: BulkRedelivery): Promise<Outcomes> {
  const until = bulkRedelivery.ended_at
    ? new Date(Date.parse(bulkRedelivery.ended_at) + REDELIVERY_GRACE_PERIOD_MS).toISOString()
    : undefined;
  // With `only_missing`, a delivery has its event's timestamp. So search the requested time range, and attribute each
  // delivery to a bulk redelivery by the time of its first attempt.
  const timeRange = bulkRedelivery.only_missing
    ? { since: bulkRedelivery.since ?? undefined, until: bulkRedelivery.until ?? undefined }
    : { since: bulkRedelivery.asked_at, until };
  const belongsToBulkRedelivery = ({ is_from_run, redelivery_of, status, attempts, delivered_at }: Delivery) => {
    if (!bulkRedelivery.only_missing) return is_from_run;
    const startedAt = attempts[0]?.started_at ?? delivered_at;
    const isNew = startedAt ? Date.parse(startedAt) >= Date.parse(bulkRedelivery.asked_at) : status !== "failed";
    return is_from_run && !redelivery_of && isNew;
  };
  const page = await fetchMatchingDeliveries({ webhookId, ...timeRange });
  const redeliveries = page.items.filter(belongsToBulkRedelivery);
  const countWhere = (isCounted: (delivery: Delivery) => boolean) => redeliveries.filter(isCounted).length;
  return {
    delivered: countWhere(({ status }) => status === "succeeded"),
    unsent: countWhere(({ status, attempts }) => status === "pending" && attempts.length === 0),
    retrying: countWhere(({ status, attempts }) => status === "pending" && attempts.length > 0),
    failed: countWhere(({ status }) => status === "failed"),
    held: countWhere(({ status }) => status === "held"),
    missed: countWhere(({ status, redelivered_as }) => (status === "failed" || status === "held") && !redelivered_as),
    total: redeliveries.length,
    isComplete: page.next_cursor === null,
  };
}

const getRecoveryKey = (webhookId: string) => ["webhooks", webhookId, "recovery"];
