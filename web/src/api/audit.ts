import { useInfiniteQuery } from "@tanstack/react-query";
import { fetchPages } from "./paging";
import { fetchResource } from "./request";
import type { AuditEntry, Page } from "./types";

const PAGE_SIZE = 25;

/** Pages through the audit trail of `webhookId`, or of the whole project if that is undefined. */
export function useAudit(webhookId: string | undefined) {
  const fetchPage = (cursor: string | null) =>
    fetchResource<Page<AuditEntry>>("audit", { webhook_id: webhookId, limit: PAGE_SIZE, cursor });
  return useInfiniteQuery({
    queryKey: ["audit", webhookId],
    queryFn: ({ pageParam }) => fetchPages(fetchPage, PAGE_SIZE, pageParam),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next_cursor,
    // A refetch would add new entries and drop the oldest loaded ones while the user reads them.
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
}
