import { useState } from "react";
import { useTranslations } from "use-intl";
import { useService } from "../api/service";
import { useUser } from "../session/token";
import { RadioGroup } from "../ui/RadioGroup";
import { Checkbox, FieldGroup, TextField, VERBATIM_INPUT } from "../ui/Field";
import { ConditionFields } from "./ConditionFields";
import { createDraft, getChangedKeys, applyFormat, type Draft } from "./draft";
import { HeadersEditor } from "./HeadersEditor";
import { OAuthFields } from "./OAuthFields";
import { TlsFields } from "./TlsFields";
import type { Form } from "./useForm";

const ADVANCED_KEYS: (keyof Draft)[] = [
  "contact_email",
  "external_id",
  "exclude",
  "headers",
  "oauth",
  "tls",
  "rate_limit_per_minute",
  "max_in_flight",
  "accept_redirect",
];

/** The "Advanced" section. It starts collapsed unless one of `ADVANCED_KEYS` has a non-default value. */
export function AdvancedFields({ form }: { form: Form }) {
  const t = useTranslations("form");
  const { draft, updateDraft, getErrorMessage } = form;
  const [startsOpen] = useState(() => usesAdvancedSettings(draft));
  return (
    <details className="card advanced" open={startsOpen}>
      <summary>
        <h2>{t("advanced")}</h2>
        <span className="muted">{t(draft.mode === "push" ? "advancedHelp" : "advancedPullHelp")}</span>
      </summary>
      <div className="stack loose">
        <OrderField form={form} />
        <ContactField form={form} />
        <ConditionFields purpose="exclude" form={form} />
        {draft.mode === "push" && <RequestFields form={form} />}
        <TextField
          label={t("externalId")}
          help={t("externalIdHelp")}
          error={getErrorMessage("external_id")}
          value={draft.external_id}
          onChange={(external_id) => updateDraft({ external_id })}
          {...VERBATIM_INPUT}
        />
      </div>
    </details>
  );
}

/** The `ordered` checkbox. It is offered only at creation, and only if the service reports `has_ordered_events`. */
function OrderField({ form: { stored, draft, updateDraft, getErrorMessage } }: { form: Form }) {
  const t = useTranslations("order");
  const isOrderingSupported = useService().data?.has_ordered_events;
  if (stored) return stored.ordered && <p className="muted">{t("fixed")}</p>;
  if (!isOrderingSupported) return null;
  return (
    <Checkbox
      label={t("keep")}
      help={t("keepHelp")}
      error={getErrorMessage("ordered")}
      checked={draft.ordered}
      onChange={(ordered) => updateDraft({ ordered })}
    />
  );
}

/** Radio buttons rather than a text field, because the API accepts only the user's own address as a new contact. */
function ContactField({ form: { stored, draft, updateDraft, getErrorMessage } }: { form: Form }) {
  const t = useTranslations("form");
  const { email } = useUser();
  const addresses = new Set(["", stored?.contact_email ?? "", draft.contact_email ?? "", email ?? ""]);
  if (addresses.size === 1) return null;
  return (
    <FieldGroup label={t("contact")} help={t("contactHelp")} error={getErrorMessage("contact_email")}>
      <RadioGroup
        values={[...addresses]}
        selected={draft.contact_email ?? ""}
        getLabel={(address) => address || t("noContact")}
        onSelect={(address) => updateDraft({ contact_email: address || null })}
      />
    </FieldGroup>
  );
}

function RequestFields({ form }: { form: Form }) {
  const t = useTranslations("form");
  const { stored, draft, updateDraft, fieldErrors, getErrorMessage } = form;
  return (
    <>
      <HeadersEditor
        headers={draft.headers}
        error={getErrorMessage("headers")}
        invalidHeaderName={fieldErrors.find(({ field }) => field === "headers")?.key}
        onChange={(headers) => updateDraft({ headers })}
      />
      <OAuthFields form={form} />
      <TlsFields form={form} />
      <TextField
        className="short"
        inputMode="numeric"
        label={t("rate")}
        help={t(draft.ordered ? "orderedRateHelp" : "rateHelp")}
        error={getErrorMessage("rate_limit_per_minute")}
        value={draft.rate_limit_per_minute}
        onChange={(rate_limit_per_minute) => updateDraft({ rate_limit_per_minute })}
      />
      {!draft.ordered && (
        <TextField
          className="short"
          inputMode="numeric"
          label={t("inFlight")}
          help={t("inFlightHelp")}
          error={getErrorMessage("max_in_flight")}
          value={draft.max_in_flight}
          onChange={(max_in_flight) => updateDraft({ max_in_flight })}
        />
      )}
      <Checkbox
        label={t("acceptRedirect")}
        help={t("acceptRedirectHelp")}
        error={getErrorMessage("accept_redirect")}
        checked={draft.accept_redirect}
        onChange={(accept_redirect) => updateDraft({ accept_redirect })}
      />
      {(!stored || draft.secret !== "") && (
        <TextField
          label={t("secret")}
          help={t("secretHelp")}
          error={getErrorMessage("secret")}
          value={draft.secret}
          onChange={(secret) => updateDraft({ secret })}
          {...VERBATIM_INPUT}
        />
      )}
    </>
  );
}

function usesAdvancedSettings(draft: Draft): boolean {
  const defaults = applyFormat(createDraft(), draft.format);
  return getChangedKeys(draft, defaults).some((key) => ADVANCED_KEYS.includes(key));
}
