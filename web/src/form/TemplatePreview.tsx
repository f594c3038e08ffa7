import { useTranslations } from "use-intl";
import { Previewer } from "../preview/Previewer";
import { useDebouncedValue } from "../ui/useDebouncedValue";
import type { Draft } from "./draft";
import { getPreviewBodySettings, validateTemplate } from "./options";

/** Previews the body that the template in `draft` renders for any event, ignoring subscriptions and conditions. */
export function TemplatePreview({ draft }: { draft: Draft }) {
  const t = useTranslations();
  const debouncedDraft = useDebouncedValue(draft);
  const errorCode = validateTemplate(debouncedDraft);
  const settings = { events: ["*"], ...getPreviewBodySettings(debouncedDraft) };
  return (
    <details className="disclosure" open>
      <summary>{t("template.preview")}</summary>
      <Previewer
        showsBodyOnly
        subject={errorCode ? undefined : { settings }}
        incompleteMessage={errorCode && t(`fieldErrors.template.${errorCode}`)}
      />
    </details>
  );
}
