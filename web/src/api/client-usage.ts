// Compile-time tests of the types that openapi-typescript generates from docs/openapi.json. The page does not import
// this file. `npm run lint` compiles it, and checks that `schema.d.ts` is up to date.

import type { components, paths } from "./schema";

type Schemas = components["schemas"];
type Creation = paths["/webhooks"]["post"];
type CreationBody = Creation["requestBody"]["content"]["application/json"];

export const push: Schemas["NewWebhook"] = {
  url: "https://example.com/webhook",
  events: ["task.*"],
  filter: { "task.priority": ["high"], "task.seq_id": [42] },
  headers: { "X-Team": "platform" },
};
export const pull: CreationBody = { mode: "pull", events: ["*"] };

// @ts-expect-error `events` is required.
export const withoutEvents: CreationBody = { url: "https://example.com/webhook" };
// @ts-expect-error `url` must be a string.
export const withNumber: CreationBody = { url: 1, events: ["*"] };

export const payload: Schemas["Delivery"]["payload"] = {
  event: "task.moved",
  timestamp: "2026-05-27T10:00:00Z",
  project_id: "7c9e6679-7425-40de-944b-e07fc1f90ae7",
  task: { seq_id: 42 },
};

export function getTaskTitle(delivery: Schemas["Delivery"]): unknown {
  const task = delivery.payload.task;
  return typeof task === "object" && task !== null && "title" in task ? task.title : undefined;
}

/** The tracker can add event types, so `event` must be comparable with a name that the schema does not list. */
export function isTaskMovedEvent(delivery: Schemas["Delivery"]): boolean {
  return delivery.event === "task.moved";
}
