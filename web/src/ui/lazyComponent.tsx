import { useQuery } from "@tanstack/react-query";
import { createElement, type ComponentType } from "react";
import { useTranslations } from "use-intl";
import { Button } from "./Button";
import { Loading } from "./QueryBoundary";
import { Notice } from "./Notice";

/**
 * Returns a component that calls `loadComponent` on first render, which keeps its code out of the initial bundle.
 * Unlike `React.lazy`, it waits while offline, and a load failure does not unmount the rest of the page.
 */
export function createLazyComponent<Props extends object>(
  name: string,
  loadComponent: () => Promise<ComponentType<Props>>,
) {
  return function LazyComponent(props: Props) {
    const code = useQuery({ queryKey: ["code", name], queryFn: loadComponent, staleTime: Infinity, gcTime: Infinity });
    if (code.data) return createElement(code.data, props);
    return code.isError ? <LoadFailureNotice /> : <Loading />;
  };
}

/** Offers a reload rather than a retry: a deploy may have replaced the chunk, and browsers cache failed imports. */
function LoadFailureNotice() {
  const t = useTranslations("common");
  return (
    <Notice tone="bad" role="alert" action={<Button onClick={() => location.reload()}>{t("reload")}</Button>}>
      {t("unloaded")}
    </Notice>
  );
}
