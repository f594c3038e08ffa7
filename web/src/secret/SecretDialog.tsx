import { useState } from "react";
import { useTranslations } from "use-intl";
import { MASK, type Webhook } from "../api/types";
import { isChat } from "../form/chat";
import { useTimeFormatter } from "../i18n/time";
import { useReportUnsavedSecret } from "../route";
import { Button } from "../ui/Button";
import { RadioGroup } from "../ui/RadioGroup";
import { Code } from "../ui/Code";
import { CopyButton } from "../ui/CopyButton";
import { FieldGroup } from "../ui/Field";
import { Modal } from "../ui/Modal";
import { Notice } from "../ui/Notice";
import { PullCommand } from "../webhook/PullCommand";
import { SNIPPETS } from "./snippets";

type Language = keyof typeof SNIPPETS;

interface Props {
  /** The response to a creation or rotation. No other response contains the unmasked secret. */
  webhook: Webhook;
  onClose: () => void;
}

export function SecretDialog({ webhook, onClose }: Props) {
  const t = useTranslations("secret");
  if (webhook.secret !== MASK) return <NewSecret webhook={webhook} onClose={onClose} />;
  // A replayed idempotent response has a masked secret if the secret has been replaced since.
  return (
    <Modal title={t("replacedTitle")} onClose={onClose}>
      <p>{t("replaced")}</p>
    </Modal>
  );
}

function NewSecret({ webhook, onClose }: Props) {
  useReportUnsavedSecret();
  const t = useTranslations("secret");
  const timeFormatter = useTimeFormatter();
  const overlapEnd = webhook.secret_overlap_ends_at;
  return (
    <Modal requiresExplicitClose title={t("title")} onClose={onClose}>
      <p>{t("once")}</p>
      <div className="secret spread">
        <code className="grow">{webhook.secret}</code>
        <CopyButton text={webhook.secret} label={t("copy")} />
      </div>
      {overlapEnd && <Notice tone="warn">{t("overlap", { until: timeFormatter.formatToMinute(overlapEnd) })}</Notice>}
      <HowToUse webhook={webhook} />
      <div className="row end">
        <Button variant="primary" onClick={onClose}>
          {t("done")}
        </Button>
      </div>
    </Modal>
  );
}

function HowToUse({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("secret");
  if (webhook.mode === "pull") return <PullCommand webhook={webhook} />;
  return isChat(webhook.format) ? <p className="muted">{t("chat")}</p> : <Snippet />;
}

function Snippet() {
  const t = useTranslations("secret");
  const [language, setLanguage] = useState<Language>("Node.js");
  return (
    <FieldGroup label={t("verify")} help={t("verifyHelp")}>
      <div className="spread">
        <RadioGroup
          values={Object.keys(SNIPPETS) as Language[]}
          selected={language}
          getLabel={String}
          onSelect={setLanguage}
        />
        <CopyButton text={SNIPPETS[language]} label={t("copyCode")} />
      </div>
      <Code label={t("verify")}>{SNIPPETS[language]}</Code>
    </FieldGroup>
  );
}
