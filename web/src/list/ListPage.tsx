import { Plus, ScrollText, Search, Webhook as WebhookIcon } from "lucide-react";
import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { isTenantPage } from "../session/location";
import { useUser } from "../session/token";
import { EmptyState } from "../ui/EmptyState";
import { Link } from "../ui/Link";
import { PageHeading } from "../ui/PageHeading";
import { SourceAddresses } from "../webhook/SourceAddresses";
import { WebhookCard } from "./WebhookCard";

export function ListPage({ webhooks }: { webhooks: Webhook[] }) {
  const t = useTranslations();
  const { canWrite } = useUser();
  const intro = isTenantPage ? "list.tenantIntro" : "list.intro";
  const actions = (
    <div className="row">
      <Link className="button" to={{ view: "search" }}>
        <Search />
        {t("search.title")}
      </Link>
      <AddLink />
    </div>
  );
  return (
    <>
      <PageHeading title={t(isTenantPage ? "list.tenantTitle" : "list.title")} actions={webhooks.length > 0 && actions}>
        <p className="muted">{t(canWrite ? intro : "list.readOnly")}</p>
      </PageHeading>
      {webhooks.length > 0 ? (
        <ul className="stack">
          {webhooks.map((webhook) => (
            <WebhookCard key={webhook.id} webhook={webhook} />
          ))}
        </ul>
      ) : (
        <Introduction />
      )}
      <footer className="spread">
        <Link className="back" to={{ view: "audit" }}>
          <ScrollText />
          {t("webhook.audit")}
        </Link>
        <SourceAddresses />
      </footer>
    </>
  );
}

function Introduction() {
  const t = useTranslations("list");
  return (
    <div className="card">
      <EmptyState icon={WebhookIcon} heading="h2" title={t("empty")}>
        <ol className="intro-steps">
          {(["address", "events", "history"] as const).map((step) => (
            <li key={step}>
              <strong>{t(`introSteps.${step}.title`)}</strong>
              {t(`introSteps.${step}.text`)}
            </li>
          ))}
        </ol>
        <AddLink />
      </EmptyState>
    </div>
  );
}

function AddLink() {
  const t = useTranslations("list");
  if (!useUser().canWrite) return null;
  return (
    <Link className="button primary" to={{ view: "new" }}>
      <Plus />
      {t("add")}
    </Link>
  );
}
