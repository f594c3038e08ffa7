import { expect, test } from "vitest";
import {
  EMPTY_RESULTS,
  getRefreshStart,
  mergeRefreshedPage,
  appendOlderPage,
  type SearchResults,
} from "./searchResults";
import type { Delivery } from "./types";

const toTimestamp = (minute: number) => new Date(minute * 60_000).toISOString();
const createPage = (minutes: number[], next_cursor: string | null) => ({
  items: minutes.map((minute) => ({ id: String(minute), created_at: toTimestamp(minute) }) as Delivery),
  next_cursor,
});
const getMinutes = ({ items }: SearchResults) => items.map(({ id }) => Number(id));

const initialResults = appendOlderPage(EMPTY_RESULTS, createPage([5, 4], "more"));

test("a refresh removes items that no longer match, and keeps pages loaded concurrently", () => {
  const start = getRefreshStart(initialResults);
  const extendedResults = appendOlderPage(initialResults, createPage([3, 2], "still more"));
  const refreshed = mergeRefreshedPage(extendedResults, createPage([6, 4], null), start);
  expect(getMinutes(refreshed)).toEqual([6, 4, 3, 2]);
  expect(refreshed.cursor).toBe("still more");
});

test("an incomplete refresh keeps the loaded items and marks them stale", () => {
  const refreshed = mergeRefreshedPage(initialResults, createPage([900, 899], "more"), getRefreshStart(initialResults));
  expect(getMinutes(refreshed)).toEqual([5, 4]);
  expect(refreshed.isStale).toBe(true);
});

test("appending a page skips items that are already loaded", () => {
  expect(getMinutes(appendOlderPage(initialResults, createPage([4, 3], null)))).toEqual([5, 4, 3]);
});
