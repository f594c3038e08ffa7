import type { Page } from "./types";

/** Bounds the duration of one `fetchPages` call, which could otherwise take minutes on a long history. */
const MAX_REQUESTS = 8;

/**
 * Concatenates pages from `startCursor` until there are `minItemCount` items, the cursor is null, or `MAX_REQUESTS` is
 * reached. The API's pages may be short or empty, so the result may have fewer items and a non-null cursor.
 */
export async function fetchPages<Item>(
  fetchPage: (cursor: string | null) => Promise<Page<Item>>,
  minItemCount: number,
  startCursor: string | null = null,
): Promise<Page<Item>> {
  const combined: Page<Item> = { items: [], next_cursor: startCursor };
  for (let requestCount = 0; requestCount < MAX_REQUESTS; requestCount++) {
    const page = await fetchPage(combined.next_cursor);
    combined.items.push(...page.items);
    combined.next_cursor = page.next_cursor;
    if (page.next_cursor === null || combined.items.length >= minItemCount) break;
  }
  return combined;
}
