// An event's outcome per webhook: the routing decision when it was published, and the delivery's current status.

import type { LoggedEvent, Webhook } from "../api/types";
import { getDisplayStatus, type DisplayStatus } from "../delivery/status";

export interface WebhookOutcome {
  webhook: Webhook;
  /** "later" means that the webhook was created after the event. */
  kind: DisplayStatus | "queued" | "skipped" | "later";
  /** Why the webhook skipped the event when it was published. A replay may have delivered it since. */
  reason?: string;
  deliveryId?: string;
}

export function getWebhookOutcomes(event: LoggedEvent, webhooks: Webhook[]): WebhookOutcome[] {
  return webhooks.map((webhook) => {
    const decision = event.webhooks.find(({ webhook_id }) => webhook_id === webhook.id);
    const delivery = event.deliveries?.find(({ webhook_id }) => webhook_id === webhook.id);
    const reason = decision?.reason ?? undefined;
    if (delivery) {
      return { webhook, reason, kind: getDisplayStatus(delivery), deliveryId: delivery.id };
    }
    if (decision?.delivery_id) return { webhook, kind: "queued", deliveryId: decision.delivery_id };
    return { webhook, reason, kind: decision ? "skipped" : "later" };
  });
}
