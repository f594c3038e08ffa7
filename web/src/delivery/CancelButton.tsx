import { Ban } from "lucide-react";
import { useTranslations } from "use-intl";
import { useCancel } from "../api/deliveries";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";

/** Cancels a delivery without confirmation, because a redelivery can undo it. Must be a child of a `.row`. */
export function CancelButton({ webhookId, deliveryId }: { webhookId: string; deliveryId: string }) {
  const t = useTranslations("delivery");
  const cancellation = useCancel(webhookId, deliveryId);
  return (
    <>
      <Button icon={Ban} busy={cancellation.isPending} onClick={() => cancellation.mutate()}>
        {t("cancel")}
      </Button>
      <div className="stack full-row">
        <MutationStatus mutation={cancellation} />
      </div>
    </>
  );
}
