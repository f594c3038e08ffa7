import { ScrollText } from "lucide-react";
import { useTranslations } from "use-intl";
import { useAudit } from "../api/audit";
import { useService } from "../api/service";
import type { Webhook } from "../api/types";
import { Button } from "../ui/Button";
import { EmptyState } from "../ui/EmptyState";
import { QueryBoundary } from "../ui/QueryBoundary";
import { PageHeading } from "../ui/PageHeading";
import { getWebhookName } from "../webhook/name";
import { AuditEntryItem } from "./AuditEntryItem";

interface Props {
  webhooks: Webhook[];
  /** Filters the audit trail to one webhook, which may have been deleted. */
  webhookId?: string;
}

export function AuditPage({ webhooks, webhookId }: Props) {
  const t = useTranslations();
  const audit = useAudit(webhookId);
  const days = useService().data?.retention_days;
  const findWebhook = (id?: string) => webhooks.find((webhook) => webhook.id === id);
  const webhook = findWebhook(webhookId);
  const back = { to: { webhook: webhook?.id }, label: webhook ? getWebhookName(webhook) : t("webhook.back") };
  return (
    <>
      <PageHeading title={t("webhook.audit")} back={back}>
        {days && <p className="muted">{t("audit.intro", { days })}</p>}
      </PageHeading>
      <section className="card stack">
        <QueryBoundary query={audit}>
          {({ pages }) => {
            const entries = pages.flatMap((page) => page.items);
            if (entries.length === 0 && !audit.hasNextPage) {
              return <EmptyState icon={ScrollText} heading="h2" title={t("audit.empty")} />;
            }
            return (
              <ol className="audit">
                {entries.map((entry) => (
                  <AuditEntryItem key={entry.id} entry={entry} webhook={findWebhook(entry.webhook_id)} />
                ))}
              </ol>
            );
          }}
        </QueryBoundary>
        {audit.hasNextPage && (
          <Button busy={audit.isFetchingNextPage} onClick={() => void audit.fetchNextPage()}>
            {t("audit.older")}
          </Button>
        )}
      </section>
    </>
  );
}
