// The accumulated results of a delivery or event search, and functions that merge further pages into them.

import type { ResultPage } from "./deliveries";
import type { Delivery, LoggedEvent, Page } from "./types";

export type SearchItem = Delivery | LoggedEvent;

export interface SearchResults {
  /** Sorted newest first. */
  items: SearchItem[];
  /** The cursor of the next page, or null after the last page. */
  cursor: string | null;
  searchedTo: string | null;
  /** True if the last refresh hit the request limit, so `items` may be out of date. */
  isStale: boolean;
}

export const EMPTY_RESULTS: SearchResults = { items: [], cursor: null, searchedTo: null, isStale: false };

export const isDelivery = (item: SearchItem): item is Delivery => "created_at" in item;
export const isEvent = (item: SearchItem): item is LoggedEvent => !isDelivery(item);
export const getTimestamp = (item: SearchItem) => (isDelivery(item) ? item.created_at : item.queued_at);

export function appendOlderPage(results: SearchResults, page: ResultPage<SearchItem>): SearchResults {
  return {
    ...results,
    items: concatUnique(results.items, page.items),
    cursor: page.next_cursor,
    searchedTo: page.searched_to ?? null,
  };
}

/**
 * Returns the `since` time that a refresh needs to cover all loaded items, or undefined for the entire search range.
 */
export function getRefreshStart({ items, cursor, searchedTo }: SearchResults): string | undefined {
  if (cursor === null) return undefined;
  return items.map(getTimestamp).at(-1) ?? searchedTo ?? undefined;
}

/** Replaces the items from `start` onwards with `refreshedPage`, and keeps all older items. */
export function mergeRefreshedPage(
  results: SearchResults,
  refreshedPage: Page<SearchItem>,
  start: string | undefined,
): SearchResults {
  if (refreshedPage.next_cursor !== null) return { ...results, isStale: true };
  const older = results.items.filter((item) => start && Date.parse(getTimestamp(item)) < Date.parse(start));
  return { ...results, items: concatUnique(refreshedPage.items, older), isStale: false };
}

function concatUnique(newer: SearchItem[], older: SearchItem[]): SearchItem[] {
  const newerIds = new Set(newer.map(({ id }) => id));
  return [...newer, ...older.filter(({ id }) => !newerIds.has(id))];
}
