import { useTranslations } from "use-intl";
import { useService } from "../api/service";
import type { Webhook } from "../api/types";
import type { ActivationMutation } from "../api/webhooks";
import { Button } from "../ui/Button";
import { Notice } from "../ui/Notice";
import { useCanChange } from "./access";

/** Shows whether an inactive `webhook` holds new events, with a button to toggle that unless it is ordered. */
export function HoldingNotice({ webhook, activation }: { webhook: Webhook; activation: ActivationMutation }) {
  const t = useTranslations();
  const days = useService().data?.holding_days;
  const canChange = useCanChange(webhook);
  const isHolding = webhook.is_holding;
  const toggleButton = (
    <Button busy={activation.isPending} onClick={() => activation.mutate({ is_active: false, hold: !isHolding })}>
      {t(isHolding ? "pause.stopKeeping" : "pause.startKeeping")}
    </Button>
  );
  const [keepHelp, dropHelp] = webhook.ordered
    ? (["order.held", "order.gap"] as const)
    : (["pause.keepHelp", "pause.dropHelp"] as const);
  return (
    <Notice tone={isHolding ? "info" : "warn"} action={canChange && !webhook.ordered && toggleButton}>
      <strong>{t(isHolding ? "pause.holding" : "pause.dropping")}</strong>
      <p>{isHolding ? days && t(keepHelp, { days }) : t(dropHelp)}</p>
    </Notice>
  );
}
