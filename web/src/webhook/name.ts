import type { Webhook } from "../api/types";

export function getWebhookName({ description, url }: Webhook): string {
  return description.trim() || (URL.canParse(url) ? new URL(url).host : url);
}
