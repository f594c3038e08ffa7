import { useEffect } from "react";
import { useTranslations } from "use-intl";
import { isDelivery, isEvent } from "../api/searchResults";
import { useHistory } from "../api/history";
import { useService } from "../api/service";
import type { Webhook } from "../api/types";
import { DeliveryDrawer } from "../delivery/DeliveryDrawer";
import { EventDrawer } from "../log/EventDrawer";
import { EventTable } from "../log/EventTable";
import { navigate, redirect, useRoute } from "../route";
import { Link } from "../ui/Link";
import { QueryBoundary } from "../ui/QueryBoundary";
import { PageHeading } from "../ui/PageHeading";
import { Results } from "./Results";
import { EVENT_LOG_SEARCH, toRoute, parseSearch } from "./search";
import { SearchForm } from "./SearchForm";

/** Searches the event log or the deliveries of all webhooks. `webhook` owns the delivery that is open, if any. */
export function SearchPage({ webhook }: { webhook?: Webhook }) {
  const t = useTranslations();
  return (
    <>
      <PageHeading title={t("search.title")} back={{ to: {}, label: t("webhook.back") }} />
      <QueryBoundary query={useService()}>
        {(service) => <SearchPanel logDays={service.event_log_days} webhook={webhook} />}
      </QueryBoundary>
    </>
  );
}

function SearchPanel({ logDays, webhook }: { logDays: number; webhook?: Webhook }) {
  const t = useTranslations("search");
  const route = useRoute();
  const unscopedDeliveryId = route.webhook ? undefined : route.delivery;
  const deliverySearch = parseSearch({ ...route, q: route.q ?? unscopedDeliveryId });
  const eventSearch = { ...deliverySearch, ...EVENT_LOG_SEARCH };
  // Events have no status, so a `status` filter selects the delivery search.
  const inEventLog = logDays > 0 && route.view === "search" && !deliverySearch.status && !unscopedDeliveryId;
  const search = inEventLog ? eventSearch : deliverySearch;
  const closeEvent = () => navigate(toRoute(search));
  const closeDelivery = () => navigate({ ...toRoute(search), entry: route.entry });

  return (
    <>
      <section className="card stack">
        <div className="spread">
          <h2>{inEventLog ? t("events", { days: logDays }) : t("everywhere")}</h2>
          {logDays > 0 && (
            <Link to={toRoute(inEventLog ? deliverySearch : eventSearch)}>
              {t(inEventLog ? "toDeliveries" : "toEvents")}
            </Link>
          )}
        </div>
        <SearchForm search={search} />
        <Results
          search={search}
          renderTable={inEventLog ? (items) => <EventTable events={items.filter(isEvent)} /> : undefined}
        />
      </section>
      {unscopedDeliveryId && <DeliveryRedirect deliveryId={unscopedDeliveryId} />}
      {route.entry && !route.delivery && <EventDrawer key={route.entry} id={route.entry} onClose={closeEvent} />}
      {route.delivery && webhook && (
        <DeliveryDrawer webhook={webhook} deliveryId={route.delivery} onClose={closeDelivery} />
      )}
    </>
  );
}

/** Looks up the webhook of `deliveryId` and redirects to it. A receiver's log has only the delivery id. */
function DeliveryRedirect({ deliveryId }: { deliveryId: string }) {
  const deliveries = useHistory({ q: deliveryId }).query.data?.items.filter(isDelivery);
  const webhook = deliveries?.find(({ id }) => id === deliveryId.toLowerCase())?.webhook_id;
  useEffect(() => {
    if (webhook) redirect({ webhook, delivery: deliveryId });
  }, [webhook, deliveryId]);
  return null;
}
