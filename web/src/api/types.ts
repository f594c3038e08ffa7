import type { Verbatim } from "../json/body";
import type { components } from "./schema";

type Schemas = components["schemas"];

export type Webhook = Verbatim<Schemas["Webhook"]>;
export type WebhookChanges = Verbatim<Schemas["WebhookChanges"]>;
export type Format = Webhook["format"];
export type Mode = Webhook["mode"];
export type Rotation = Schemas["Rotation"];
export type Toggle = Schemas["Toggle"];
export type Delivery = Verbatim<Schemas["Delivery"]>;
export type Status = Delivery["status"];
export type Attempt = Schemas["Attempt"];
export type LoggedEvent = Verbatim<Schemas["LoggedEvent"]>;
export type WebhookQueue = Omit<Schemas["Line"], "first"> & { first: Delivery | null };
export type Recovery = Schemas["Recovery"];
export type BulkRedelivery = NonNullable<Recovery["run"]>;
export type ReplayCount = Schemas["ReplayCount"];
export type Health = Schemas["Health"];
export type Counts = Health["totals"];
export type Preview = Schemas["Preview"];
export type AuditEntry = Verbatim<Schemas["AuditEntry"]>;
export type EventType = Verbatim<Schemas["EventType"]>;
export type Service = Schemas["Service"];
export type Problem = Schemas["Problem"];

export interface Page<Item> {
  items: Item[];
  next_cursor: string | null;
}

/** The API returns this instead of a stored secret. Sending it back keeps the stored value. */
export const MASK = "********";
export const MAX_ATTEMPTS = 5;
/** The default event of a test delivery. It is not a listed event type, because it cannot be subscribed to. */
export const PING = "ping";
