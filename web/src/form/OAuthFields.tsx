import { useTranslations } from "use-intl";
import { RadioGroup } from "../ui/RadioGroup";
import { Checkbox, FieldGroup, TextField, VERBATIM_INPUT } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { MaskedField } from "./MaskedField";
import type { Form } from "./useForm";

const CLIENT_AUTHS = ["basic", "body"] as const;

export function OAuthFields({ form: { draft, updateDraft, getEntryErrorMessage } }: { form: Form }) {
  const t = useTranslations();
  const { oauth } = draft;
  const updateOAuth = (members: Partial<typeof oauth>) => updateDraft({ oauth: { ...oauth, ...members } });
  const renderTextField = (member: "token_url" | "client_id" | "scope" | "audience", help?: string) => (
    <TextField
      label={t(`oauth.${member}`)}
      help={help}
      error={getEntryErrorMessage("oauth", member)}
      value={oauth[member]}
      onChange={(text) => updateOAuth({ [member]: text })}
      {...VERBATIM_INPUT}
    />
  );
  return (
    <div className="stack">
      <Checkbox
        label={t("oauth.title")}
        help={t("oauth.help")}
        error={getEntryErrorMessage("oauth")}
        checked={oauth.isEnabled}
        onChange={(isEnabled) => updateOAuth({ isEnabled })}
      />
      {oauth.isEnabled && (
        <div className="stack dependent">
          {renderTextField("token_url")}
          {/^\s*http:/i.test(oauth.token_url) && <Notice tone="warn">{t("form.insecure")}</Notice>}
          {renderTextField("client_id")}
          <MaskedField
            label={t("oauth.client_secret")}
            error={getEntryErrorMessage("oauth", "client_secret")}
            content={oauth.client_secret}
            onChange={(client_secret) => updateOAuth({ client_secret })}
          />
          {renderTextField("scope", t("oauth.scopeHelp"))}
          {renderTextField("audience", t("oauth.audienceHelp"))}
          <FieldGroup label={t("oauth.client_auth")}>
            <RadioGroup
              values={CLIENT_AUTHS}
              selected={oauth.client_auth}
              getLabel={(method) => t(`oauth.${method}`)}
              onSelect={(client_auth) => updateOAuth({ client_auth })}
            />
          </FieldGroup>
        </div>
      )}
    </div>
  );
}
