// Queries for service-wide data, which is the same for every project.

import { useQuery } from "@tanstack/react-query";
import { SLOW_REFRESH_MS } from "./cache";
import { fetchResource } from "./request";
import type { EventType, Service } from "./types";

export function useEventTypes() {
  return useQuery({
    queryKey: ["event-types"],
    queryFn: async () => (await fetchResource<{ items: EventType[] }>("event-types")).items,
    staleTime: SLOW_REFRESH_MS,
  });
}

export function useService() {
  return useQuery({ queryKey: ["service"], queryFn: () => fetchResource<Service>("service"), staleTime: Infinity });
}

/** Whether the event log is enabled (`event_log_days` is above 0). */
export function useHasEventLog(): boolean {
  return Boolean(useService().data?.event_log_days);
}
