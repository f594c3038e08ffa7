import { expect, test } from "vitest";
import { parseBody, serializeBody } from "./body";
import { formatTokens } from "./text";

const EDGE_CASE_JSON = String.raw`{"b":9007199254740993, "2":[1.50,1e999,-0],"b":"\u5bfe \"{,:}\"","e":{}}`;

test("formatTokens changes only whitespace", () => {
  expect(formatTokens(EDGE_CASE_JSON).reduce((text, token) => text + token.text, "")).toBe(String.raw`{
  "b": 9007199254740993,
  "2": [
    1.50,
    1e999,
    -0
  ],
  "b": "\u5bfe \"{,:}\"",
  "e": {}
}`);
});

test("a payload is parsed as raw text, including inside a list", () => {
  expect(parseBody(`{"attempt":1,"payload":${EDGE_CASE_JSON}}`)).toEqual({ attempt: 1, payload: EDGE_CASE_JSON });
  expect(parseBody(`{"items":[{"payload":${EDGE_CASE_JSON}}]}`)).toEqual({ items: [{ payload: EDGE_CASE_JSON }] });
});

test("a header named like a verbatim field is parsed normally", () => {
  const webhook = { headers: { filter: "x" }, filter: null };
  expect(parseBody(serializeBody(webhook))).toEqual(webhook);
});

test("a filter is serialized as raw text", () => {
  expect(serializeBody({ filter: '{"n":[9007199254740993]}', secret: undefined })).toBe(
    '{"filter":{"n":[9007199254740993]}}',
  );
});

test("parseBody returns undefined for HTML, empty and truncated responses", () => {
  expect(["<html>", "", '{"items":['].map(parseBody)).toEqual([undefined, undefined, undefined]);
});
