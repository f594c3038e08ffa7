import { MutationCache, QueryClient } from "@tanstack/react-query";
import { isTransient } from "./errors";

/** Polling intervals: `BUSY_REFRESH_MS` while an operation is in progress, otherwise `IDLE_REFRESH_MS`. */
export const BUSY_REFRESH_MS = 2000;
export const IDLE_REFRESH_MS = 15_000;
/** The polling interval for queries that are expensive for the API. */
export const EXPENSIVE_REFRESH_MS = 60_000;
/** The polling interval for data that rarely changes. */
export const SLOW_REFRESH_MS = 300_000;

export const cache: QueryClient = new QueryClient({
  defaultOptions: {
    queries: { retry: (failures, error) => failures < 2 && isTransient(error) },
    // Fail a mutation immediately when offline. The default mode would defer it until the browser reconnects.
    mutations: { networkMode: "always", gcTime: 0 },
  },
  // Invalidate after failures too: a rejected or unconfirmed mutation can mean that the cached data is stale.
  mutationCache: new MutationCache({ onSettled: () => void cache.invalidateQueries({ queryKey: ["webhooks"] }) }),
});
