import { SearchX } from "lucide-react";
import { useState } from "react";
import { useTranslations } from "use-intl";
import type { Webhook } from "./api/types";
import { useWebhooks } from "./api/webhooks";
import { ListPage } from "./list/ListPage";
import { useRoute, useUnsavedWork } from "./route";
import { SecretDialog } from "./secret/SecretDialog";
import { SessionGate } from "./session/SessionGate";
import { useUser } from "./session/token";
import { EmptyState } from "./ui/EmptyState";
import { LeaveDialog } from "./ui/LeaveDialog";
import { Link } from "./ui/Link";
import { QueryBoundary } from "./ui/QueryBoundary";
import { OfflineNotice } from "./ui/OfflineNotice";
import { createLazyComponent } from "./ui/lazyComponent";
import { isUnreadable } from "./webhook/access";
import { WebhookPage } from "./webhook/WebhookPage";

const AuditPage = createLazyComponent("audit", async () => (await import("./audit/AuditPage")).AuditPage);
const FormPage = createLazyComponent("form", async () => (await import("./form/FormPage")).FormPage);
const SearchPage = createLazyComponent("search", async () => (await import("./history/SearchPage")).SearchPage);

type OnSecret = (webhook: Webhook) => void;

export function App() {
  // This state is outside the routed components, so that Back cannot discard a secret that is shown only once.
  const [revealedWebhook, setRevealedWebhook] = useState<Webhook>();
  return (
    <main>
      <OfflineNotice />
      <SessionGate>
        <Project onSecret={setRevealedWebhook} />
      </SessionGate>
      {revealedWebhook && <SecretDialog webhook={revealedWebhook} onClose={() => setRevealedWebhook(undefined)} />}
      <LeaveDialog />
    </main>
  );
}

function Project({ onSecret }: { onSecret: OnSecret }) {
  return (
    <QueryBoundary query={useWebhooks()}>
      {(webhooks) => <Screen webhooks={webhooks} onSecret={onSecret} />}
    </QueryBoundary>
  );
}

function Screen({ webhooks, onSecret }: { webhooks: Webhook[]; onSecret: OnSecret }) {
  const route = useRoute();
  const { canWrite } = useUser();
  const webhookId = route.webhook?.toLowerCase();
  const webhook = webhooks.find(({ id }) => id === webhookId);
  // Keep a form with unsaved work mounted, even if its webhook is deleted or the user loses write access.
  const hasUnsavedWork = useUnsavedWork() !== undefined;
  const canEdit = canWrite && webhook !== undefined && !isUnreadable(webhook);

  if (route.view === "new" && (canWrite || hasUnsavedWork)) return <FormPage onSecret={onSecret} />;
  if (route.view === "edit" && webhookId && (canEdit || hasUnsavedWork)) {
    return <FormPage key={webhookId} webhookId={webhookId} onSecret={onSecret} />;
  }
  if (route.view === "audit") return <AuditPage key={webhookId} webhooks={webhooks} webhookId={webhookId} />;
  if (route.view === "search" || route.view === "deliveries" || (route.delivery && !webhookId)) {
    return <SearchPage webhook={webhook} />;
  }
  if (!webhookId) return <ListPage webhooks={webhooks} />;
  if (!webhook) return <NoSuchWebhook id={webhookId} />;
  return <WebhookPage key={webhook.id} webhook={webhook} onSecret={onSecret} />;
}

function NoSuchWebhook({ id }: { id: string }) {
  const t = useTranslations("webhook");
  return (
    <EmptyState icon={SearchX} heading="h1" title={t("gone")}>
      <p>{t("goneHelp")}</p>
      <div className="row">
        <Link className="button" to={{}}>
          {t("back")}
        </Link>
        <Link className="button" to={{ webhook: id, view: "audit" }}>
          {t("audit")}
        </Link>
      </div>
    </EmptyState>
  );
}
