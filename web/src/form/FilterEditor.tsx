import { useTranslations } from "use-intl";
import { RadioGroup } from "../ui/RadioGroup";
import { CodeField, FieldGroup, TextField, VERBATIM_INPUT } from "../ui/Field";
import { FILTER_KINDS, applyFilterKind, type FilterDraft } from "./filter";

interface Props {
  /** Whether matching events are delivered (`filter`) or skipped (`exclude`). */
  purpose: "filter" | "exclude";
  filter: FilterDraft;
  error?: string;
  onChange: (filter: FilterDraft) => void;
}

const EXAMPLES = {
  filter: '{ "task.priority": ["high"], "task.assignees.role": ["primary"] }',
  exclude: '{ "updated_by": ["a1d4e9f2-6b3c-4d58-8e71-0c5f9b2a7d46"] }',
};

export function FilterEditor({ purpose, filter, error, onChange }: Props) {
  const t = useTranslations("filter");
  const { kind } = filter;
  return (
    <div className="stack">
      <FieldGroup label={t(`titles.${purpose}`)} help={purpose === "exclude" && t("excludeHelp")}>
        <RadioGroup
          values={FILTER_KINDS}
          selected={kind}
          getLabel={(value) => t(`${value}.choice`)}
          onSelect={(value) => onChange(applyFilterKind(filter, value))}
        />
      </FieldGroup>
      {kind !== "none" && kind !== "json" && (
        <TextField
          label={t(`${kind}.label`)}
          help={t(`${kind}.help`)}
          error={error}
          value={filter[kind]}
          onChange={(values) => onChange({ ...filter, [kind]: values })}
          {...VERBATIM_INPUT}
        />
      )}
      {kind === "json" && (
        <CodeField
          label={t("json.label")}
          help={t("json.help")}
          error={error}
          rows={8}
          placeholder={EXAMPLES[purpose]}
          value={filter.json}
          onChange={(json) => onChange({ ...filter, json })}
        />
      )}
    </div>
  );
}
