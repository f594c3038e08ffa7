// Parses and serializes API bodies. Fields that contain user-supplied JSON are kept as raw text in both directions.

import { getNodeValue, type Node } from "jsonc-parser";
import { getEntries, parseStrictJson, getSourceText } from "./text";

const VERBATIM_FIELDS = ["payload", "example", "filter", "exclude", "template", "changes"] as const;

/** The API resource `T`, with each of `VERBATIM_FIELDS` typed as raw JSON text. */
export type Verbatim<T> = {
  [Field in keyof T]: Field extends (typeof VERBATIM_FIELDS)[number] ? string | NullIn<T, Field> : T[Field];
};

/** `null` if `T[Field]` is nullable. `template` is a special case, because its generated type does not list `null`. */
type NullIn<T, Field extends keyof T> = Field extends "template" ? null : Extract<T[Field], null>;

/** Parses a resource, including those nested under `items` or `first`. Returns undefined unless `json` is an object. */
export function parseBody(json: string): unknown {
  const tree = parseStrictJson(json);
  return tree?.type === "object" ? parseResourceNode(tree, json) : undefined;
}

export function serializeBody(resource: object): string {
  const members = Object.entries(resource)
    .filter(([, value]) => value !== undefined)
    .map(([field, value]) => `"${field}":${isVerbatim(field) ? String(value) : JSON.stringify(value)}`);
  return `{${members.join(",")}}`;
}

function parseResourceNode(resource: Node, json: string): object {
  const parseField = (field: string, value: Node): unknown => {
    if (field === "items") return value.children?.map((item) => parseResourceNode(item, json));
    if (field === "first" && value.type === "object") return parseResourceNode(value, json);
    return isVerbatim(field) && value.type !== "null" ? getSourceText(value, json) : getNodeValue(value);
  };
  return Object.fromEntries(getEntries(resource).map(([field, value]) => [field, parseField(field, value)]));
}

export function isVerbatim(field: string): boolean {
  return VERBATIM_FIELDS.some((name) => name === field);
}
