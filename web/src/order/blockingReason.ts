import type { Delivery } from "../api/types";

/** A pull client does not report failures, so a delivery that is unacknowledged for this long counts as blocking. */
const PULL_BLOCKED_THRESHOLD_MS = 60_000;

/** Returns why `first`, the head of the queue, blocks it at time `now`. Undefined if it is progressing normally. */
export function getBlockingReason(
  first: Pick<Delivery, "status" | "waiting_for" | "created_at"> & { attempts: unknown[] },
  now: number,
): "failed" | "retrying" | "unacknowledged" | undefined {
  if (first.status === "failed") return "failed";
  if (first.attempts.length > 0) return "retrying";
  const isOverdue = now - Date.parse(first.created_at) > PULL_BLOCKED_THRESHOLD_MS;
  return first.waiting_for === "pull" && isOverdue ? "unacknowledged" : undefined;
}
