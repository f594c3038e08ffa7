// The form's draft state, and updates in which one field changes dependent fields.

import type { Format, Mode, Webhook } from "../api/types";
import {
  CHATWORK_TOKEN_HEADER,
  detectChatFormat,
  parseChatworkRoomId,
  buildChatworkUrl,
  isAppsScript,
  getDefaultRateLimit,
} from "./chat";
import { createFilterDraft, type FilterDraft } from "./filter";
import type { MaskedValue } from "./maskedValue";
import { hasTemplate, createOptionsDraft, type OptionsDraft } from "./options";
import { splitWebhookProjects } from "./projects";

/** The form's values. A property that maps to a single API field has that field's name. */
export interface Draft extends OptionsDraft {
  mode: Mode;
  url: string;
  description: string;
  external_id: string;
  format: Format;
  /** The Chatwork room id or link, as entered. */
  room: string;
  /** The Chatwork API token. It is stored outside `headers`, so that it is never sent to another service. */
  token: MaskedValue;
  accept_redirect: boolean;
  events: string[];
  /** The project ids or links of a tenant-level webhook. They are saved as part of `filter`. */
  projects: string;
  filter: FilterDraft;
  exclude: FilterDraft;
  headers: HeaderDraft[];
  rate_limit_per_minute: string;
  max_in_flight: string;
  ordered: boolean;
  contact_email: string | null;
  secret: string;
}

export interface HeaderDraft extends MaskedValue {
  name: string;
}

export function createDraft(webhook?: Webhook): Draft {
  const names = Object.keys(webhook?.headers ?? {});
  const isToken = (name: string) =>
    webhook?.format === "chatwork" && name.toLowerCase() === CHATWORK_TOKEN_HEADER.toLowerCase();
  const { projects, rest } = webhook ? splitWebhookProjects(webhook) : { projects: [], rest: null };
  return {
    mode: webhook?.mode ?? "push",
    url: webhook?.url ?? "",
    description: webhook?.description ?? "",
    external_id: webhook?.external_id ?? "",
    format: webhook?.format ?? "json",
    room: "",
    token: { value: "", isStored: names.some(isToken) },
    accept_redirect: webhook?.accept_redirect ?? false,
    events: webhook?.events ?? [],
    projects: projects.join("\n"),
    filter: createFilterDraft(rest),
    exclude: createFilterDraft(webhook?.exclude ?? null),
    headers: names.filter((name) => !isToken(name)).map((name) => ({ name, value: "", isStored: true })),
    rate_limit_per_minute: String(webhook?.rate_limit_per_minute ?? ""),
    max_in_flight: String(webhook?.max_in_flight ?? ""),
    ordered: webhook?.ordered ?? false,
    contact_email: webhook?.contact_email ?? null,
    secret: "",
    ...createOptionsDraft(webhook),
  };
}

export function getChangedKeys<Value extends object>(a: Value, b: Value): (keyof Value)[] {
  const keys = Object.keys(a) as (keyof Value)[];
  return keys.filter((key) => JSON.stringify(a[key]) !== JSON.stringify(b[key]));
}

/** Sets `url`. If the detected service changes, also updates the format, Chatwork room and `accept_redirect`. */
export function applyUrl(draft: Draft, url: string): Draft {
  const detectedFormat = detectChatFormat(url);
  const keepsFormat = hasTemplate(draft.format) || detectedFormat === detectChatFormat(getDisplayUrl(draft));
  const next = keepsFormat ? { ...draft } : applyFormat(draft, detectedFormat ?? "json");
  next.url = url;
  next.room = detectedFormat === "chatwork" ? (parseChatworkRoomId(url) ?? "") : "";
  if (isAppsScript(url) !== isAppsScript(draft.url)) next.accept_redirect = isAppsScript(url);
  return next;
}

/** Sets `format`. If the rate limit is the old format's default, replaces it with the new format's default. */
export function applyFormat(draft: Draft, format: Format): Draft {
  const getDefaultRateText = (targetFormat: Format) => String(getDefaultRateLimit(targetFormat) ?? "");
  const isDefaultRate = draft.rate_limit_per_minute === getDefaultRateText(draft.format);
  return {
    ...draft,
    format,
    rate_limit_per_minute: isDefaultRate ? getDefaultRateText(format) : draft.rate_limit_per_minute,
  };
}

/**
 * Returns the API URL of the Chatwork `room` if one is set, otherwise `url`. `url` is kept in case `room` is cleared.
 */
export function getEffectiveUrl({ url, format, room }: Draft): string {
  const id = parseChatworkRoomId(room);
  return format === "chatwork" && id ? buildChatworkUrl(id) : url;
}

/** Returns the value for the URL input: the effective URL, or `draft.url` if the room was parsed from it. */
export function getDisplayUrl(draft: Draft): string {
  return parseChatworkRoomId(draft.url) === parseChatworkRoomId(draft.room) ? draft.url : getEffectiveUrl(draft);
}
