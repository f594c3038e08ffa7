import { useTranslations } from "use-intl";
import { useDelivery, useExactPayload } from "../api/deliveries";
import { useHasEventLog } from "../api/service";
import type { Delivery, Webhook } from "../api/types";
import { isChat } from "../form/chat";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";
import { JsonCode } from "../ui/Code";
import { CopyButton } from "../ui/CopyButton";
import { CopyLinkButton } from "../ui/CopyLinkButton";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Link } from "../ui/Link";
import { QueryBoundary } from "../ui/QueryBoundary";
import { Modal } from "../ui/Modal";
import { Notice } from "../ui/Notice";
import { useCanChange } from "../webhook/access";
import { getWebhookName } from "../webhook/name";
import { CancelButton } from "./CancelButton";
import { DeliveryLink } from "./DeliveryLink";
import { Diagnosis } from "./Diagnosis";
import { ProjectProperty } from "./Project";
import { RedeliverButton } from "./RedeliverButton";
import { getDisplayStatus } from "./status";
import { StatusBadge } from "./StatusBadge";
import { Timeline } from "./Timeline";
import { TopicProperty } from "./TopicProperty";

interface Props {
  webhook: Webhook;
  deliveryId: string;
  onClose: () => void;
}

export function DeliveryDrawer({ webhook, deliveryId, onClose }: Props) {
  const t = useTranslations("delivery");
  const query = useDelivery(webhook.id, deliveryId);
  return (
    <Modal shape="drawer" title={t("title")} onClose={onClose}>
      <QueryBoundary query={query}>
        {(delivery) => <Details key={delivery.id} webhook={webhook} delivery={delivery} />}
      </QueryBoundary>
    </Modal>
  );
}

function Details({ webhook, delivery }: { webhook: Webhook; delivery: Delivery }) {
  const t = useTranslations("delivery");
  const getLabel = useEventLabel();
  const timeFormatter = useTimeFormatter();
  const canChange = useCanChange(webhook) && !delivery.erased_at;
  // A delivery that has been redelivered is already excluded from recovery.
  const isRecoverable = delivery.status !== "succeeded" && !delivery.cancelled_at && !delivery.redelivered_as;
  const canCancel = delivery.status === "pending" || (isRecoverable && !delivery.is_test);
  const attempt = delivery.attempts.at(-1);
  return (
    <>
      <div className="row">
        <div className="row grow delivery-title" role="status">
          <strong className="event-name">{getLabel(delivery.event)}</strong>
          <StatusBadge status={getDisplayStatus(delivery)} />
          {delivery.is_test && <span className="badge neutral">{t("test")}</span>}
        </div>
        <CopyLinkButton to={{ webhook: webhook.id, delivery: delivery.id }} />
        {canChange && <RedeliverButton webhook={webhook} delivery={delivery} />}
      </div>
      {delivery.erased_at && (
        <Notice tone="info">{t("erased", { at: timeFormatter.formatToSecond(delivery.erased_at) })}</Notice>
      )}
      {delivery.redelivery_of && <RedeliveryLink kind="redeliveryOf" id={delivery.redelivery_of} />}
      {delivery.redelivered_as && <RedeliveryLink kind="redeliveredAs" id={delivery.redelivered_as} />}
      {attempt?.error && (
        <div className={`tinted ${delivery.status === "failed" ? "bad" : "warn"}`}>
          <Diagnosis attempt={attempt} />
        </div>
      )}
      <section className="stack">
        <h3>{t("attempts")}</h3>
        <Timeline delivery={delivery} />
        {canChange && canCancel && (
          <div className="row">
            <CancelButton webhookId={webhook.id} deliveryId={delivery.id} />
          </div>
        )}
      </section>
      {!delivery.erased_at && <Payload webhook={webhook} delivery={delivery} />}
      <PropertyList webhook={webhook} delivery={delivery} />
    </>
  );
}

function Payload({ webhook, delivery }: { webhook: Webhook; delivery: Delivery }) {
  const t = useTranslations("delivery");
  const exactPayload = useExactPayload(delivery);
  return (
    <section className="stack">
      <div className="spread">
        <h3>{t("payload")}</h3>
        <CopyButton text={exactPayload.data} label={t("copyPayload")} />
      </div>
      <ErrorNotice error={exactPayload.error} />
      <JsonCode label={t("payload")} json={delivery.payload} />
      {webhook.format !== "json" && (
        <p className="muted">{t(isChat(webhook.format) ? "chatPayload" : "templatePayload")}</p>
      )}
    </section>
  );
}

function PropertyList({ webhook, delivery }: { webhook: Webhook; delivery: Delivery }) {
  const t = useTranslations("delivery");
  const timeFormatter = useTimeFormatter();
  const hasEventLog = useHasEventLog();
  return (
    <dl className="property-list">
      <TopicProperty payload={delivery.payload} />
      <ProjectProperty id={delivery.project_id} />
      <dt>{t("webhook")}</dt>
      <dd>
        <Link to={{ webhook: webhook.id }}>{getWebhookName(webhook)}</Link>
      </dd>
      <dt>{t("event")}</dt>
      <dd>
        <code>{delivery.event}</code>
      </dd>
      <dt>{t("created")}</dt>
      <dd>{timeFormatter.formatToSecond(delivery.created_at)}</dd>
      <dt>{t("id")}</dt>
      <dd>
        <code>{delivery.id}</code>
      </dd>
      <dt>{t("eventId")}</dt>
      <dd>
        <code>{delivery.event_id}</code>{" "}
        {hasEventLog && !delivery.is_test && <Link to={{ view: "search", q: delivery.event_id }}>{t("seeEvent")}</Link>}
      </dd>
    </dl>
  );
}

function RedeliveryLink({ kind, id }: { kind: "redeliveryOf" | "redeliveredAs"; id: string }) {
  const t = useTranslations("delivery");
  return (
    <Notice tone="info">
      <p>{t.rich(kind, { link: (text) => <DeliveryLink id={id}>{text}</DeliveryLink> })}</p>
    </Notice>
  );
}
