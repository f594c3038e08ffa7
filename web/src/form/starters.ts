// Starter templates for services that require a custom request body.

import type { Messages } from "../i18n/locale";
import { formatJson } from "../json/text";
import { applyFormat, type Draft } from "./draft";
import { hasTemplate } from "./options";
import starters from "./starters.json";

export interface Starter {
  id: keyof Messages["template"]["starters"];
  name: string;
  format: string;
  /** The service's URL. The user must replace any placeholders in braces. */
  url: string;
  /** The name of the header that carries the service's token. */
  header?: string;
  template: object;
}

export const STARTERS = starters as Starter[];

export function formatStarterTemplate(starter: Starter): string {
  return formatJson(JSON.stringify(starter.template));
}

/**
 * Applies `starter`. Removes the URL and header of `previous`, so that one service's token is never sent to another.
 */
export function applyStarter(draft: Draft, starter: Starter, previous?: Starter): Draft {
  const isUrlReplaceable = !draft.url.trim() || draft.url === previous?.url;
  const fixedUrl = starter.url.includes("{") ? "" : starter.url;
  return {
    ...applyFormat(draft, starter.format),
    url: isUrlReplaceable ? fixedUrl : draft.url,
    template: formatStarterTemplate(starter),
    headers: draft.headers.filter(({ name }) => name !== previous?.header),
  };
}

/** Whether `template` still contains a starter's `YOUR_*` placeholder, which the user must replace. */
export function hasUnfilledPlaceholder({ format, template }: Draft): boolean {
  return hasTemplate(format) && /"YOUR_[A-Z_]+"/.test(template);
}
