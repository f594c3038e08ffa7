// Three-way merge of the user's draft with concurrent changes to the webhook.

import { getChangedKeys, type Draft, type HeaderDraft } from "./draft";
import { serializeFilter, parseValues, type FilterDraft } from "./filter";

/**
 * Applies the changes from `base` to `draft` on top of `latest`. Lists and headers are merged element by element, so
 * that a save removes only the elements that the user removed.
 */
export function rebaseDraft(draft: Draft, base: Draft, latest: Draft): Draft {
  return {
    ...mergeProperties(draft, base, latest),
    mode: latest.mode,
    ordered: latest.ordered,
    events: mergeList(draft.events, base.events, latest.events),
    projects: mergeList(
      splitOnWhitespace(draft.projects),
      splitOnWhitespace(base.projects),
      splitOnWhitespace(latest.projects),
    ).join("\n"),
    filter: mergeFilter(draft.filter, base.filter, latest.filter),
    exclude: mergeFilter(draft.exclude, base.exclude, latest.exclude),
    headers: mergeHeaders(draft.headers, base.headers, latest.headers),
    token: { ...latest.token, value: draft.token.value === base.token.value ? "" : draft.token.value },
    oauth: mergeProperties(draft.oauth, base.oauth, latest.oauth),
    tls: mergeProperties(draft.tls, base.tls, latest.tls),
    template_secrets: mergeProperties(draft.template_secrets, base.template_secrets, latest.template_secrets),
  };
}

function mergeProperties<Value extends object>(local: Value, base: Value, latest: Value): Value {
  return { ...latest, ...Object.fromEntries(getChangedKeys(local, base).map((key) => [key, local[key]])) };
}

const splitOnWhitespace = (text: string) => text.split(/\s+/).filter(Boolean);

function mergeList(local: string[], base: string[], latest: string[]): string[] {
  const kept = latest.filter((element) => local.includes(element) || !base.includes(element));
  const added = local.filter((element) => !base.includes(element));
  return [...new Set([...kept, ...added])];
}

/** Merges the values if `local` and `latest` use the same preset. Otherwise a changed `local` wins. */
function mergeFilter(local: FilterDraft, base: FilterDraft, latest: FilterDraft): FilterDraft {
  if (serializeFilter(local) === serializeFilter(base)) return latest;
  const { kind } = local;
  if (kind !== latest.kind || kind === "none" || kind === "json") return local;
  const baseValues = base.kind === kind ? parseValues(base[kind]) : [];
  return { ...local, [kind]: mergeList(parseValues(local[kind]), baseValues, parseValues(latest[kind])).join(", ") };
}

function mergeHeaders(local: HeaderDraft[], base: HeaderDraft[], latest: HeaderDraft[]): HeaderDraft[] {
  const normalizeName = ({ name }: HeaderDraft) => name.trim().toLowerCase();
  const findByName = (headers: HeaderDraft[], target: HeaderDraft) =>
    headers.find((other) => normalizeName(other) === normalizeName(target));

  const edited = local.filter((header) => findByName(base, header)?.value !== header.value);
  const kept = latest.filter((header) => findByName(local, header) || !findByName(base, header));
  const added = edited.filter((header) => !findByName(kept, header));
  return [
    ...kept.map((header) => ({ ...header, value: findByName(edited, header)?.value ?? "" })),
    ...added.map((header) => ({ ...header, isStored: false })),
  ];
}
