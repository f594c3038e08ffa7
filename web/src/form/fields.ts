// Validation of a draft, and its conversion to the API's fields.

import { MASK, type WebhookChanges } from "../api/types";
import { CHATWORK_TOKEN_HEADER, detectChatFormat, parseChatworkRoomId } from "./chat";
import { getEffectiveUrl, type Draft } from "./draft";
import type { FieldError } from "./fieldErrors";
import { validateFilter, serializeFilter } from "./filter";
import { toApiValue } from "./maskedValue";
import { toApiOptionFields, validateTemplate } from "./options";
import { hasUnfilledPlaceholder } from "./starters";
import { validateProjects, addProjectsToFilter } from "./projects";

type Field = keyof WebhookChanges;

/** Returns the errors that prevent building a request from `draft`. All other validation is left to the API. */
export function validateDraft(draft: Draft): FieldError[] {
  const codes = {
    projects: validateProjects(draft.projects, serializeFilter(draft.filter)),
    filter: validateFilter(draft.filter),
    exclude: validateFilter(draft.exclude),
    ...(draft.mode === "push" && validatePushFields(draft)),
    ...(draft.mode === "push" && draft.format === "chatwork" && validateChatworkFields(draft)),
  };
  const fieldErrors: FieldError[] = Object.entries(codes).flatMap(([field, code]) => (code ? [{ field, code }] : []));
  const key = draft.mode === "push" ? findDuplicateHeader(draft) : undefined;
  return key === undefined ? fieldErrors : [...fieldErrors, { field: "headers", code: "repeated", key }];
}

export function toApiFields(draft: Draft): WebhookChanges {
  const common = {
    mode: draft.mode,
    ordered: draft.ordered,
    description: draft.description.trim(),
    external_id: draft.external_id.trim() || null,
    events: draft.events,
    filter: addProjectsToFilter(serializeFilter(draft.filter), draft.projects),
    exclude: serializeFilter(draft.exclude),
    contact_email: draft.contact_email,
  };
  if (draft.mode === "pull") return common;
  return {
    ...common,
    url: getEffectiveUrl(draft).trim(),
    format: draft.format,
    accept_redirect: draft.accept_redirect,
    headers: Object.fromEntries(getHeaderEntries(draft)),
    rate_limit_per_minute: parseNumber(draft.rate_limit_per_minute),
    max_in_flight: draft.ordered ? null : parseNumber(draft.max_in_flight),
    secret: draft.secret.trim() || undefined,
    ...toApiOptionFields(draft),
  };
}

/**
 * Returns the fields of `draft` that differ from any of `possibleStoredDrafts`, the states that the server may hold.
 */
export function getChangedFields(draft: Draft, possibleStoredDrafts: Draft[]): WebhookChanges {
  const fields = toApiFields(draft);
  const others = possibleStoredDrafts.map(toApiFields);
  const isChanged = (field: Field) =>
    others.some((other) => JSON.stringify(other[field]) !== JSON.stringify(fields[field]));
  // Send the rate limit whenever `format` changes, or the API would reset it to the new format's default.
  const isSent = (field: Field) => isChanged(field) || (field === "rate_limit_per_minute" && isChanged("format"));
  return Object.fromEntries(Object.entries(fields).filter(([field]) => isSent(field as Field)));
}

function validatePushFields(draft: Draft) {
  const validateInteger = (text: string) => !Number.isSafeInteger(parseNumber(text) ?? 0) && "out_of_range";
  return {
    rate_limit_per_minute: validateInteger(draft.rate_limit_per_minute),
    max_in_flight: !draft.ordered && validateInteger(draft.max_in_flight),
    template: validateTemplate(draft) ?? (hasUnfilledPlaceholder(draft) && "blank"),
  };
}

function findDuplicateHeader(draft: Draft): string | undefined {
  const names = getHeaderEntries(draft).map(([name]) => name);
  return names.find((name, index) => names.slice(0, index).some((other) => other.toLowerCase() === name.toLowerCase()));
}

function validateChatworkFields({ url, room, token }: Draft) {
  // The room is optional if `url` is a saved URL with its room masked, or points to another host.
  const needsRoom = !url.trim() || (detectChatFormat(url) === "chatwork" && !url.includes(MASK));
  return {
    room: (needsRoom || room.trim() !== "") && !parseChatworkRoomId(room) && "required",
    token: !toApiValue(token) && "required",
  };
}

function getHeaderEntries({ headers, format, token }: Draft): [string, string][] {
  const tokenHeader = format === "chatwork" ? [{ name: CHATWORK_TOKEN_HEADER, ...token }] : [];
  return [...headers, ...tokenHeader]
    .map((header): [string, string] => [header.name.trim(), toApiValue(header)])
    .filter(([name, value]) => name || value);
}

/** Parses `text`, accepting thousands separators and full-width digits. Returns null if it is blank. */
export function parseNumber(text: string): number | null {
  const digits = text
    .normalize("NFKC")
    .trim()
    .replace(/,(?=\d{3}\b)/g, "");
  return digits ? Number(digits) : null;
}
