import { onlineManager } from "@tanstack/react-query";
import { useSyncExternalStore } from "react";
import { useTranslations } from "use-intl";
import { Notice } from "./Notice";

const subscribe = (listener: () => void) => onlineManager.subscribe(listener);

export function OfflineNotice() {
  const t = useTranslations("common");
  const isOnline = useSyncExternalStore(subscribe, () => onlineManager.isOnline());
  return (
    !isOnline && (
      <Notice tone="warn" role="status">
        {t("offline")}
      </Notice>
    )
  );
}
