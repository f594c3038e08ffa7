import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { getTotalCount, subtractRecovered } from "../health/week";
import { BUSY_REFRESH_MS, cache, EXPENSIVE_REFRESH_MS, IDLE_REFRESH_MS, SLOW_REFRESH_MS } from "./cache";
import { runInBackground, fetchResource, getWebhookPath } from "./request";
import type { Health, Webhook } from "./types";
import { refreshWebhooks } from "./webhooks";

/** The API scans the history to compute health. Up to this delivery count, the scan is cheap. */
const MAX_CHEAP_HISTORY_SIZE = 200;

/** Polls health for the list page, which may have 50 webhooks. Healthy and inactive ones are polled less often. */
export function useListedHealth(webhook: Webhook) {
  const getRefreshInterval = (health: Health | undefined) => {
    if (health && isStable(health)) return isExpensive(health) ? SLOW_REFRESH_MS : EXPENSIVE_REFRESH_MS;
    return health && isExpensive(health) ? EXPENSIVE_REFRESH_MS : IDLE_REFRESH_MS;
  };
  return useQuery({
    ...createHealthQuery(webhook),
    staleTime: ({ state }) => (state.data && isStable(state.data) ? EXPENSIVE_REFRESH_MS : 0),
    refetchInterval: ({ state }) => getRefreshInterval(state.data),
  });
}

/**
 * Polls health for the webhook's own page, more often than the list does, since the user may be waiting for a change.
 */
export function useWatchedHealth(webhook: Webhook) {
  const getRefreshInterval = (health: Health | undefined) => {
    if (health && isExpensive(health)) return EXPENSIVE_REFRESH_MS;
    return !health || isStable(health) ? IDLE_REFRESH_MS : 3 * BUSY_REFRESH_MS;
  };
  return useQuery({ ...createHealthQuery(webhook), refetchInterval: ({ state }) => getRefreshInterval(state.data) });
}

export function refreshHealth(webhookId: string): void {
  void cache.invalidateQueries({ queryKey: ["health", webhookId] });
}

function createHealthQuery({ id, updated_at, is_active, failing_since }: Webhook) {
  const fetchHealth = async () => {
    const health = await fetchResource<Health>(`${getWebhookPath(id)}/health`);
    // If `health.state` contradicts the cached webhook's `is_active` or `failing_since`, the cached webhook is stale.
    const isWorking = is_active && failing_since === null;
    if (isWorking === (health.state === "inactive" || health.state === "failing")) refreshWebhooks();
    return health;
  };
  return {
    queryKey: ["health", id, updated_at, is_active, failing_since],
    queryFn: ({ signal }: { signal: AbortSignal }) => runInBackground(signal, fetchHealth),
    select: subtractRecovered,
    placeholderData: keepPreviousData<Health>,
  };
}

function isExpensive({ totals }: Health): boolean {
  return getTotalCount(totals) > MAX_CHEAP_HISTORY_SIZE;
}

function isStable({ state, last_test_failed }: Health): boolean {
  return state === "inactive" || (state === "healthy" && !last_test_failed);
}
