import { useState } from "react";
import { useTranslations } from "use-intl";
import { UnconfirmedError } from "../api/errors";
import type { Webhook } from "../api/types";
import { useRotate } from "../api/webhooks";
import { getFieldErrors, useFieldErrorMessages } from "../form/fieldErrors";
import { MutationDialog } from "../ui/MutationDialog";
import { RadioGroup } from "../ui/RadioGroup";
import { Checkbox, FieldGroup, TextField, VERBATIM_INPUT } from "../ui/Field";
import { Notice } from "../ui/Notice";

const OVERLAP_SECONDS = { hour: 3600, day: 86_400, week: 604_800, none: 0 };
type Overlap = keyof typeof OVERLAP_SECONDS;

interface Props {
  webhook: Webhook;
  onSecret: (webhook: Webhook) => void;
  onClose: () => void;
}

export function RotateDialog({ webhook, onSecret, onClose }: Props) {
  const t = useTranslations();
  const rotation = useRotate(webhook.id, onSecret);
  const { getErrorMessage } = useFieldErrorMessages(getFieldErrors(rotation.error));
  const [overlap, setOverlap] = useState<Overlap>("day");
  const [secret, setSecret] = useState("");
  const [isAccepted, setAccepted] = useState(false);
  const isSecondInOverlap = webhook.secret_overlap_ends_at !== null && overlap !== "none";
  // After an unconfirmed rotation the overlap is that rotation's own, and a retry only returns its secret.
  const needsAcceptance = isSecondInOverlap && !rotation.isPending && !(rotation.error instanceof UnconfirmedError);

  const rotateSecret = () => {
    const request = { overlap_seconds: OVERLAP_SECONDS[overlap], secret: secret.trim() || undefined };
    rotation.mutate(request, { onSuccess: onClose });
  };
  const handleSecretChange = (text: string) => {
    setSecret(text);
    if (getErrorMessage("secret")) rotation.reset();
  };
  return (
    <MutationDialog
      title={t("rotate.title")}
      mutation={rotation}
      confirmLabel={t("rotate.confirm")}
      canConfirm={!needsAcceptance || isAccepted}
      onConfirm={rotateSecret}
      onClose={onClose}
    >
      <FieldGroup label={t("rotate.overlap")}>
        <RadioGroup
          values={Object.keys(OVERLAP_SECONDS) as Overlap[]}
          selected={overlap}
          getLabel={(value) => t(`rotate.${value}`)}
          onSelect={setOverlap}
        />
      </FieldGroup>
      {overlap === "none" ? <Notice tone="warn">{t("rotate.abrupt")}</Notice> : <OverlapExplanation />}
      {needsAcceptance && (
        <Notice tone="warn">
          <strong>{t("rotate.again")}</strong>
          <p>{t("rotate.againHelp")}</p>
          <Checkbox label={t("rotate.againAccepted")} checked={isAccepted} onChange={setAccepted} />
        </Notice>
      )}
      {webhook.mode === "push" && (
        <TextField
          label={t("form.secret")}
          help={t("form.secretHelp")}
          error={getErrorMessage("secret")}
          value={secret}
          onChange={handleSecretChange}
          {...VERBATIM_INPUT}
        />
      )}
    </MutationDialog>
  );
}

function OverlapExplanation() {
  const t = useTranslations("rotate");
  const rows = { "X-Task-Signature": t("old"), "webhook-signature": t("both") };
  return (
    <>
      <table className="signatures">
        <thead>
          <tr>
            <th scope="col">{t("header")}</th>
            <th scope="col">{t("during")}</th>
            <th scope="col">{t("after")}</th>
          </tr>
        </thead>
        <tbody>
          {Object.entries(rows).map(([header, during]) => (
            <tr key={header}>
              <th scope="row">
                <code>{header}</code>
              </th>
              <td>{during}</td>
              <td>{t("new")}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <Notice tone="info">
        <strong>{t("acceptBoth")}</strong>
        <p>{t("standard")}</p>
      </Notice>
    </>
  );
}
