import type en from "./en.json";

export type Locale = "en" | "ja";
export type Messages = typeof en;

/** Loads the messages for `language` by dynamic import, so that the other language is not downloaded. */
export async function loadMessages(language: Locale): Promise<Messages> {
  return (await (language === "ja" ? import("./ja.json") : import("./en.json"))).default;
}

declare module "use-intl" {
  interface AppConfig {
    Messages: Messages;
  }
}

/** Whether `translations` has the key `value`. The API's open enums can gain values that a loaded page lacks. */
export function hasTranslation<Translations extends object>(
  translations: Translations,
  value: string,
): value is keyof Translations & string {
  return Object.hasOwn(translations, value);
}

/**
 * Picks the first supported language from `requestedTag` and `browserTags`. `tag` keeps the browser's region for dates.
 */
export function selectLocale(
  requestedTag: string | null,
  browserTags: readonly string[],
): { language: Locale; tag: string } {
  const language = [requestedTag ?? "", ...browserTags].map(parseLanguage).find(Boolean) ?? "en";
  return { language, tag: browserTags.find((tag) => parseLanguage(tag) === language) ?? language };
}

function parseLanguage(tag: string): Locale | undefined {
  const language = tag.toLowerCase().split(/[-_]/)[0];
  return language === "en" || language === "ja" ? language : undefined;
}
