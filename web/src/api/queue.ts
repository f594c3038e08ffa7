// The query for an ordered webhook's queue.

import { skipToken, useQuery } from "@tanstack/react-query";
import { BUSY_REFRESH_MS, cache, IDLE_REFRESH_MS } from "./cache";
import { refreshStatistics, refreshHistory } from "./deliveries";
import { fetchResource, getWebhookPath } from "./request";
import type { WebhookQueue, Webhook } from "./types";

/** Polls the queue of `webhook`. The query is disabled unless `webhook.ordered` is true. */
export function useWebhookQueue(webhook: Webhook) {
  const queryKey = ["webhooks", webhook.id, "queue"];
  const fetchQueue = async () => {
    const queue = await fetchResource<WebhookQueue>(`${getWebhookPath(webhook.id)}/line`);
    // The queue has drained since the last poll, so the cached history and statistics are stale.
    if (!queue.first && cache.getQueryData<WebhookQueue>(queryKey)?.first) {
      refreshHistory(webhook.id);
      refreshStatistics(webhook.id);
    }
    return queue;
  };
  const isDraining = ({ first }: WebhookQueue) =>
    webhook.is_active && webhook.mode === "push" && first !== null && first.next_attempt_at === null;
  return useQuery({
    queryKey,
    queryFn: webhook.ordered ? fetchQueue : skipToken,
    refetchInterval: ({ state }) => (state.data && isDraining(state.data) ? BUSY_REFRESH_MS : IDLE_REFRESH_MS),
  });
}
