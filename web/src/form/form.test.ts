import { expect, test } from "vitest";
import { detectChatFormat, parseChatworkRoomId } from "./chat";
import { createDraft, getDisplayUrl, applyFormat, applyUrl } from "./draft";
import { toggleSubscription } from "./events";
import { getChangedFields, validateDraft, toApiFields } from "./fields";
import { createFilterDraft, serializeFilter } from "./filter";
import { rebaseDraft } from "./merge";

test.each([
  [" https://hooks.slack.com/services/T/B/x ", "slack"],
  ["https://ptb.discord.com/api/v10/webhooks/1/x?thread_id=2", "discord"],
  ["https://discord.com/api/webhooks/1/x/slack", "slack"],
  ["https://prod-1.japaneast.logic.azure.com:443/workflows/x/triggers/manual", "teams"],
  ["https://x.environment.api.powerplatform.com/powerautomate/automations/direct/workflows/x", "teams"],
  ["https://chat.googleapis.com/v1/spaces/A/messages?key=k", "google_chat"],
  ["https://www.chatwork.com/#!rid1", "chatwork"],
  ["https://example.com/chat/hooks/0123456789abcdefghijklmnop", "mattermost"],
  ["https://example.com/hooks/tasks", undefined],
  ["https://hooks.slack.com.example.com/services/x", undefined],
  ["https://example.com/hooks.slack.com/services/x", undefined],
  ["hooks.slack", undefined],
])("the chat format of %s is %s", (url, format) => expect(detectChatFormat(url)).toBe(format));

test("a manually selected format overrides the detected one across URL edits", () => {
  const detected = applyUrl(createDraft(), "https://hooks.slack.com/services/a");
  expect(detected).toMatchObject({ format: "slack", rate_limit_per_minute: "30" });
  const overridden = applyUrl(applyFormat(detected, "json"), "https://hooks.slack.com/services/ab");
  expect(overridden).toMatchObject({ format: "json", rate_limit_per_minute: "" });
});

test.each([
  ['{"changes.new_value":["Done"],"changes.field":["status"]}', "status"],
  ['{"task.priority":["high","最優先"]}', "priority"],
  ['{"task.priority":["high, really"]}', "json"],
  ['{"task.priority":[1]}', "json"],
  ['{"task.priority":["high"],"n":[9007199254740993]}', "json"],
  ['{"changes.field":["title"],"changes.new_value":["Done"]}', "json"],
])("%s is edited as %s", (json, kind) => expect(createFilterDraft(json).kind).toBe(kind));

test("filter values may be separated by Japanese commas", () => {
  const draft = { ...createFilterDraft(null), kind: "priority", priority: "高、中，low, " } as const;
  expect(serializeFilter(draft)).toBe('{"task.priority":["高","中","low"]}');
});

test("an edit sends only changed fields, with the mask for an unchanged header", () => {
  const before = { ...createDraft(), url: "https://a/********", headers: [{ name: "A", value: "", isStored: true }] };
  expect(getChangedFields(before, [before])).toEqual({});
  const after = {
    ...before,
    rate_limit_per_minute: "１,２００",
    headers: [...before.headers, { name: " B", value: "b", isStored: false }],
  };
  expect(getChangedFields(after, [before])).toEqual({
    headers: { A: "********", B: "b" },
    rate_limit_per_minute: 1200,
  });
});

test("validateDraft rejects values that cannot be serialized", () => {
  const headers = ["A", "a"].map((name) => ({ name, value: "x", isStored: false }));
  const filter = { ...createFilterDraft(null), kind: "json", json: '{},"url":"x"' } as const;
  const codes = validateDraft({ ...createDraft(), rate_limit_per_minute: "ten", headers, filter }).map(
    ({ code }) => code,
  );
  expect(codes).toEqual(["not_json", "out_of_range", "repeated"]);
});

