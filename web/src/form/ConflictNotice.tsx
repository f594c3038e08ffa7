import { useTranslations } from "use-intl";
import { ScrollIntoView } from "../ui/ScrollIntoView";
import { Notice } from "../ui/Notice";
import { SettingList } from "../webhook/Setting";
import type { ConflictError } from "./save";

export function ConflictNotice({ conflict }: { conflict: ConflictError }) {
  const t = useTranslations("conflict");
  const { latest, settings } = conflict;
  return (
    <ScrollIntoView trigger={conflict}>
      <Notice tone="warn" role="alert">
        <strong>{t("title")}</strong>
        <p>{t(settings.length > 0 ? "changed" : "hidden")}</p>
        <SettingList webhook={latest.webhook} names={settings} />
        <p>{t("next")}</p>
      </Notice>
    </ScrollIntoView>
  );
}
