import { FileUp } from "lucide-react";
import { useRef } from "react";
import { useTranslations } from "use-intl";
import { Button } from "../ui/Button";
import { Checkbox, CodeField } from "../ui/Field";
import { CertificateList } from "../webhook/Certificates";
import { MaskedField } from "./MaskedField";
import type { Form } from "./useForm";

/** One byte over the API's limit, so that an oversized file is rejected without being read in full. */
const MAX_FILE_BYTES = 16 * 1024 + 1;

export function TlsFields({ form: { stored, draft, updateDraft, getEntryErrorMessage } }: { form: Form }) {
  const t = useTranslations("tls");
  const { tls } = draft;
  const updateTls = (members: Partial<typeof tls>) => updateDraft({ tls: { ...tls, ...members } });
  const renderCertificateField = (member: "ca_certificates" | "client_certificate") => {
    const isUnchanged = tls[member] === stored?.tls?.[member];
    const saved = stored?.certificates.filter(({ is_client }) => is_client === (member === "client_certificate"));
    return (
      <div className="stack tight">
        <CodeField
          label={t(member)}
          help={t(`${member}Help`)}
          error={getEntryErrorMessage("tls", member)}
          rows={3}
          placeholder="-----BEGIN CERTIFICATE-----"
          value={tls[member]}
          onChange={(text) => updateTls({ [member]: text })}
        />
        {isUnchanged && saved && <CertificateList certificates={saved} />}
        <FileButton name={t(member)} onRead={(text) => updateTls({ [member]: text })} />
      </div>
    );
  };
  return (
    <div className="stack">
      <Checkbox
        label={t("title")}
        help={t("help")}
        error={getEntryErrorMessage("tls")}
        checked={tls.isEnabled}
        onChange={(isEnabled) => updateTls({ isEnabled })}
      />
      {tls.isEnabled && (
        <div className="stack dependent">
          {renderCertificateField("ca_certificates")}
          {renderCertificateField("client_certificate")}
          <div className="stack tight">
            <MaskedField
              label={t("client_key")}
              help={t("client_keyHelp")}
              error={getEntryErrorMessage("tls", "client_key")}
              content={tls.client_key}
              onChange={(client_key) => updateTls({ client_key })}
            />
            <FileButton
              name={t("client_key")}
              onRead={(value) => updateTls({ client_key: { ...tls.client_key, value } })}
            />
          </div>
        </div>
      )}
    </div>
  );
}

function FileButton({ name, onRead }: { name: string; onRead: (text: string) => void }) {
  const t = useTranslations("tls");
  const picker = useRef<HTMLInputElement>(null);
  const readFile = (input: HTMLInputElement) => {
    const file = input.files?.[0];
    // For a non-PEM file, submit its name instead. The API's validation error then explains how to convert it.
    const handleText = (text: string) => onRead(text.includes("-----BEGIN") ? text : file!.name);
    void file?.slice(0, MAX_FILE_BYTES).text().then(handleText);
    // Reset the input, or selecting the same file again would not fire a change event.
    input.value = "";
  };
  return (
    <div className="row">
      <input ref={picker} type="file" hidden onChange={({ target }) => readFile(target)} />
      <Button icon={FileUp} aria-label={t("fileNamed", { name })} onClick={() => picker.current?.click()}>
        {t("file")}
      </Button>
    </div>
  );
}
