import { findNodeAtLocation, type Node } from "jsonc-parser";
import { Fragment } from "react";
import { useMessages, useTranslations } from "use-intl";
import type { AuditEntry, Webhook } from "../api/types";
import { hasTranslation } from "../i18n/locale";
import { useTimeFormatter } from "../i18n/time";
import { parseMembers, getSourceText } from "../json/text";
import { useUser } from "../session/token";
import { Link } from "../ui/Link";
import { getWebhookName } from "../webhook/name";
import { SettingName, SettingValue } from "../webhook/Setting";

/** Renders one audit `entry`. `webhook` is undefined if it has been deleted. */
export function AuditEntryItem({ entry, webhook }: { entry: AuditEntry; webhook?: Webhook }) {
  const t = useTranslations("audit");
  const timeFormatter = useTimeFormatter();
  const { actions } = useMessages().audit;
  const { action } = entry;
  // Prefer the description recorded in the entry, because the webhook may have been renamed since.
  const name = entry.description || (webhook ? getWebhookName(webhook) : t("deletedWebhook"));
  return (
    <li className="stack tight">
      <div className="spread">
        <p>
          <strong>{hasTranslation(actions, action) ? t(`actions.${action}`) : action}</strong> ·{" "}
          {action !== "event_erased" && (webhook ? <Link to={{ webhook: webhook.id }}>{name}</Link> : name)}{" "}
          {entry.event_id && <Link to={{ view: "search", q: entry.event_id }}>{t("seeEvent")}</Link>}
        </p>
        <time className="muted" dateTime={entry.at}>
          {timeFormatter.formatToSecond(entry.at)}
        </time>
      </div>
      <p className="muted notes">
        <Author id={entry.user_id} name={entry.user_name} />
      </p>
      <Changes json={entry.changes} isCreation={action === "created"} />
    </li>
  );
}

/** Renders an entry's author. Names are not unique, so the tooltip shows `id`. */
function Author({ id, name }: { id: string | null; name: string | null }) {
  const t = useTranslations("audit");
  const user = useUser();
  if (id === null) return t("byService");
  if (id === user.id) return t("byYou");
  return name ? <span title={id}>{t("byName", { name })}</span> : t("byUser", { id });
}

function Changes({ json, isCreation }: { json: string; isCreation: boolean }) {
  const t = useTranslations("audit");
  const getValueJson = (change: Node, name: "from" | "to") => {
    const node = findNodeAtLocation(change, [name]);
    return node ? getSourceText(node, json) : "null";
  };
  const renderChange = (name: string, change: Node) => {
    const after = <SettingValue name={name} json={getValueJson(change, "to")} />;
    if (isCreation) return after;
    const isMasked = getValueJson(change, "from") === getValueJson(change, "to");
    return (
      <>
        <SettingValue name={name} json={getValueJson(change, "from")} /> → {after}
        {isMasked && <span className="muted"> {t("hiddenPart")}</span>}
      </>
    );
  };
  return (
    <dl className="property-list notes">
      {parseMembers(json).map(([name, change]) => (
        <Fragment key={name}>
          <dt>
            <SettingName name={name} />
          </dt>
          <dd>{renderChange(name, change)}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
