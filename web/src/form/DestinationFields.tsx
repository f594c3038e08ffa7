import { useTranslations } from "use-intl";
import { MASK, type Mode } from "../api/types";
import { useFormatLabel } from "../i18n/formats";
import { RadioGroup } from "../ui/RadioGroup";
import { FieldGroup, TextField, VERBATIM_INPUT } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { SourceAddresses } from "../webhook/SourceAddresses";
import { detectChatFormat, getFormatName, FORMATS, isAppsScript, isChat, getDefaultRateLimit } from "./chat";
import { ChatworkFields } from "./ChatworkFields";
import { getDisplayUrl, applyFormat, applyUrl, type Draft } from "./draft";
import { parseNumber } from "./fields";
import { hasTemplate } from "./options";
import { TemplateFields } from "./TemplateFields";
import type { Form } from "./useForm";

const MODES = ["push", "pull"] as const satisfies Mode[];
/** A delivery that would wait longer than this for a rate-limit permit is held. */
const MAX_WAIT_MINUTES = 15;

export function DestinationFields({ form }: { form: Form }) {
  const t = useTranslations("form");
  const { stored, draft, updateDraft, getErrorMessage } = form;
  return (
    <section className="card stack loose">
      <h2>{t("destination")}</h2>
      {!stored && (
        <FieldGroup label={t("mode")} error={getErrorMessage("mode")}>
          <RadioGroup
            values={MODES}
            selected={draft.mode}
            getLabel={(mode) => t(mode)}
            onSelect={(mode) => updateDraft({ mode })}
          />
        </FieldGroup>
      )}
      {draft.mode === "pull" ? <Notice tone="info">{t("pullHelp")}</Notice> : <PushFields form={form} />}
      <TextField
        label={t("description")}
        help={t("descriptionHelp")}
        error={getErrorMessage("description")}
        value={draft.description}
        onChange={(description) => updateDraft({ description })}
      />
    </section>
  );
}

function PushFields({ form }: { form: Form }) {
  const t = useTranslations();
  const { draft, updateDraft, getErrorMessage } = form;
  const url = getDisplayUrl(draft);
  const getLabel = useFormatLabel();
  const kind = hasTemplate(draft.format) ? "template" : isChat(draft.format) ? "chat" : "json";
  return (
    <>
      <div className="stack">
        <TextField
          type="url"
          required
          placeholder="https://example.com/webhook"
          label={t("form.url")}
          help={t(url.includes(MASK) ? "form.urlMasked" : "form.urlHelp")}
          error={getErrorMessage("url")}
          value={url}
          onChange={(url) => updateDraft(applyUrl(draft, url))}
          {...VERBATIM_INPUT}
        />
        <UrlNotices draft={draft} />
        {kind !== "chat" && <SourceAddresses />}
      </div>
      <FieldGroup label={t("form.format")} help={t(`form.${kind}Help`)} error={getErrorMessage("format")}>
        <RadioGroup
          values={FORMATS}
          selected={draft.format}
          getLabel={getLabel}
          onSelect={(format) => updateDraft(applyFormat(draft, format))}
        />
      </FieldGroup>
      {kind === "template" && <TemplateFields form={form} />}
      {draft.format === "chatwork" && <ChatworkFields form={form} />}
      {draft.format === "teams" && <TeamsRateNotice draft={draft} />}
    </>
  );
}

/**
 * Warns about the rate limit for Teams. Teams may accept and then drop messages above its default rate, while at or
 * below that rate a large burst is partly held.
 */
function TeamsRateNotice({ draft }: { draft: Draft }) {
  const t = useTranslations("form");
  const rate = parseNumber(draft.rate_limit_per_minute);
  const limit = getDefaultRateLimit("teams")!;
  if (!rate || rate > limit) return <Notice tone="warn">{t("teamsTooFast", { limit })}</Notice>;
  // Rate limits never cause an ordered webhook's deliveries to be held.
  if (draft.ordered) return null;
  return <Notice tone="info">{t("teamsBurst", { limit, rate, burst: rate * MAX_WAIT_MINUTES })}</Notice>;
}

function UrlNotices({ draft }: { draft: Draft }) {
  const t = useTranslations();
  const detectedFormat = hasTemplate(draft.format) ? undefined : detectChatFormat(draft.url);
  const isFormatSelected = detectedFormat === draft.format;
  return (
    <div role="status" className="stack live">
      {/^\s*http:/i.test(draft.url) && <Notice tone="warn">{t("form.insecure")}</Notice>}
      {detectedFormat && (
        <Notice tone={isFormatSelected ? "info" : "warn"}>
          {t(isFormatSelected ? "form.proposed" : "form.mismatched", { service: getFormatName(detectedFormat) })}
        </Notice>
      )}
      {isAppsScript(draft.url) && (
        <Notice tone={draft.accept_redirect ? "info" : "warn"}>
          {t(draft.accept_redirect ? "form.appsScript" : "form.appsScriptRefused")}
        </Notice>
      )}
    </div>
  );
}
