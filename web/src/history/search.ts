import type { Search } from "../api/deliveries";
import { STATUSES } from "../delivery/StatusBadge";
import { toApiTime } from "../i18n/time";
import type { Route } from "../route";

export const MAX_QUERY_LENGTH = 200;

/** Overrides that convert a delivery search to the equivalent event log search. */
export const EVENT_LOG_SEARCH = { inEventLog: true, webhookId: undefined, status: undefined } as const;

/** Converts `route` to search criteria, dropping invalid values. */
export function parseSearch(route: Route, webhookId?: string): Search {
  return {
    webhookId,
    q: route.q?.trim() || undefined,
    status: STATUSES.find((status) => status === route.status),
    event: route.event,
    since: toApiTime(route.since),
    until: toApiTime(route.until),
  };
}

export function isFiltered({ q, status, event, since, until }: Search): boolean {
  return Boolean(q ?? status ?? event ?? since ?? until);
}

export function toRoute({ webhookId, inEventLog, ...filters }: Search): Route {
  return { ...filters, ...(webhookId ? { webhook: webhookId } : { view: inEventLog ? "search" : "deliveries" }) };
}
