import { useTranslations } from "use-intl";
import { useService } from "../api/service";

/** Shows the service's `source_addresses`. Renders nothing if the operator has configured none. */
export function SourceAddresses() {
  const t = useTranslations("webhook");
  const addresses = useService().data?.source_addresses ?? [];
  if (addresses.length === 0) return null;
  return (
    <p className="muted notes">
      {t("sourceAddresses")} <code>{addresses.join(", ")}</code>
    </p>
  );
}