test("a wildcard replaces its event types, and expands when one is deselected", () => {
  const names = ["task.a", "task.b", "sprint.a"];
  expect(toggleSubscription(["task.a", "sprint.a"], "task.*", names)).toEqual(["sprint.a", "task.*"]);
  expect(toggleSubscription(["task.*"], "task.a", names)).toEqual(["task.b"]);
  expect(toggleSubscription(["*"], "task.*", names)).toEqual(["sprint.a"]);
  expect(toggleSubscription(["*"], "*", names)).toEqual([]);
});

test.each([
  [" １２３ ", "123"],
  ["rid123", "123"],
  ["https://www.chatwork.com/#!rid123-456", "123"],
  ["https://api.chatwork.com/v2/rooms/123/messages", "123"],
  ["room 123", undefined],
])("the Chatwork room in %s is %s", (text, room) => expect(parseChatworkRoomId(text)).toBe(room));

test("a Chatwork token is not sent after the URL changes to another service", () => {
  const chatwork = {
    ...applyUrl(createDraft(), "https://www.chatwork.com/#!rid1"),
    token: { value: "t", isStored: false },
  };
  expect(toApiFields(chatwork).headers).toEqual({ "X-ChatWorkToken": "t" });
  expect(toApiFields(applyUrl(chatwork, "https://example.com/hook")).headers).toEqual({});
});

test("a field that an unconfirmed save may have changed is sent, even with its old value", () => {
  const before = { ...createDraft(), description: "old" };
  expect(getChangedFields(before, [before, { ...before, description: "new" }])).toEqual({ description: "old" });
});

test("after a conflict, local edits are applied on top of the latest settings", () => {
  const base = createDraft();
  const latest = { ...base, description: "theirs", events: ["task.*"] };
  expect(rebaseDraft({ ...base, description: "mine" }, base, latest)).toEqual({ ...latest, description: "mine" });
});

test("after a conflict, lists include both sides' additions and removals", () => {
  const createVersion = (events: string[], priority: string) => {
    return { ...createDraft(), events, filter: { ...createFilterDraft(null), kind: "priority" as const, priority } };
  };
  const [base, local] = [
    createVersion(["a", "b", "c"], "high, low"),
    createVersion(["b", "c", "mine"], "high, low, urgent"),
  ];
  expect(rebaseDraft(local, base, createVersion(["a", "b", "theirs"], "high"))).toEqual(
    createVersion(["b", "theirs", "mine"], "high, urgent"),
  );
});

test("after a conflict, headers are merged by name, and an edited value survives a concurrent removal", () => {
  const createStoredHeader = (name: string, value = "") => ({ name, value, isStored: true });
  const createAddedHeader = (name: string, value: string) => ({ name, value, isStored: false });
  const createVersion = (...headers: ReturnType<typeof createStoredHeader>[]) => ({ ...createDraft(), headers });
  const base = createVersion(
    createStoredHeader("I-Remove"),
    createStoredHeader("They-Remove"),
    createStoredHeader("Retyped"),
  );
  const local = createVersion(
    createStoredHeader("They-Remove"),
    createStoredHeader("Retyped", "r"),
    createAddedHeader("Mine", "m"),
    createAddedHeader("both", "b"),
  );
  const latest = createVersion(
    createStoredHeader("I-Remove"),
    createStoredHeader("Theirs"),
    createStoredHeader("Both"),
  );
  expect(rebaseDraft(local, base, latest)).toEqual(
    createVersion(
      createStoredHeader("Theirs"),
      createStoredHeader("Both", "b"),
      createAddedHeader("Retyped", "r"),
      createAddedHeader("Mine", "m"),
    ),
  );
});

test("replacing a Chatwork room's URL resets the format", () => {
  const chatwork = { ...applyFormat(createDraft(), "chatwork"), room: "4" };
  expect(getDisplayUrl(chatwork)).toBe("https://api.chatwork.com/v2/rooms/4/messages");
  expect(applyUrl(chatwork, "https://example.com/hook").format).toBe("json");
});
