// The draft state of the OAuth, TLS and template settings, and its conversion to the API's fields.

import { MASK, type Format, type Webhook, type WebhookChanges } from "../api/types";
import { getEntries, parseStrictJson, formatJson } from "../json/text";
import { createMaskedValue, toApiValue, type MaskedValue } from "./maskedValue";

/** While `isEnabled` is false, a section's input is kept in the draft but not saved. */
export interface OptionsDraft {
  oauth: {
    isEnabled: boolean;
    token_url: string;
    client_id: string;
    client_secret: MaskedValue;
    scope: string;
    audience: string;
    client_auth: "basic" | "body";
  };
  tls: { isEnabled: boolean; ca_certificates: string; client_certificate: string; client_key: MaskedValue };
  template: string;
  /** Keyed by secret name. Only the secrets that `template` references are saved. */
  template_secrets: Record<string, MaskedValue>;
}

type OptionsWithFormat = OptionsDraft & { format: Format };

export function hasTemplate(format: Format): format is "template" | "form" {
  return format === "template" || format === "form";
}

export function createOptionsDraft({ oauth, tls, template, template_secrets }: Partial<Webhook> = {}): OptionsDraft {
  return {
    oauth: {
      isEnabled: Boolean(oauth),
      token_url: oauth?.token_url ?? "",
      client_id: oauth?.client_id ?? "",
      client_secret: createMaskedValue(Boolean(oauth)),
      scope: oauth?.scope ?? "",
      audience: oauth?.audience ?? "",
      client_auth: oauth?.client_auth ?? "basic",
    },
    tls: {
      isEnabled: Boolean(tls),
      ca_certificates: tls?.ca_certificates ?? "",
      client_certificate: tls?.client_certificate ?? "",
      client_key: createMaskedValue(Boolean(tls?.client_key)),
    },
    template: formatJson(template ?? ""),
    template_secrets: Object.fromEntries(
      Object.keys(template_secrets ?? {}).map((name) => [name, createMaskedValue(true)]),
    ),
  };
}

export function toApiOptionFields(draft: OptionsWithFormat): WebhookChanges {
  return {
    oauth: toApiOAuthField(draft.oauth),
    tls: toApiTlsField(draft.tls),
    template: hasTemplate(draft.format) ? draft.template : null,
    template_secrets: Object.fromEntries(getTemplateSecrets(draft).map(([name, secret]) => [name, toApiValue(secret)])),
  };
}

/** Returns the format and template for a preview request. Secrets are masked, because a preview needs no values. */
export function getPreviewBodySettings(
  draft: OptionsWithFormat,
): Pick<WebhookChanges, "format" | "template" | "template_secrets"> {
  const { format, template } = draft;
  if (!hasTemplate(format)) return { format };
  const masks = getTemplateSecrets(draft).map(([name]) => [name, MASK] as const);
  return { format, template, template_secrets: Object.fromEntries(masks) };
}

/** Returns the name and value of each secret that `template` references. */
export function getTemplateSecrets({ format, template, template_secrets }: OptionsWithFormat): [string, MaskedValue][] {
  const references = hasTemplate(format) ? template.matchAll(/\{\{\s*\$secrets\.([^\s{}"]+)\s*\}\}/g) : [];
  const known = new Map(Object.entries(template_secrets));
  const names = new Set(Array.from(references, ([, name]) => name!));
  return [...names].map((name) => [name, known.get(name) ?? createMaskedValue(false)]);
}

/**
 * Returns an error code if `template` is empty, invalid JSON, or not the flat object that the "form" format requires.
 */
export function validateTemplate({
  format,
  template,
}: OptionsWithFormat): "required" | "not_json" | "not_flat" | undefined {
  if (!hasTemplate(format)) return undefined;
  const tree = parseStrictJson(template);
  if (!tree) return template.trim() ? "not_json" : "required";
  const isFlat = tree.type === "object" && getEntries(tree).every(([, { type }]) => type === "string");
  return format === "form" && !isFlat ? "not_flat" : undefined;
}

function toApiOAuthField({ isEnabled, client_secret, ...plain }: OptionsDraft["oauth"]): WebhookChanges["oauth"] {
  return isEnabled ? { ...plain, client_secret: toApiValue(client_secret) } : null;
}

/** A stored `client_key` cannot be cleared in the form, so it is removed when `client_certificate` is empty. */
function toApiTlsField({ isEnabled, client_key, ...plain }: OptionsDraft["tls"]): WebhookChanges["tls"] {
  const key = plain.client_certificate.trim() ? toApiValue(client_key) : client_key.value;
  return isEnabled ? { ...plain, client_key: key } : null;
}
