// The project restriction of a tenant-level webhook, which the API stores under `project_id` in its filter.

import type { Webhook } from "../api/types";
import { parseMembers, getSourceText } from "../json/text";

const PROJECT_ID_PATH = "project_id";
const UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";
const STORED_ID = new RegExp(`^${UUID}$`);
const ID_OR_LINK = new RegExp(`(?:^|/projects/)(${UUID})(?:$|[/?#])`);

interface SplitFilter {
  projects: string[];
  /** The filter without its `project_id` member, or null if nothing remains. */
  rest: string | null;
}

/** Splits the filter of a tenant-level webhook. A project-level webhook's filter is returned unchanged. */
export function splitWebhookProjects({ project_id, filter }: Webhook): SplitFilter {
  return project_id === null ? splitProjects(filter) : { projects: [], rest: filter };
}

/** Extracts the `project_id` values from `filter`, but only if all are lowercase UUIDs, which round-trip unchanged. */
export function splitProjects(filter: string | null): SplitFilter {
  const members = parseMembers(filter ?? "{}");
  const ids =
    members.find(([path]) => path === PROJECT_ID_PATH)?.[1].children?.map(({ value }) => value as unknown) ?? [];
  const areIds = ids.length > 0 && ids.every((id) => typeof id === "string" && STORED_ID.test(id));
  if (filter === null || !areIds) return { projects: [], rest: filter };
  const others = serializeOtherMembers(filter);
  return { projects: ids.map(String), rest: others.length > 0 ? `{${others.join(",")}}` : null };
}

export function addProjectsToFilter(filter: string | null, projects: string): string | null {
  const ids = [...new Set(parseProjectIds(projects))].filter(Boolean);
  return ids.length === 0
    ? filter
    : `{${[`"${PROJECT_ID_PATH}":${JSON.stringify(ids)}`, ...serializeOtherMembers(filter ?? "{}")].join(",")}}`;
}

export function validateProjects(projects: string, filter: string | null): "not_a_project" | "twice" | undefined {
  const ids = parseProjectIds(projects);
  if (ids.includes(undefined)) return "not_a_project";
  return ids.length > 0 && parseMembers(filter ?? "{}").some(([path]) => path === PROJECT_ID_PATH)
    ? "twice"
    : undefined;
}

/** Returns a project id for each token in `text`, or undefined for a token that is neither an id nor a project link. */
function parseProjectIds(text: string): (string | undefined)[] {
  const tokens = text
    .normalize("NFKC")
    .toLowerCase()
    .split(/[\s,、"]+/);
  return tokens.filter(Boolean).map((token) => ID_OR_LINK.exec(token)?.[1]);
}

function serializeOtherMembers(filter: string): string[] {
  const others = parseMembers(filter).filter(([path]) => path !== PROJECT_ID_PATH);
  return others.map(([path, values]) => `${JSON.stringify(path)}:${getSourceText(values, filter)}`);
}
