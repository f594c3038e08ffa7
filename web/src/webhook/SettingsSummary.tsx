import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { splitWebhookProjects } from "../form/projects";
import { useEventLabel } from "../i18n/events";
import { useFormatLabel } from "../i18n/formats";
import { parseMembers, getSourceText } from "../json/text";

/** The maximum number of values displayed per filter path. A filter may list thousands. */
const MAX_VALUES_SHOWN = 4;

/** Summarizes the settings of `webhook` as chips. Omits unreadable ones, whose values are placeholders. */
export function SettingsSummary({ webhook }: { webhook: Webhook }) {
  const t = useTranslations();
  const getLabel = useEventLabel();
  const getFormatLabel = useFormatLabel();
  const { format, exclude, rate_limit_per_minute: rate, max_in_flight, contact_email } = webhook;
  const { projects, rest: filter } = splitWebhookProjects(webhook);
  const headerCount = Object.keys(webhook.headers).length;
  const settings = {
    mode: webhook.mode === "pull" && t("settingsSummary.pull"),
    ordered: webhook.ordered && t("settingsSummary.ordered"),
    format: format !== "json" && getFormatLabel(format),
    projects: projects.length > 0 && t("settingsSummary.projects", { count: projects.length }),
    filter: filter && summarizeFilter(filter) && t("settingsSummary.filter", { condition: summarizeFilter(filter) }),
    exclude:
      exclude && summarizeFilter(exclude) && t("settingsSummary.exclude", { condition: summarizeFilter(exclude) }),
    headers: headerCount > 0 && t("settingsSummary.headers", { count: headerCount }),
    oauth: webhook.oauth && t("settings.oauth"),
    tls: webhook.tls && t(webhook.tls.client_certificate ? "tls.client" : "tls.trusted"),
    rate_limit_per_minute: rate !== null && t("settingsSummary.rate", { count: rate }),
    max_in_flight: max_in_flight !== null && t("settingsSummary.inFlight", { count: max_in_flight }),
    accept_redirect: webhook.accept_redirect && t("settingsSummary.acceptRedirect"),
    contact_email: contact_email && t("settingsSummary.contact", { address: contact_email }),
  };
  const isReadable = (field: string) => !webhook.unreadable_fields.includes(field);
  return (
    <ul className="chips">
      {isReadable("events") &&
        webhook.events.map((event) => (
          <li key={event} title={event}>
            {getLabel(event)}
          </li>
        ))}
      {Object.entries(settings)
        .filter(([field, text]) => text && isReadable(field))
        .map(([field, text]) => (
          <li key={field} className="setting">
            {text}
          </li>
        ))}
    </ul>
  );
}

/** Formats `filter` as, for example, `changes.field = "status" & changes.new_value = "Done" | "In Review"`. */
function summarizeFilter(filter: string): string {
  const clauses = parseMembers(filter).map(([path, { children = [] }]) => {
    const values = children.slice(0, MAX_VALUES_SHOWN).map((value) => getSourceText(value, filter));
    if (children.length > MAX_VALUES_SHOWN) values.push("…");
    return `${path} = ${values.join(" | ")}`;
  });
  return clauses.join(" & ");
}
