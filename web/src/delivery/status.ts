import type { Delivery, Status } from "../api/types";

export type DisplayStatus = Status | "cancelled";

/** Returns "cancelled" if `cancelled_at` is set, otherwise `status`. The API reports cancelled deliveries as failed. */
export function getDisplayStatus({ status, cancelled_at }: Pick<Delivery, "status" | "cancelled_at">): DisplayStatus {
  return cancelled_at ? "cancelled" : status;
}
