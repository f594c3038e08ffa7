import { ConditionWarning } from "./ConditionWarning";
import { DraftPreview } from "./DraftPreview";
import { FilterEditor } from "./FilterEditor";
import type { Form } from "./useForm";

/** The editor, warning and preview for the condition that `purpose` selects: `filter` or `exclude`. */
export function ConditionFields({ purpose, form }: { purpose: "filter" | "exclude"; form: Form }) {
  const { draft, updateDraft, getErrorMessage } = form;
  return (
    <div className="stack">
      <FilterEditor
        purpose={purpose}
        filter={draft[purpose]}
        error={getErrorMessage(purpose)}
        onChange={(condition) => updateDraft({ [purpose]: condition })}
      />
      <ConditionWarning purpose={purpose} draft={draft} />
      {draft[purpose].kind !== "none" && <DraftPreview draft={draft} />}
    </div>
  );
}
