import type { Health, Webhook } from "../api/types";
import { isUnreadable } from "../webhook/access";

/** Refines the API's health `state`: `inactive` by the deactivation reason, and `healthy` by the last test's result. */
export type HealthStatus =
  "unreadable" | "deactivated" | "paused" | "failing" | "degraded" | "unproven" | "testFailed" | "healthy";

/**
 * Derives the status from `webhook` where possible, and otherwise from `health`. Undefined until `health` has loaded.
 */
export function getHealthStatus(webhook: Webhook, health?: Health): HealthStatus | undefined {
  if (isUnreadable(webhook)) return "unreadable";
  if (!webhook.is_active) return webhook.deactivated_reason === "failures" ? "deactivated" : "paused";
  if (webhook.failing_since) return "failing";
  // `webhook` is active and not failing, so these states mean that `health` is stale.
  if (health?.state === "inactive" || health?.state === "failing") return undefined;
  return health?.state === "healthy" && health.last_test_failed ? "testFailed" : health?.state;
}
