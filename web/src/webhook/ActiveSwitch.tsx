import { useState } from "react";
import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import type { ActivationMutation } from "../api/webhooks";
import { useCanChange } from "./access";
import { getWebhookName } from "./name";
import { PauseDialog } from "./PauseDialog";

export function ActiveSwitch({ webhook, activation }: { webhook: Webhook; activation: ActivationMutation }) {
  const t = useTranslations("webhook");
  const [isConfirming, setConfirming] = useState(false);
  if (!useCanChange(webhook)) return null;

  const isActive = activation.isPending ? activation.variables.is_active : webhook.is_active;
  const toggleActive = () => {
    if (activation.isPending) return;
    if (isActive) setConfirming(true);
    else activation.mutate({ is_active: true });
  };
  const deactivateWebhook = (hold: boolean) => {
    setConfirming(false);
    activation.mutate({ is_active: false, hold });
  };
  return (
    <>
      <button
        type="button"
        role="switch"
        className="switch"
        aria-checked={isActive}
        aria-disabled={activation.isPending}
        aria-label={t("switch", { name: getWebhookName(webhook) })}
        onClick={toggleActive}
      >
        <span aria-hidden>{t(isActive ? "on" : "off")}</span>
      </button>
      {isConfirming && (
        <PauseDialog webhook={webhook} onPause={deactivateWebhook} onClose={() => setConfirming(false)} />
      )}
    </>
  );
}
