import { useState } from "react";
import { useTranslations } from "use-intl";
import { Previewer } from "../preview/Previewer";
import { useDebouncedValue } from "../ui/useDebouncedValue";
import type { Draft } from "./draft";
import { toApiFields } from "./fields";
import { validateFilter } from "./filter";
import { getPreviewBodySettings, validateTemplate } from "./options";

/** Previews whether the unsaved subscriptions and conditions in `draft` match an event. */
export function DraftPreview({ draft }: { draft: Draft }) {
  const t = useTranslations("preview");
  const [isOpen, setOpen] = useState(false);
  const debouncedDraft = useDebouncedValue(draft);
  const { events, filter, exclude } = toApiFields(debouncedDraft);
  // Omit an invalid template, so that the conditions can be previewed before it is complete.
  const body =
    debouncedDraft.mode === "push" && !validateTemplate(debouncedDraft) && getPreviewBodySettings(debouncedDraft);
  const isUsable =
    debouncedDraft.events.length > 0 &&
    !validateFilter(debouncedDraft.filter) &&
    !validateFilter(debouncedDraft.exclude);
  return (
    <details className="disclosure" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{t("tryCondition")}</summary>
      {isOpen && <Previewer subject={isUsable ? { settings: { events, filter, exclude, ...body } } : undefined} />}
    </details>
  );
}
