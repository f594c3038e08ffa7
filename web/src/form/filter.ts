// The form's representation of a filter: a preset with its values, or raw JSON text.

import { getNodeValue } from "jsonc-parser";
import { parseMembers, parseStrictJson, formatJson, getSourceText } from "../json/text";

export const FILTER_KINDS = ["none", "status", "priority", "json"] as const;
export type FilterKind = (typeof FILTER_KINDS)[number];

/** Each kind has its own text, so that changing `kind` discards no input. */
export interface FilterDraft {
  kind: FilterKind;
  status: string;
  priority: string;
  json: string;
}

const PRESETS = {
  status: { path: "changes.new_value", fixed: { "changes.field": ["status"] } },
  priority: { path: "task.priority", fixed: {} },
};

export function createFilterDraft(json: string | null): FilterDraft {
  const emptyDraft: FilterDraft = { kind: "none", status: "", priority: "", json: "" };
  if (json === null) return emptyDraft;
  const entries = parseMembers(json);
  for (const kind of ["status", "priority"] as const) {
    const values = entries.find(([path]) => path === PRESETS[kind].path)?.[1].children ?? [];
    const draft = { ...emptyDraft, kind, [kind]: values.map((value) => String(value.value)).join(", ") };
    // Use a preset only if it serializes back to an equivalent filter.
    if (canonicalizeFilter(serializeFilter(draft) ?? "") === canonicalizeFilter(json)) return draft;
  }
  return { ...emptyDraft, kind: "json", json: formatJson(json) };
}

/** Returns the filter's JSON text, or null if `draft` has no filter. */
export function serializeFilter(draft: FilterDraft): string | null {
  if (draft.kind === "none") return null;
  if (draft.kind === "json") return draft.json.trim() || null;
  const { path, fixed } = PRESETS[draft.kind];
  return JSON.stringify({ ...fixed, [path]: parseValues(draft[draft.kind]) });
}

/** Sets `kind`. Changing to "json" initializes empty JSON text from the current preset. */
export function applyFilterKind(draft: FilterDraft, kind: FilterKind): FilterDraft {
  const json =
    kind === "json" && !draft.json && !validateFilter(draft) ? formatJson(serializeFilter(draft) ?? "") : draft.json;
  return { ...draft, kind, json };
}

export function validateFilter(draft: FilterDraft): "no_values" | "not_json" | undefined {
  if (draft.kind === "none") return undefined;
  if (draft.kind !== "json") return parseValues(draft[draft.kind]).length === 0 ? "no_values" : undefined;
  return draft.json.trim() && !parseStrictJson(draft.json) ? "not_json" : undefined;
}

/** Whether the payload `example` contains every path in `filter`. If not, such payloads can never match. */
export function hasFilterPaths(filter: string, example: string): boolean {
  const payload = parseStrictJson(example);
  const value: unknown = payload && getNodeValue(payload);
  return parseMembers(filter).every(([path]) => hasPath(value, path.split(".")));
}

function hasPath(value: unknown, [name, ...rest]: string[]): boolean {
  if (name === undefined) return true;
  if (Array.isArray(value)) return value.some((element) => hasPath(element, [name, ...rest]));
  if (typeof value !== "object" || value === null || !(name in value)) return false;
  return hasPath((value as Record<string, unknown>)[name], rest);
}

export function parseValues(text: string): string[] {
  const values = text.split(/[,，、]/).map((value) => value.trim());
  return [...new Set(values.filter(Boolean))];
}

function canonicalizeFilter(json: string): string {
  const members = parseMembers(json).map(([path, values]) => path + formatJson(getSourceText(values, json)));
  return members.sort().join();
}
