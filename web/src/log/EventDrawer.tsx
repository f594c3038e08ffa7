import { Eraser } from "lucide-react";
import { useState } from "react";
import { useTranslations } from "use-intl";
import { useLoggedEvent } from "../api/events";
import type { LoggedEvent, Webhook } from "../api/types";
import { useWebhooks } from "../api/webhooks";
import { CancelButton } from "../delivery/CancelButton";
import { DeliveryLink } from "../delivery/DeliveryLink";
import { ProjectProperty } from "../delivery/Project";
import { TopicProperty } from "../delivery/TopicProperty";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";
import { ReplayDialog } from "../recovery/ReplayDialog";
import { useUser } from "../session/token";
import { Button } from "../ui/Button";
import { JsonCode } from "../ui/Code";
import { CopyLinkButton } from "../ui/CopyLinkButton";
import { Link } from "../ui/Link";
import { QueryBoundary } from "../ui/QueryBoundary";
import { Modal } from "../ui/Modal";
import { Notice } from "../ui/Notice";
import { useCanChange } from "../webhook/access";
import { getWebhookName } from "../webhook/name";
import { EraseDialog } from "./EraseDialog";
import { getWebhookOutcomes, type WebhookOutcome } from "./outcome";
import { OutcomeBadge, useSkipReason } from "./OutcomeBadge";

export function EventDrawer({ id, onClose }: { id: string; onClose: () => void }) {
  const t = useTranslations("log");
  const query = useLoggedEvent(id);
  const [isErasing, setErasing] = useState(false);
  const [replayTarget, setReplayTarget] = useState<Webhook>();
  return (
    <>
      <Modal shape="drawer" title={t("title")} onClose={onClose}>
        <QueryBoundary query={query}>
          {(event) => <Details event={event} onErase={() => setErasing(true)} onSendMissing={setReplayTarget} />}
        </QueryBoundary>
      </Modal>
      {isErasing && query.data && <EraseDialog event={query.data} onClose={() => setErasing(false)} />}
      {replayTarget && (
        <ReplayDialog
          webhook={replayTarget}
          onlyMissing
          since={query.data?.queued_at}
          onClose={() => setReplayTarget(undefined)}
        />
      )}
    </>
  );
}

interface Props {
  event: LoggedEvent;
  onSendMissing: (webhook: Webhook) => void;
}

function Details({ event, onErase, onSendMissing }: Props & { onErase: () => void }) {
  const t = useTranslations();
  const timeFormatter = useTimeFormatter();
  const getLabel = useEventLabel();
  const { canWrite } = useUser();
  const webhooks = useWebhooks().data ?? [];
  return (
    <>
      <div className="row">
        <strong className="grow event-name">{getLabel(event.event)}</strong>
        <CopyLinkButton to={{ view: "search", entry: event.id }} />
      </div>
      {event.erased_at && (
        <Notice tone="info" role="status">
          {t("delivery.erased", { at: timeFormatter.formatToSecond(event.erased_at) })}
        </Notice>
      )}
      <section className="stack">
        <h3>{t("log.outcomes")}</h3>
        {webhooks.length === 0 && <p className="muted">{t("log.noWebhookLeft")}</p>}
        <ul className="stack webhook-outcomes">
          {getWebhookOutcomes(event, webhooks).map((outcome) => (
            <OutcomeItem key={outcome.webhook.id} event={event} outcome={outcome} onSendMissing={onSendMissing} />
          ))}
        </ul>
      </section>
      <section className="stack">
        <h3>{t("delivery.payload")}</h3>
        <JsonCode label={t("delivery.payload")} json={event.payload} />
      </section>
      <PropertyList event={event} />
      {canWrite && !event.erased_at && (
        <div className="row">
          <Button icon={Eraser} onClick={onErase}>
            {t("erase.open")}
          </Button>
        </div>
      )}
    </>
  );
}

function OutcomeItem({ event, outcome, onSendMissing }: Props & { outcome: WebhookOutcome }) {
  const t = useTranslations();
  const reason = useSkipReason()(outcome);
  const { webhook, kind, deliveryId } = outcome;
  const canChange = useCanChange(webhook) && !event.erased_at;
  return (
    <li className="row">
      <div className="grow stack tight">
        <p className="webhook-outcome">
          <OutcomeBadge kind={kind} /> <Link to={{ webhook: webhook.id }}>{getWebhookName(webhook)}</Link>
        </p>
        {reason && <p className="muted">{reason}</p>}
      </div>
      {deliveryId && kind !== "queued" && (
        <DeliveryLink className="button" id={deliveryId} webhookId={webhook.id}>
          {t("log.openDelivery")}
        </DeliveryLink>
      )}
      {canChange && deliveryId && kind === "queued" && <CancelButton webhookId={webhook.id} deliveryId={deliveryId} />}
      {canChange && !deliveryId && <Button onClick={() => onSendMissing(webhook)}>{t("webhook.missing")}</Button>}
    </li>
  );
}

function PropertyList({ event }: { event: LoggedEvent }) {
  const t = useTranslations("delivery");
  const timeFormatter = useTimeFormatter();
  return (
    <dl className="property-list">
      <TopicProperty payload={event.payload} />
      <ProjectProperty id={event.project_id} />
      <dt>{t("event")}</dt>
      <dd>
        <code>{event.event}</code>
      </dd>
      <dt>{t("queuedAt")}</dt>
      <dd>{timeFormatter.formatToSecond(event.queued_at)}</dd>
      {event.sequence !== null && (
        <>
          <dt>{t("sequence")}</dt>
          <dd>{String(event.sequence)}</dd>
        </>
      )}
      <dt>{t("eventId")}</dt>
      <dd>
        <code>{event.event_id}</code>
      </dd>
    </dl>
  );
}
