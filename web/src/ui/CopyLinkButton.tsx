import { Link2 } from "lucide-react";
import { useTranslations } from "use-intl";
import { toQueryString, type Route } from "../route";
import { getTrackerUrl } from "../session/location";
import { CopyButton } from "./CopyButton";

export function CopyLinkButton({ to }: { to: Route }) {
  const t = useTranslations("common");
  return <CopyButton icon={Link2} text={getTrackerUrl(toQueryString(to))} label={t("copyLink")} />;
}
