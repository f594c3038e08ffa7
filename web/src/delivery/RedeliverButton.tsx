import { RotateCw } from "lucide-react";
import { useState } from "react";
import { useTranslations } from "use-intl";
import { useRedeliver } from "../api/deliveries";
import type { Delivery, Webhook } from "../api/types";
import { navigate, useRoute } from "../route";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { Notice } from "../ui/Notice";

/** The redeliver button, followed by its confirmation prompt and status. Must be a child of a `.row`. */
export function RedeliverButton({ webhook, delivery }: { webhook: Webhook; delivery: Delivery }) {
  const t = useTranslations("delivery");
  const route = useRoute();
  const redelivery = useRedeliver(delivery);
  const [isConfirming, setConfirming] = useState(false);
  const isPending = delivery.status === "pending";
  const startRedelivery = () =>
    redelivery.mutate(undefined, { onSuccess: ({ id }) => navigate({ ...route, delivery: id }) });
  const confirmButton = (
    <Button busy={redelivery.isPending} onClick={startRedelivery}>
      {t("redeliverAnyway")}
    </Button>
  );
  return (
    <>
      <Button
        icon={RotateCw}
        busy={redelivery.isPending}
        disabled={!webhook.is_active}
        onClick={isPending ? () => setConfirming(true) : startRedelivery}
      >
        {t("redeliver")}
      </Button>
      <div className="stack full-row">
        {!webhook.is_active && <p className="muted">{t("switchOnFirst")}</p>}
        {isConfirming && isPending && (
          <Notice tone="warn" role="alert" action={confirmButton}>
            {t("stillPending")}
          </Notice>
        )}
        <MutationStatus mutation={redelivery} />
      </div>
    </>
  );
}
