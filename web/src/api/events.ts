// Queries and mutations for the event log.

import { useMutation, useQuery } from "@tanstack/react-query";
import { BUSY_REFRESH_MS, cache, IDLE_REFRESH_MS } from "./cache";
import { sendDelete } from "./mutation";
import type { Search, ResultPage } from "./deliveries";
import { fetchResource } from "./request";
import type { Delivery, LoggedEvent } from "./types";

const WITH_DELIVERIES = { include: "deliveries" };

export function fetchEvents({ q, event, since, until }: Search, limit: number, cursor: string | null) {
  return fetchResource<ResultPage<LoggedEvent>>("events", {
    q,
    event,
    since,
    until,
    limit,
    cursor,
    ...WITH_DELIVERIES,
  });
}

export function useLoggedEvent(id: string) {
  return useQuery({
    // The "webhooks" prefix makes every mutation invalidate this query.
    queryKey: ["webhooks", "log", id],
    queryFn: () => fetchResource<LoggedEvent>(getEventPath(id), WITH_DELIVERIES),
    refetchInterval: ({ state }) => (state.data && isEventInProgress(state.data) ? BUSY_REFRESH_MS : IDLE_REFRESH_MS),
  });
}

export function useErase(id: string) {
  return useMutation({
    mutationFn: () => sendDelete(getEventPath(id)),
    // Cached responses may still contain the erased payload.
    onSuccess: () => {
      cache.removeQueries({ queryKey: ["webhooks"], type: "inactive" });
      for (const name of ["payload", "recent-events"]) cache.removeQueries({ queryKey: [name] });
    },
  });
}

/**
 * Whether a delivery should be polled frequently. One that waits for a pull is excluded, because that may take days.
 */
export function isInProgress({ status, waiting_for }: Pick<Delivery, "status" | "waiting_for">): boolean {
  return status === "pending" && waiting_for !== "pull";
}

export function isEventInProgress({ webhooks, deliveries = [] }: LoggedEvent): boolean {
  const hasDeliveryRecord = (webhookId: string) => deliveries.some(({ webhook_id }) => webhook_id === webhookId);
  return (
    deliveries.some(isInProgress) ||
    webhooks.some(({ webhook_id, reason }) => !reason && !hasDeliveryRecord(webhook_id))
  );
}

const getEventPath = (id: string) => `events/${encodeURIComponent(id)}`;
