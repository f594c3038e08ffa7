import { useState } from "react";
import { useTranslations } from "use-intl";
import { CodeField, Field } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { createMaskedValue, type MaskedValue } from "./maskedValue";
import { MaskedField } from "./MaskedField";
import { getTemplateSecrets } from "./options";
import { STARTERS, formatStarterTemplate, applyStarter, type Starter } from "./starters";
import { TemplatePreview } from "./TemplatePreview";
import type { Form } from "./useForm";

const EXAMPLE = '{ "text": "#{{task.seq_id}} {{task.title}}" }';
const PLACEHOLDERS = {
  path: "{{task.title}}",
  item: "{{changes.0.field}}",
  event: "{{$event}}",
  eventId: "{{$event_id}}",
  summary: "{{$summary}}",
  secret: "{{$secrets.NAME}}",
} as const;

export function TemplateFields({ form }: { form: Form }) {
  const t = useTranslations("template");
  const { draft, updateDraft, fieldErrors, getErrorMessage, getEntryErrorMessage } = form;
  const invalidPlaceholder = fieldErrors.find(({ field }) => field === "template")?.key;
  const error = [getErrorMessage("template"), invalidPlaceholder].filter(Boolean).join(" ");
  return (
    <div className="stack">
      <StarterFields form={form} />
      <CodeField
        label={t("title")}
        help={t(draft.format === "form" ? "formHelp" : "help")}
        error={error}
        rows={12}
        placeholder={EXAMPLE}
        value={draft.template}
        onChange={(template) => updateDraft({ template })}
      />
      <Placeholders />
      {getTemplateSecrets(draft).map(([name, secret]) => (
        <MaskedField
          key={name}
          label={t("secret", { name })}
          help={t("secretHelp")}
          error={getEntryErrorMessage("template_secrets", name) ?? getEntryErrorMessage("template_secrets")}
          content={secret}
          onChange={(content) => updateDraft({ template_secrets: { ...draft.template_secrets, [name]: content } })}
        />
      ))}
      <TemplatePreview draft={draft} />
    </div>
  );
}

/** The starter template selector. It is disabled or hidden once the template is edited, since it would overwrite it. */
function StarterFields({ form }: { form: Form }) {
  const t = useTranslations("template");
  const { draft, updateDraft } = form;
  const [starter, setStarter] = useState<Starter>();
  const isEdited = draft.template.trim() !== "" && (!starter || draft.template !== formatStarterTemplate(starter));
  const selectStarter = (name: string) => {
    const selected = STARTERS.find((starter) => starter.name === name)!;
    updateDraft(applyStarter(draft, selected, starter));
    setStarter(selected);
  };
  if (isEdited && !starter) return null;
  const displayedStarter = draft.template.trim() ? starter : undefined;
  return (
    <>
      <Field label={t("starter")} help={isEdited && t("starterLocked")}>
        {(control) => (
          <select
            disabled={isEdited}
            value={displayedStarter?.name ?? ""}
            onChange={({ target }) => selectStarter(target.value)}
            {...control}
          >
            <option value="" disabled>
              {t("noStarter")}
            </option>
            {STARTERS.map(({ name }) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </Field>
      {displayedStarter && (
        <Notice tone="info">
          <p>{t(`starters.${displayedStarter.id}`)}</p>
          <p>
            {t("starterUrl")} <code>{displayedStarter.url}</code>
          </p>
        </Notice>
      )}
      {displayedStarter?.header && <StarterHeader name={displayedStarter.header} form={form} />}
    </>
  );
}

/** An input for the starter's custom header `name`, which also appears in the "Advanced" section. */
function StarterHeader({ name, form: { draft, updateDraft } }: { name: string; form: Form }) {
  const t = useTranslations("template");
  const header = draft.headers.find((header) => header.name === name);
  const updateHeader = (content: MaskedValue) => {
    const others = draft.headers.filter((other) => other !== header);
    updateDraft({ headers: content.value || content.isStored ? [...others, { ...content, name }] : others });
  };
  return (
    <MaskedField label={t("header", { name })} content={header ?? createMaskedValue(false)} onChange={updateHeader} />
  );
}

function Placeholders() {
  const t = useTranslations("template");
  return (
    <details className="disclosure">
      <summary>{t("placeholdersTitle")}</summary>
      <dl className="property-list">
        {Object.entries(PLACEHOLDERS).flatMap(([meaning, placeholder]) => [
          <dt key={placeholder}>
            <code>{placeholder}</code>
          </dt>,
          <dd key={meaning}>{t(`placeholders.${meaning as keyof typeof PLACEHOLDERS}`)}</dd>,
        ])}
      </dl>
    </details>
  );
}
