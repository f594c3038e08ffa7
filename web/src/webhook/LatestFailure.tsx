import { useTranslations } from "use-intl";
import { useLatestFailure } from "../api/deliveries";
import type { Webhook } from "../api/types";
import { DeliveryLink } from "../delivery/DeliveryLink";
import { Diagnosis } from "../delivery/Diagnosis";
import { QueryBoundary } from "../ui/QueryBoundary";

export function LatestFailure({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("webhook");
  return (
    <QueryBoundary query={useLatestFailure(webhook)}>
      {(failure) =>
        failure && (
          <Diagnosis attempt={failure.attempt}>
            <DeliveryLink id={failure.deliveryId}>{t("seeFailure")}</DeliveryLink>
          </Diagnosis>
        )
      }
    </QueryBoundary>
  );
}
