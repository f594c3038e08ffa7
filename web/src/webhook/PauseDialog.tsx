import { useState } from "react";
import { useTranslations } from "use-intl";
import { useService } from "../api/service";
import type { Webhook } from "../api/types";
import { Button } from "../ui/Button";
import { RadioGroup } from "../ui/RadioGroup";
import { FieldGroup } from "../ui/Field";
import { Modal } from "../ui/Modal";
import { getWebhookName } from "./name";

const CHOICES = ["keep", "drop"] as const;

interface Props {
  webhook: Webhook;
  onPause: (hold: boolean) => void;
  onClose: () => void;
}

export function PauseDialog({ webhook, onPause, onClose }: Props) {
  const t = useTranslations();
  const days = useService().data?.holding_days;
  const [choice, setChoice] = useState<(typeof CHOICES)[number]>("keep");
  const keepHelp = days && t("pause.keepHelp", { days });
  return (
    <Modal title={t("pause.title", { name: getWebhookName(webhook) })} onClose={onClose}>
      {webhook.ordered ? (
        <p>{days && t("order.held", { days })}</p>
      ) : (
        <FieldGroup label={t("pause.question")} help={choice === "keep" ? keepHelp : t("pause.dropHelp")}>
          <RadioGroup
            values={CHOICES}
            selected={choice}
            getLabel={(value) => t(`pause.${value}`)}
            onSelect={setChoice}
          />
        </FieldGroup>
      )}
      <div className="row end">
        <Button onClick={onClose}>{t("common.cancel")}</Button>
        <Button variant="primary" onClick={() => onPause(choice === "keep")}>
          {t("pause.confirm")}
        </Button>
      </div>
    </Modal>
  );
}
