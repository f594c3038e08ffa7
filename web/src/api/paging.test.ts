import { expect, test } from "vitest";
import { fetchPages } from "./paging";

const createPageFetcher = (pages: number[][]) => (cursor: string | null) => {
  const index = Number(cursor);
  return Promise.resolve({ items: pages[index]!, next_cursor: index + 1 < pages.length ? String(index + 1) : null });
};

test("short and empty pages do not end the list", async () => {
  const fetchPage = createPageFetcher([[], [1], [], [2, 3], [4]]);
  expect(await fetchPages(fetchPage, 2)).toEqual({ items: [1, 2, 3], next_cursor: "4" });
  expect(await fetchPages(fetchPage, 2, "4")).toEqual({ items: [4], next_cursor: null });
});

test("fetchPages returns the cursor when it reaches the request limit", async () => {
  expect(await fetchPages(createPageFetcher(Array<number[]>(100).fill([])), 1)).toEqual({
    items: [],
    next_cursor: "8",
  });
});
