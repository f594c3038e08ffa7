// Saves a form without overwriting concurrent changes or creating duplicates, even after a lost response.

import type { IdempotentOperation } from "../api/mutation";
import { isHttpError, PreemptedError, UnconfirmedError } from "../api/errors";
import { MASK, type Webhook, type WebhookChanges } from "../api/types";
import { createWebhook, fetchVersion, cacheSavedVersion, updateWebhook, type Version } from "../api/webhooks";
import { formatJson } from "../json/text";
import { createDraft, type Draft } from "./draft";
import { getChangedFields, toApiFields } from "./fields";

export type Setting = keyof WebhookChanges & keyof Webhook;

export interface SaveResult {
  version: Version;
  /** The draft that was applied, which may be from an earlier unconfirmed save. */
  sent: Draft;
}

/** The save was rejected because another user has changed the webhook. */
export class ConflictError extends Error {
  constructor(
    readonly latest: Version,
    /** The settings that the other user changed. Changes to masked values cannot be detected. */
    readonly settings: Setting[],
  ) {
    super(`Webhook ${latest.webhook.id} was modified concurrently.`);
  }
}

/**
 * Creates a webhook from `draft`. One of `unconfirmed`, the earlier saves with unknown outcomes, may be applied
 * instead.
 */
export async function saveNewWebhook(
  creation: IdempotentOperation,
  draft: Draft,
  unconfirmed: Draft[],
): Promise<SaveResult> {
  try {
    return { version: await createWebhook(creation, toApiFields(draft)), sent: draft };
  } catch (error) {
    if (!(error instanceof PreemptedError)) throw error;
    const sent = unconfirmed.find((earlier) => JSON.stringify(toApiFields(earlier)) === JSON.stringify(error.body));
    return { version: cacheSavedVersion(error.response), sent: sent ?? createDraft() };
  }
}

/**
 * Updates `base` with `draft`. `unconfirmed` lists earlier saves with unknown outcomes. On a 412, retries if only those
 * saves changed the webhook, and otherwise throws `ConflictError`.
 */
export async function saveEditedWebhook(base: Version, draft: Draft, unconfirmed: Draft[]): Promise<SaveResult> {
  const changes = getChangedFields(draft, [createDraft(base.webhook), ...unconfirmed]);
  try {
    return { version: await updateWebhook(base, changes), sent: draft };
  } catch (error) {
    if (!isHttpError(error, 412)) throw error;
    const latest = await fetchVersion(base.webhook.id).catch((cause: unknown) => {
      throw error.followsUnconfirmedAttempt
        ? new UnconfirmedError(`Failed to fetch webhook ${base.webhook.id} after a 412.`, { cause })
        : cause;
    });
    const ownSaves = error.followsUnconfirmedAttempt ? [...unconfirmed, draft] : unconfirmed;
    const conflictingSettings = findConflictingSettings(base.webhook, latest.webhook, ownSaves);
    if (ownSaves.length === 0 || conflictingSettings.length > 0) throw new ConflictError(latest, conflictingSettings);
    return { version: await updateWebhook(latest, changes), sent: draft };
  }
}

/** Returns the settings whose value in `latest` matches neither `base` nor any of `ownSaves`. */
export function findConflictingSettings(base: Webhook, latest: Webhook, ownSaves: Draft[]): Setting[] {
  const known = [createDraft(base), ...ownSaves].map(toApiFields);
  const stored = toApiFields(createDraft(latest));
  const settings = Object.keys(stored) as Setting[];
  return settings.filter((setting) => !known.some((fields) => matchesStoredValue(setting, fields, stored)));
}

function matchesStoredValue(setting: Setting, sent: WebhookChanges, stored: WebhookChanges): boolean {
  switch (setting) {
    case "url":
      return stored.url?.includes(MASK) ? getHost(sent.url) === getHost(stored.url) : sent.url === stored.url;
    case "headers":
    case "template_secrets":
      return serializeKeys(sent[setting]) === serializeKeys(stored[setting]);
    case "oauth":
      return serializeOAuthClient(sent.oauth) === serializeOAuthClient(stored.oauth);
    case "tls":
      return serializeCertificates(sent.tls) === serializeCertificates(stored.tls);
    case "template":
    case "filter":
    case "exclude":
      return formatJson(sent[setting] ?? "") === formatJson(stored[setting] ?? "");
    default:
      return JSON.stringify(sent[setting]) === JSON.stringify(stored[setting]);
  }
}

const getHost = (url = "") => (URL.canParse(url) ? new URL(url).host : url);
const serializeKeys = (headers: object = {}) => Object.keys(headers).sort().join();

function serializeOAuthClient(oauth: WebhookChanges["oauth"]): string {
  const members = oauth && [oauth.token_url, oauth.client_id, oauth.scope, oauth.audience, oauth.client_auth];
  return JSON.stringify(members?.map((member) => member?.trim()));
}

/** Normalizes the PEM text for comparison, because the API keeps only the certificate blocks and reformats them. */
function serializeCertificates(tls: WebhookChanges["tls"]): string {
  const extractPemBlocks = (pem?: string | null) =>
    pem
      ?.replace(/\s|\\[nr]/g, "")
      .match(/BEGINCERTIFICATE-+[^-]+/g)
      ?.sort();
  return JSON.stringify([extractPemBlocks(tls?.ca_certificates), extractPemBlocks(tls?.client_certificate)]);
}
