import { expect, test, vi } from "vitest";
import type { Webhook } from "../api/types";
import { createDraft, applyFormat, applyUrl, type Draft } from "./draft";
import { validateDraft, toApiFields } from "./fields";
import { rebaseDraft } from "./merge";
import { findConflictingSettings } from "./save";
import { STARTERS, applyStarter } from "./starters";

// Mocked because the module reads `location` when it is imported.
vi.mock("../api/webhooks", () => ({}));

const getStarter = (id: string) => STARTERS.find((starter) => starter.id === id)!;
const applyOAuth = (draft: Draft, members: Partial<Draft["oauth"]>) => ({
  ...draft,
  oauth: { ...draft.oauth, ...members },
});

test("changing the starter template removes the previous starter's token header", () => {
  const headers = [{ name: "X-Cybozu-API-Token", value: "t", isStored: false }];
  const kintone = { ...applyStarter(createDraft(), getStarter("kintone")), headers };
  expect(toApiFields(applyStarter(kintone, getStarter("github"), getStarter("kintone"))).headers).toEqual({});
});

test("a template is kept when a chat URL is pasted, and cleared when the format changes", () => {
  const draft = applyUrl(applyStarter(createDraft(), getStarter("pagerDuty")), "https://hooks.slack.com/services/a");
  expect(toApiFields(draft)).toMatchObject({
    format: "template",
    rate_limit_per_minute: null,
    template_secrets: { routing_key: "" },
  });
  const { template, template_secrets } = toApiFields(applyFormat(draft, "json"));
  expect([template, template_secrets]).toEqual([null, {}]);
});

test.each([
  ["template", " ", "required"],
  ["template", '{},"url":"x"', "not_json"],
  ["form", '{"n":1}', "not_flat"],
  ["form", '{"app":"YOUR_APP_ID"}', "blank"],
])("the %s %s is rejected as %s", (format, template, code) => {
  expect(validateDraft({ ...createDraft(), format, template })).toEqual([{ field: "template", code }]);
});

test("after a conflict, OAuth settings are merged property by property", () => {
  const base = createDraft();
  const merged = rebaseDraft(applyOAuth(base, { scope: "mine" }), base, applyOAuth(base, { audience: "theirs" }));
  expect(merged.oauth).toMatchObject({ scope: "mine", audience: "theirs" });
});

test("an unconfirmed save is not a conflict when it is read back masked and normalized", () => {
  const toPem = (body: string) => `-----BEGIN CERTIFICATE-----\n${body}\n-----END CERTIFICATE-----\n`;
  const client = { token_url: "https://a/token", client_id: "app" };
  const sent = applyOAuth(createDraft(), {
    ...client,
    isEnabled: true,
    client_secret: { value: "s", isStored: false },
  });
  sent.tls = { ...sent.tls, isEnabled: true, ca_certificates: `subject=a\r\n${toPem("AB\r\nCD")}` };
  const base = { filter: null } as Webhook;
  const createSavedWebhook = (body: string) =>
    ({
      ...base,
      oauth: { ...client, client_secret: "********" },
      tls: { ca_certificates: toPem(body) },
    }) as unknown as Webhook;
  expect(findConflictingSettings(base, createSavedWebhook("ABCD"), [sent])).toEqual([]);
  expect(findConflictingSettings(base, createSavedWebhook("WXYZ"), [sent])).toEqual(["tls"]);
});
