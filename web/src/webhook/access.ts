import type { Webhook } from "../api/types";
import { useUser } from "../session/token";

/** Whether `webhook` has fields that this release cannot read. Such a webhook can only be viewed and deleted. */
export function isUnreadable(webhook: Webhook): boolean {
  return webhook.unreadable_fields.length > 0;
}

export function useCanChange(webhook: Webhook): boolean {
  return useUser().canWrite && !isUnreadable(webhook);
}
