import { SkipForward } from "lucide-react";
import { useTranslations } from "use-intl";
import { useCancel } from "../api/deliveries";
import { useWebhookQueue } from "../api/queue";
import type { Delivery, Webhook } from "../api/types";
import { DeliveryLink } from "../delivery/DeliveryLink";
import { useTopic } from "../delivery/topic";
import { useEventLabel } from "../i18n/events";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Notice } from "../ui/Notice";
import { useCanChange } from "../webhook/access";
import { getBlockingReason } from "./blockingReason";

/** Shows the delivery that blocks an ordered webhook's queue, and the number of deliveries waiting behind it. */
export function BlockedQueueNotice({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("order");
  const getLabel = useEventLabel();
  const getTopic = useTopic();
  const canChange = useCanChange(webhook);
  const { data: queue, dataUpdatedAt, error } = useWebhookQueue(webhook);
  if (!queue) return <ErrorNotice error={error} />;
  const { first, waiting: count, waiting_is_exact: isExact } = queue;
  const blockingReason = first && getBlockingReason(first, dataUpdatedAt);
  if (!blockingReason) return null;

  const name = [getLabel(first.event), getTopic(first.payload)?.name].filter(Boolean).join(" · ");
  return (
    <Notice tone="warn" action={canChange && <SkipButton key={first.id} delivery={first} />}>
      <strong>
        {t.rich("blockedBy", { name, link: (text) => <DeliveryLink id={first.id}>{text}</DeliveryLink> })}
      </strong>
      <p>
        {t(blockingReason)} {t(isExact ? "waiting" : "waitingAtLeast", { count })}
      </p>
      {canChange && <p className="muted">{t("skipHelp")}</p>}
    </Notice>
  );
}

function SkipButton({ delivery }: { delivery: Delivery }) {
  const t = useTranslations("order");
  const cancellation = useCancel(delivery.webhook_id, delivery.id);
  return (
    <div className="stack">
      <Button
        icon={SkipForward}
        busy={cancellation.isPending || cancellation.isSuccess}
        onClick={() => cancellation.mutate()}
      >
        {t("skip")}
      </Button>
      <MutationStatus mutation={cancellation} />
    </div>
  );
}
