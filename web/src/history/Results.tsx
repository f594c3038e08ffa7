import { Inbox, LoaderCircle, RefreshCw, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import type { Search } from "../api/deliveries";
import { isDelivery, getTimestamp, type SearchResults, type SearchItem } from "../api/searchResults";
import { PAGE_SIZE, useHistory, type History } from "../api/history";
import { useHasEventLog } from "../api/service";
import { useTimeFormatter } from "../i18n/time";
import { useUser } from "../session/token";
import { Button } from "../ui/Button";
import { CopyLinkButton } from "../ui/CopyLinkButton";
import { EmptyState } from "../ui/EmptyState";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Link } from "../ui/Link";
import { QueryBoundary } from "../ui/QueryBoundary";
import { Notice } from "../ui/Notice";
import { DeliveryTable } from "./DeliveryTable";
import { EVENT_LOG_SEARCH, isFiltered, toRoute } from "./search";
import { DurationChart } from "./DurationChart";

interface Props {
  search: Search;
  /** Renders the results. Defaults to `DeliveryTable`. */
  renderTable?: (items: SearchItem[]) => ReactNode;
}

export function Results(props: Props) {
  return <ResultList key={JSON.stringify(props.search)} {...props} />;
}

function ResultList({ search, renderTable }: Props) {
  const t = useTranslations("history");
  const history = useHistory(search);
  const isUnfilteredHistory = search.webhookId !== undefined && !isFiltered(search);
  const toPending = toRoute({ ...search, status: "pending" });
  return (
    <QueryBoundary query={history.query}>
      {(results) => (
        <>
          {search.status === "failed" && (
            <Notice tone="info">
              <p>{t.rich("failedOnly", { link: (text) => <Link to={toPending}>{text}</Link> })}</p>
            </Notice>
          )}
          {results.isStale && (
            <Notice tone="info" action={<Button onClick={history.restartSearch}>{t("startOver")}</Button>}>
              {t("stale")}
            </Notice>
          )}
          {isUnfilteredHistory && <DurationChart recent={results.items.filter(isDelivery).slice(0, PAGE_SIZE)} />}
          <Progress search={search} history={history} results={results} />
          {results.items.length > 0 &&
            (renderTable?.(results.items) ?? (
              <DeliveryTable deliveries={results.items.filter(isDelivery)} showsWebhookNames={!search.webhookId} />
            ))}
          {results.items.length === 0 && results.cursor === null && <EmptyResults search={search} />}
          <ErrorNotice error={history.olderError} />
          {results.cursor !== null && (
            <Button busy={history.isSearching} onClick={history.loadMore}>
              {t(isFiltered(search) ? "searchOn" : "older")}
            </Button>
          )}
        </>
      )}
    </QueryBoundary>
  );
}

/** Shows the result count and the oldest time that the search has reached. */
function Progress({ search, history, results }: { search: Search; history: History; results: SearchResults }) {
  const t = useTranslations("history");
  const timeFormatter = useTimeFormatter();
  const { items, cursor, searchedTo } = results;
  const reached = searchedTo ?? items.map(getTimestamp).at(-1);
  return (
    <div className="spread">
      <p role="status" className="muted search-progress">
        {history.isSearching && <LoaderCircle className="spin" />}
        {t(isFiltered(search) ? "found" : "shown", { count: items.length })}{" "}
        {cursor === null
          ? items.length > 0 && t("reachedEnd")
          : reached && t("reached", { time: timeFormatter.formatToSecond(reached) })}
      </p>
      <div className="row">
        {history.isSearching && <Button onClick={history.stopSearch}>{t("stop")}</Button>}
        {isFiltered(search) && <CopyLinkButton to={toRoute(search)} />}
        <Button
          variant="quiet"
          icon={RefreshCw}
          aria-label={t("refresh")}
          title={t("refresh")}
          onClick={() => void history.query.refetch()}
        />
      </div>
    </div>
  );
}

function EmptyResults({ search }: { search: Search }) {
  const t = useTranslations("history");
  const { canWrite } = useUser();
  const hasEventLog = useHasEventLog();
  const clearLink = (
    <Link to={toRoute({ webhookId: search.webhookId, inEventLog: search.inEventLog })}>{t("clear")}</Link>
  );
  if (search.inEventLog) {
    return (
      <EmptyState icon={SearchX} heading="h3" title={t(isFiltered(search) ? "noEventMatches" : "noEvents")}>
        <p>{t("noEventHelp")}</p>
        <Link to={toRoute({ ...search, inEventLog: undefined })}>{t("tryDeliveries")}</Link>
        {isFiltered(search) && clearLink}
      </EmptyState>
    );
  }
  if (!isFiltered(search)) {
    return (
      <EmptyState icon={Inbox} heading="h3" title={t("empty")}>
        <p>
          {t("emptyHelp")} {canWrite && t("emptyAdvice")}
        </p>
      </EmptyState>
    );
  }
  return (
    <EmptyState icon={SearchX} heading="h3" title={t("noMatch")}>
      {search.q && <p>{t("noMatchHelp")}</p>}
      {search.q && hasEventLog && <Link to={toRoute({ ...search, ...EVENT_LOG_SEARCH })}>{t("tryEvents")}</Link>}
      {clearLink}
    </EmptyState>
  );
}
