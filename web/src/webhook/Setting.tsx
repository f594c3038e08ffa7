// Components that display a webhook's settings in conflict notices, the audit trail and the read-only view.

import { getNodeValue } from "jsonc-parser";
import { Fragment } from "react";
import { useMessages, useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { useEventLabel } from "../i18n/events";
import { useFormatLabel } from "../i18n/formats";
import { isVerbatim } from "../json/body";
import { parseStrictJson } from "../json/text";

const LIMITS = ["rate_limit_per_minute", "max_in_flight"];

/** Returns a function that gives a setting's localized name. An unknown setting falls back to its API field name. */
export function useSettingName() {
  const names: Partial<Record<string, string>> = useMessages().settings;
  return (name: string) => names[name] ?? name;
}

export function SettingName({ name }: { name: string }) {
  return useSettingName()(name);
}

export function SettingValue({ name, json }: { name: string; json: string }) {
  const t = useTranslations();
  const getEventLabel = useEventLabel();
  const getFormatLabel = useFormatLabel();
  const tree = parseStrictJson(json);
  const value: unknown = tree && getNodeValue(tree);
  if (value === null && LIMITS.includes(name)) return <span className="muted">{t("common.noLimit")}</span>;
  if (["null", '""', "{}"].includes(json)) return <span className="muted">{t("common.none")}</span>;
  if (name === "mode" && (value === "push" || value === "pull")) return t(`form.${value}`);
  if (name === "events" && Array.isArray(value)) return value.map(String).map(getEventLabel).join(", ");
  if (typeof value === "boolean") return t(value ? "common.yes" : "common.no");
  if (typeof value === "string") return name === "format" ? getFormatLabel(value) : value;
  if (typeof value === "number") return json;
  return <code>{json}</code>;
}

export function SettingList({ webhook, names }: { webhook: Webhook; names: (keyof Webhook)[] }) {
  const getSettingJson = (name: keyof Webhook) => {
    const value = webhook[name];
    return isVerbatim(name) && typeof value === "string" ? value : JSON.stringify(value);
  };
  return (
    <dl className="property-list">
      {names.map((name) => (
        <Fragment key={name}>
          <dt>
            <SettingName name={name} />
          </dt>
          <dd>
            <SettingValue name={name} json={getSettingJson(name)} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}
