import { expect, test } from "vitest";
import { components } from "../../../docs/openapi.json";
import { FORMATS } from "../form/chat";
import { selectLocale, loadMessages } from "./locale";

const messages = { en: await loadMessages("en"), ja: await loadMessages("ja") };

test("the lang parameter overrides the browser's languages, and English is the fallback", () => {
  expect(selectLocale("ja", ["en-GB"])).toEqual({ language: "ja", tag: "ja" });
  expect(selectLocale("fr", ["de", "ja-JP", "en"])).toEqual({ language: "ja", tag: "ja-JP" });
  expect(selectLocale(null, ["de"])).toEqual({ language: "en", tag: "en" });
});

test("both languages have the same messages, with the same arguments and tags", () => {
  const getMessageShape = (entry: object | string): unknown =>
    typeof entry === "string"
      ? new Set(entry.match(/(?<=\{)\w+(?=[,}])|<\w+>/g))
      : Object.entries(entry).map(([key, value]) => [key, getMessageShape(value as object | string)]);
  expect(getMessageShape(messages.ja)).toEqual(getMessageShape(messages.en));
});

// Open enums are typed as `string`, so the compiler cannot check that each known value has a translation.
test.each([
  ["Fault", Object.keys(messages.en.errorCauses)],
  ["HeldReason", Object.keys(messages.en.delivery.held)],
  ["AuditAction", Object.keys(messages.en.audit.actions)],
  ["Format", FORMATS],
] as const)("every known %s value has a translation", (name, translated) => {
  const known = components.schemas[name].anyOf.flatMap((choice) => ("enum" in choice ? choice.enum : []));
  expect(new Set(translated)).toEqual(new Set(known));
});
