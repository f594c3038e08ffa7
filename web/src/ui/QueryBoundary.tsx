import { LoaderCircle } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import { Button } from "./Button";
import { ErrorNotice } from "./ErrorNotice";
import { useIsSlow } from "./useIsSlow";

interface Props<Data> {
  query: { data: Data | undefined; error: Error | null; isFetching: boolean; refetch: () => Promise<unknown> };
  children: (data: Data) => ReactNode;
}

/** Renders the loading, error and data states of `query`. After a failed refetch, cached data stays below the error. */
export function QueryBoundary<Data>({ query, children }: Props<Data>) {
  const t = useTranslations("common");
  const retryButton = (
    <Button busy={query.isFetching} onClick={() => void query.refetch()}>
      {t("retry")}
    </Button>
  );
  return (
    <>
      <ErrorNotice error={query.error} action={retryButton} />
      {query.data === undefined ? !query.error && <Loading /> : children(query.data)}
    </>
  );
}

export function Loading() {
  const t = useTranslations("common");
  const isSlow = useIsSlow(true);
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" />
      {t(isSlow ? "stillLoading" : "loading")}
    </p>
  );
}
