// Chat formats, and detection of a chat service from its URL.

import type { Format } from "../api/types";
import { hasTemplate } from "./options";

/** Display names of the formats. They are not translated. */
const FORMAT_NAMES: Record<Format, string> = {
  json: "JSON",
  slack: "Slack",
  discord: "Discord",
  teams: "Teams",
  google_chat: "Google Chat",
  chatwork: "Chatwork",
  mattermost: "Mattermost",
};

export const FORMATS = [...Object.keys(FORMAT_NAMES), "template", "form"];
export const CHATWORK_TOKEN_HEADER = "X-ChatWorkToken";

/** Patterns matched against a URL's host and path. The first match wins. */
const CHAT_URLS: [RegExp, Format][] = [
  [/^hooks\.slack(-gov)?\.com\/services\//, "slack"],
  // Discord accepts Slack's format at URLs that end in `/slack`.
  [/^(\w+\.)?discord(app)?\.com\/api\/(v\d+\/)?webhooks\/.*\/slack$/, "slack"],
  [/^(\w+\.)?discord(app)?\.com\/api\/(v\d+\/)?webhooks\//, "discord"],
  [/^[^/]+\.(logic\.azure|api\.powerplatform)\.com\/(.*\/)?workflows\//, "teams"],
  [/^[^/]+\.webhook\.office\.com\//, "teams"],
  [/^chat\.googleapis\.com\/v1\/spaces\//, "google_chat"],
  [/^((api|www)\.)?chatwork\.com\//, "chatwork"],
  // Mattermost is self-hosted, so it is detected by its 26-character hook id.
  [/\/hooks\/[a-z0-9]{26}$/, "mattermost"],
];

export function getFormatName(format: Format): string {
  return FORMAT_NAMES[format] ?? format;
}

export function isChat(format: Format): boolean {
  return format !== "json" && !hasTemplate(format);
}

/** Returns the API's default `rate_limit_per_minute` for `format`, or undefined if it has none. */
export function getDefaultRateLimit(format: Format): number | undefined {
  if (!isChat(format)) return undefined;
  return format === "teams" ? 5 : 30;
}

/** Returns the format of the chat service at `url`, or undefined if `url` matches none. */
export function detectChatFormat(url: string): Format | undefined {
  return CHAT_URLS.find(([pattern]) => pattern.test(getHostAndPath(url)))?.[1];
}

export function isAppsScript(url: string): boolean {
  return /^script\.google\.com\/(a\/.*)?macros\//.test(getHostAndPath(url));
}

/** Extracts a Chatwork room id from `text`, which may be the id, a link to the room or its API URL. */
export function parseChatworkRoomId(text: string): string | undefined {
  return /(?:^(?:rid)?|#!rid|\/rooms\/)(\d+)(?:$|[-/])/.exec(text.normalize("NFKC").trim())?.[1];
}

export function buildChatworkUrl(room: string): string {
  return `https://api.chatwork.com/v2/rooms/${room}/messages`;
}

function getHostAndPath(url: string): string {
  if (!URL.canParse(url)) return "";
  const { hostname, pathname } = new URL(url);
  return hostname + pathname;
}
