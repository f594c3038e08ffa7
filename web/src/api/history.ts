// A paginated search of deliveries or events. It skips empty pages, can be stopped, and keeps loaded rows on refresh.

import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { BUSY_REFRESH_MS, cache, IDLE_REFRESH_MS } from "./cache";
import { MAX_PAGE_SIZE, fetchDeliveries, refreshStatistics, type Search, type ResultPage } from "./deliveries";
import { isEventInProgress, isInProgress, fetchEvents } from "./events";
import {
  isDelivery,
  EMPTY_RESULTS,
  getRefreshStart,
  mergeRefreshedPage,
  appendOlderPage,
  type SearchResults,
  type SearchItem,
} from "./searchResults";
import { fetchPages } from "./paging";
import type { Delivery } from "./types";

export const PAGE_SIZE = 25;

export type History = ReturnType<typeof useHistory>;

/** Loads the results of `search`. The caller must remount, by changing its `key`, when `search` changes. */
export function useHistory(search: Search) {
  const key = getHistoryKey(search);
  const [requestedCount, setRequestedCount] = useState(PAGE_SIZE);

  const newest = useQuery({
    queryKey: key,
    queryFn: () => fetchNewestItems(search),
    // A text search scans every payload in its range, so it is never refetched automatically.
    refetchInterval: ({ state }) => !search.q && getRefreshInterval(state.data),
    refetchOnWindowFocus: !search.q,
  });

  const cursor = newest.data?.cursor ?? null;
  const itemCount = newest.data?.items.length ?? 0;
  const needsMore = cursor !== null && itemCount < requestedCount;
  const older = useQuery({
    queryKey: ["older", search, cursor],
    queryFn: () => fetchOlderPage(search, cursor),
    enabled: needsMore,
    gcTime: 0,
  });

  return {
    query: newest,
    isSearching: needsMore && (older.isFetching || !older.error),
    olderError: needsMore ? older.error : null,
    loadMore: () => {
      setRequestedCount(itemCount + PAGE_SIZE);
      if (older.error) void older.refetch();
    },
    stopSearch: () => setRequestedCount(0),
    restartSearch: () => {
      setRequestedCount(PAGE_SIZE);
      repeatSearch(search);
    },
  };
}

/**
 * Resets and refetches the results of `search`. Resubmitting the same search does not change the URL or the query key.
 */
export function repeatSearch(search: Search): void {
  void cache.resetQueries({ queryKey: getHistoryKey(search), exact: true });
}

function fetchPage(search: Search, limit: number, cursor: string | null): Promise<ResultPage<SearchItem>> {
  return search.inEventLog ? fetchEvents(search, limit, cursor) : fetchDeliveries(search, limit, cursor);
}

async function fetchNewestItems(search: Search): Promise<SearchResults> {
  const cached = cache.getQueryData<SearchResults>(getHistoryKey(search));
  if (!cached) return appendOlderPage(EMPTY_RESULTS, await fetchPage(search, PAGE_SIZE, null));

  const start = getRefreshStart(cached);
  const refreshSearch = { ...search, since: start ?? search.since };
  const refreshedPage = await fetchPages((cursor) => fetchPage(refreshSearch, MAX_PAGE_SIZE, cursor), Infinity);
  if (
    search.webhookId &&
    refreshedPage.items.filter(isDelivery).some((delivery) => isChangedManualDelivery(delivery, cached))
  )
    refreshStatistics(search.webhookId);
  // Read the cache again, because an older page may have been appended during the fetch.
  return mergeRefreshedPage(cache.getQueryData<SearchResults>(getHistoryKey(search)) ?? cached, refreshedPage, start);
}

/** Whether the delivery is a test or a manual redelivery whose current status is not yet in `cached`. */
function isChangedManualDelivery(
  { id, status, is_test, redelivery_of, is_from_run }: Delivery,
  cached: SearchResults,
): boolean {
  const isManual = is_test || (redelivery_of !== null && !is_from_run);
  return isManual && !cached.items.filter(isDelivery).some((old) => old.id === id && old.status === status);
}

async function fetchOlderPage(search: Search, cursor: string | null): Promise<null> {
  const page = await fetchPage(search, PAGE_SIZE, cursor);
  cache.setQueryData<SearchResults>(getHistoryKey(search), (cached) =>
    cached?.cursor === cursor ? appendOlderPage(cached, page) : cached,
  );
  return null;
}

/** Returns the polling interval. It scales with the page count, because a refresh refetches every loaded item. */
function getRefreshInterval(results: SearchResults | undefined): number | false {
  if (results?.isStale) return false;
  const items = results?.items ?? [];
  const isBusy = items.some((item) => (isDelivery(item) ? isInProgress(item) : isEventInProgress(item)));
  const pageCount = Math.max(Math.ceil(items.length / MAX_PAGE_SIZE), 1);
  return (isBusy ? BUSY_REFRESH_MS : IDLE_REFRESH_MS) * pageCount;
}

const getHistoryKey = (search: Search) => ["webhooks", search.webhookId, "history", search];
