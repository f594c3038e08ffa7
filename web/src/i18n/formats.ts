import { useTranslations } from "use-intl";
import type { Format } from "../api/types";
import { getFormatName } from "../form/chat";
import { hasTemplate } from "../form/options";

export function useFormatLabel() {
  const t = useTranslations("template");
  return (format: Format) => (hasTemplate(format) ? t(`formats.${format}`) : getFormatName(format));
}
