import { useMutation, useQuery } from "@tanstack/react-query";
import { BUSY_REFRESH_MS, cache, IDLE_REFRESH_MS } from "./cache";
import { sendPost, sendPut, sendDelete, useIdempotentOperation, type IdempotentOperation } from "./mutation";
import { isHttpError, PreemptedError } from "./errors";
import { fetchPages } from "./paging";
import { sendRequest, fetchResource, parseResource, getWebhookPath, type ApiResponse } from "./request";
import { MASK, type Page, type Rotation, type Toggle, type Webhook, type WebhookChanges } from "./types";

const WEBHOOK_LIST_KEY = ["webhooks"];

/** A snapshot of a webhook with its ETag. An update based on it is rejected if the webhook has changed since. */
export interface Version {
  webhook: Webhook;
  etag: string;
}

export function useWebhooks() {
  return useQuery({
    queryKey: WEBHOOK_LIST_KEY,
    queryFn: fetchWebhooks,
    refetchInterval: ({ state }) => (state.data?.some(mayBeDeactivated) ? 2 * BUSY_REFRESH_MS : IDLE_REFRESH_MS),
  });
}

export function refreshWebhooks(): void {
  void cache.invalidateQueries({ queryKey: WEBHOOK_LIST_KEY, exact: true });
}

/** Fetches webhook `id` each time a form mounts, and never refetches it while the form is open. */
export function useVersion(id: string) {
  return useQuery({ queryKey: ["version", id], queryFn: () => fetchVersion(id), staleTime: Infinity, gcTime: 0 });
}

export async function fetchVersion(id: string): Promise<Version> {
  return parseVersion(await sendRequest({ method: "GET", path: getWebhookPath(id) }));
}

export async function createWebhook(operation: IdempotentOperation, fields: WebhookChanges): Promise<Version> {
  return cacheSavedVersion(await operation.sendPost("webhooks", fields));
}

export async function updateWebhook({ webhook, etag }: Version, changes: WebhookChanges): Promise<Version> {
  return cacheSavedVersion(await sendPut(getWebhookPath(webhook.id), changes, etag));
}

/** Parses the webhook and its ETag from a mutation's `response`, and stores the webhook in the cached list. */
export function cacheSavedVersion(response: ApiResponse): Version {
  const version = parseVersion(response);
  cacheWebhook(version.webhook);
  return version;
}

export type ActivationMutation = ReturnType<typeof useActivation>;

export function useActivation(id: string) {
  return useMutation({
    mutationFn: (toggle: Toggle) => sendPost<Webhook>(`${getWebhookPath(id)}/toggle`, toggle),
    onSuccess: cacheWebhook,
  });
}

/** Rotates the secret of webhook `id`. Calls `onSecret` even if the component has unmounted by then. */
export function useRotate(id: string, onSecret: (webhook: Webhook) => void) {
  const operation = useIdempotentOperation();
  const revealSecret = (response: ApiResponse) => onSecret(cacheSavedVersion(response).webhook);
  return useMutation({
    mutationFn: (rotation: Rotation) => operation.sendPost(`${getWebhookPath(id)}/rotate-secret`, rotation),
    onSuccess: revealSecret,
    onError: (error) => error instanceof PreemptedError && revealSecret(error.response),
  });
}

export function useDelete(id: string, onDeleted: () => void) {
  return useMutation({
    mutationFn: async () => {
      try {
        await sendDelete(getWebhookPath(id));
      } catch (error) {
        // A 404 counts as success: an earlier attempt or another user has already deleted the webhook.
        if (!isHttpError(error, 404)) throw error;
      }
    },
    onSuccess: () => {
      onDeleted();
      cache.setQueryData<Webhook[]>(WEBHOOK_LIST_KEY, (list) => list?.filter((webhook) => webhook.id !== id));
    },
  });
}

async function fetchWebhooks(): Promise<Webhook[]> {
  // The list spans several pages only if the webhooks' filters are very large.
  const { items } = await fetchPages((cursor) => fetchResource<Page<Webhook>>("webhooks", { cursor }), Infinity);
  // Automatic deactivation follows a failed delivery. Invalidate the webhook's queries, or the repair guide would show
  // a stale recovery count of 0.
  for (const { id, is_active } of cache.getQueryData<Webhook[]>(WEBHOOK_LIST_KEY) ?? []) {
    const wasDeactivated = is_active && items.some((webhook) => webhook.id === id && !webhook.is_active);
    if (wasDeactivated) void cache.invalidateQueries({ queryKey: ["webhooks", id] });
  }
  return items;
}

function parseVersion(response: ApiResponse): Version {
  return { webhook: parseResource<Webhook>(response), etag: response.headers.get("etag") ?? "" };
}

/** Inserts or replaces the webhook in the cached list, with its secret masked. */
function cacheWebhook(response: Webhook): void {
  const saved = { ...response, secret: MASK };
  cache.setQueryData<Webhook[]>(WEBHOOK_LIST_KEY, (list = []) =>
    list.some(({ id }) => id === saved.id) ? list.map((old) => (old.id === saved.id ? saved : old)) : [...list, saved],
  );
}

function mayBeDeactivated(webhook: Webhook): boolean {
  return webhook.is_active && webhook.failing_since !== null;
}
