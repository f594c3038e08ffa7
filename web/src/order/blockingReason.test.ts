import { expect, test } from "vitest";
import { getBlockingReason } from "./blockingReason";

const created_at = "2026-05-27T10:00:00Z";
const getTimeAfter = (seconds: number) => Date.parse(created_at) + seconds * 1000;
const first = { status: "pending" as const, waiting_for: null, attempts: [], created_at };

test("a delivery blocks the queue after a failed attempt, but not while it waits for a rate-limit permit", () => {
  expect(getBlockingReason({ ...first, waiting_for: "turn" }, getTimeAfter(3600))).toBeUndefined();
  expect(getBlockingReason({ ...first, status: "held" }, getTimeAfter(3600))).toBeUndefined();
  expect(getBlockingReason({ ...first, attempts: [{}] }, getTimeAfter(1))).toBe("retrying");
  expect(getBlockingReason({ ...first, status: "failed", attempts: [{}] }, getTimeAfter(1))).toBe("failed");
});

test("an unacknowledged pull delivery blocks the queue after a minute", () => {
  expect(getBlockingReason({ ...first, waiting_for: "pull" }, getTimeAfter(59))).toBeUndefined();
  expect(getBlockingReason({ ...first, waiting_for: "pull" }, getTimeAfter(61))).toBe("unacknowledged");
});
