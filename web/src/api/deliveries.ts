import { skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { BUSY_REFRESH_MS, cache, EXPENSIVE_REFRESH_MS, IDLE_REFRESH_MS } from "./cache";
import { sendPost, useIdempotentOperation } from "./mutation";
import { refreshHealth } from "./health";
import { fetchPages } from "./paging";
import { sendRequest, runInBackground, fetchResource, parseResource, getWebhookPath } from "./request";
import type { Attempt, Delivery, Page, Status, Webhook } from "./types";

/** Search criteria for deliveries or events. Without `webhookId`, the search covers all webhooks. */
export interface Search {
  webhookId?: string;
  /** Searches the event log instead of the deliveries. */
  inEventLog?: true;
  q?: string;
  status?: Status;
  event?: string;
  since?: string;
  until?: string;
}

export interface ResultPage<Item = Delivery> extends Page<Item> {
  searched_to?: string | null;
}

export const MAX_PAGE_SIZE = 100;
const RECENT_DELIVERY_LIMIT = 25;
const FIRST_ATTEMPT_REFRESH_MS = 700;

export function fetchDeliveries(
  { webhookId, q, status, event, since, until }: Search,
  limit: number,
  cursor: string | null,
) {
  const path = webhookId ? `${getWebhookPath(webhookId)}/deliveries` : "deliveries";
  return fetchResource<ResultPage>(path, { q, status, event, since, until, limit, cursor });
}

/** Fetches the deliveries that match `search`, up to the request limit of `fetchPages`. */
export function fetchMatchingDeliveries(search: Search): Promise<Page<Delivery>> {
  return fetchPages((cursor) => fetchDeliveries(search, MAX_PAGE_SIZE, cursor), Infinity);
}

/** Invalidates the cached history of `webhookId`, so that new or changed deliveries appear before the next poll. */
export function refreshHistory(webhookId: string): void {
  void cache.invalidateQueries({ queryKey: ["webhooks", webhookId, "history"] });
}

/**
 * Invalidates the health and recovery queries of `webhookId`. They poll slowly, so call this when a delivery completes.
 */
export function refreshStatistics(webhookId: string): void {
  refreshHealth(webhookId);
  void cache.invalidateQueries({ queryKey: ["webhooks", webhookId, "recovery"] });
}

export function useDelivery(webhookId: string, id: string | undefined) {
  const fetchDelivery = async (id: string) => {
    const delivery = await fetchResource<Delivery>(getDeliveryPath(webhookId, id));
    const cached = cache.getQueryData<Delivery>(getDeliveryKey(webhookId, id));
    if (cached && cached.status !== delivery.status) {
      refreshHistory(webhookId);
      refreshStatistics(webhookId);
    }
    return delivery;
  };
  return useQuery({
    queryKey: getDeliveryKey(webhookId, id),
    queryFn: id ? () => fetchDelivery(id) : skipToken,
    refetchInterval: ({ state: { data, error } }) => {
      if (data?.status !== "pending") return false;
      return data.waiting_for === null && !error ? FIRST_ATTEMPT_REFRESH_MS : BUSY_REFRESH_MS;
    },
  });
}

/** Fetches the project's latest deliveries across all webhooks, excluding tests and deduplicated by event id. */
export function useRecentEvents(enabled = true) {
  const fetchRecentEvents = async () => {
    const { items } = await fetchDeliveries({}, RECENT_DELIVERY_LIMIT, null);
    const byEvent = new Map(items.filter(({ is_test }) => !is_test).map((delivery) => [delivery.event_id, delivery]));
    return [...byEvent.values()];
  };
  return useQuery({ queryKey: ["recent-events"], queryFn: fetchRecentEvents, enabled, refetchOnWindowFocus: false });
}

/** Fetches the payload exactly as it was signed. The delivery's `payload` field omits the surrounding whitespace. */
export function useExactPayload({ webhook_id, id }: Delivery) {
  return useQuery({
    queryKey: ["payload", id],
    queryFn: async () =>
      (await sendRequest({ method: "GET", path: `${getDeliveryPath(webhook_id, id)}/payload` })).text,
    staleTime: Infinity,
  });
}

/** Fetches the latest failed attempt of `webhook`, excluding tests. Filters by status to skip newer held deliveries. */
export function useLatestFailure(webhook: Webhook) {
  const findFailuresByStatus = async (status: Status) => {
    const fetchFailurePage = async (cursor: string | null) => {
      const page = await fetchDeliveries({ webhookId: webhook.id, status }, 5, cursor);
      return { ...page, items: page.items.flatMap(getLastFailure) };
    };
    return (await fetchPages(fetchFailurePage, 1)).items;
  };
  const findLatestFailure = async () => {
    const failures = [...(await findFailuresByStatus("failed")), ...(await findFailuresByStatus("pending"))];
    return failures.sort((a, b) => Date.parse(b.attempt.started_at) - Date.parse(a.attempt.started_at))[0] ?? null;
  };
  return useQuery({
    queryKey: ["latest-failure", webhook.id, webhook.failing_since, webhook.is_active],
    queryFn: ({ signal }) => runInBackground(signal, findLatestFailure),
    refetchInterval: ({ state }) => (state.data ? EXPENSIVE_REFRESH_MS : IDLE_REFRESH_MS),
  });
}

export function useRedeliver({ webhook_id, id }: Delivery) {
  const operation = useIdempotentOperation();
  return useMutation({
    mutationFn: async () =>
      parseResource<Delivery>(await operation.sendPost(`${getDeliveryPath(webhook_id, id)}/redeliver`)),
    onSuccess: cacheDelivery,
  });
}

/** Cancels delivery `id`. Takes ids rather than a `Delivery`, because a queued one may exist only in the event log. */
export function useCancel(webhookId: string, id: string) {
  return useMutation({
    mutationFn: () => sendPost<Delivery>(`${getDeliveryPath(webhookId, id)}/cancel`),
    onSuccess: cacheDelivery,
  });
}

/** Sends a test delivery with the example payload of `event`, or a ping if `event` is undefined. */
export function useSendTest(webhookId: string) {
  return useMutation({
    mutationFn: (event?: string) => sendPost<Delivery>(`${getWebhookPath(webhookId)}/test`, { event }),
    onSuccess: cacheDelivery,
  });
}

function getLastFailure({ id, is_test, attempts }: Delivery): { deliveryId: string; attempt: Attempt }[] {
  const attempt = attempts.at(-1);
  return attempt?.error && !is_test ? [{ deliveryId: id, attempt }] : [];
}

function cacheDelivery(delivery: Delivery): void {
  cache.setQueryData(getDeliveryKey(delivery.webhook_id, delivery.id), delivery);
}

const getDeliveryKey = (webhookId: string, id?: string) => ["webhooks", webhookId, "delivery", id];
const getDeliveryPath = (webhookId: string, id: string) =>
  `${getWebhookPath(webhookId)}/deliveries/${encodeURIComponent(id)}`;
