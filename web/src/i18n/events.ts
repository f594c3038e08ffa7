import { useLocale, useMessages, useTranslations } from "use-intl";
import { useEventTypes } from "../api/service";
import { PING } from "../api/types";
import { hasTranslation } from "./locale";

/**
 * Returns a function that gives the localized label of an event type or a wildcard such as `task.*`. Labels come from
 * the API, because the tracker can add types. An unlisted type falls back to its name.
 */
export function useEventLabel() {
  const t = useTranslations("events");
  const { groups } = useMessages().events;
  const isJapanese = useLocale().startsWith("ja");
  const types = useEventTypes().data;
  return (name: string): string => {
    if (name === PING) return t("ping");
    if (name === "*") return t("all");
    if (name.endsWith(".*")) {
      const subject = name.slice(0, -".*".length);
      return hasTranslation(groups, subject) ? groups[subject] : t("allOf", { subject });
    }
    const label = types?.find((type) => type.name === name)?.label;
    return (isJapanese ? label?.ja : label?.en) ?? name;
  };
}
