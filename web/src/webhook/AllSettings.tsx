import { useMessages, useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { SettingList } from "./Setting";

/** Maps a sealed group's name in `unreadable_fields` to the settings that it contains. */
const SETTINGS_BY_SEALED_GROUP: Record<string, string[]> = {
  destination: ["url", "headers"],
  options: ["oauth", "tls", "template", "template_secrets"],
};

/** Lists the settings for users who cannot open the form. Omits unreadable ones, whose values are placeholders. */
export function AllSettings({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("webhook");
  const unreadable = webhook.unreadable_fields.flatMap((name) => SETTINGS_BY_SEALED_GROUP[name] ?? name);
  // `is_holding` applies only to inactive webhooks, and `max_in_flight` only to unordered ones.
  const omitted = [...unreadable, webhook.is_active && "is_holding", webhook.ordered && "max_in_flight"];
  const isShown = (name: string): name is keyof Webhook => name in webhook && !omitted.includes(name);
  const names = Object.keys(useMessages().settings).filter(isShown);
  return (
    <details className="disclosure">
      <summary>{t("allSettings")}</summary>
      <SettingList webhook={webhook} names={names} />
    </details>
  );
}
