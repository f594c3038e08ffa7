// The hook and components that send a test delivery and show its result.

import { Send } from "lucide-react";
import { useState } from "react";
import { useTranslations } from "use-intl";
import { useDelivery, useSendTest } from "../api/deliveries";
import { useEventTypes } from "../api/service";
import { PING } from "../api/types";
import { DeliveryLink } from "../delivery/DeliveryLink";
import { useExplanation } from "../delivery/explanation";
import { useTimeFormatter } from "../i18n/time";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { ErrorNotice } from "../ui/ErrorNotice";
import { EventOptions } from "../ui/EventOptions";
import { Notice } from "../ui/Notice";

export type Test = ReturnType<typeof useTest>;

export function useTest(webhookId: string) {
  const [event, setEvent] = useState(PING);
  const sendMutation = useSendTest(webhookId);
  const { data: delivery, error } = useDelivery(webhookId, sendMutation.data?.id);
  const status = delivery?.status;
  return {
    event,
    setEvent,
    sendTest: () => sendMutation.mutate(event === PING ? undefined : event),
    isRunning: sendMutation.isPending || (status === "pending" && delivery?.waiting_for !== "pull"),
    hasPassed: status === "succeeded",
    delivery,
    sendMutation,
    error,
  };
}

export function TestEventPicker({ test }: { test: Test }) {
  const t = useTranslations("test");
  const names = useEventTypes().data?.map(({ name }) => name) ?? [];
  return (
    <select
      className="event-select"
      aria-label={t("event")}
      value={test.event}
      onChange={({ target }) => test.setEvent(target.value)}
    >
      <option value={PING}>{t("ping")}</option>
      <EventOptions names={names} />
    </select>
  );
}

export function TestButton({ test, isNext }: { test: Test; isNext?: boolean }) {
  const t = useTranslations("test");
  return (
    <Button variant={isNext ? "primary" : undefined} icon={Send} busy={test.isRunning} onClick={test.sendTest}>
      {t("send")}
    </Button>
  );
}

export function TestResult({ test }: { test: Test }) {
  const t = useTranslations("test");
  const timeFormatter = useTimeFormatter();
  const explainAttempt = useExplanation();
  const attempt = test.delivery?.attempts.at(-1);
  const details = test.delivery && <DeliveryLink id={test.delivery.id}>{t("details")}</DeliveryLink>;
  return (
    <div role="status" className="stack live">
      <MutationStatus mutation={test.sendMutation} />
      <ErrorNotice error={test.error} />
      {test.isRunning && !test.sendMutation.isPending && <Notice tone="info">{t("running")}</Notice>}
      {test.delivery?.waiting_for === "pull" && <Notice tone="info">{t("waitingForPull")}</Notice>}
      {test.hasPassed && !attempt && (
        <Notice tone="good" action={details}>
          {t("pulled")}
        </Notice>
      )}
      {attempt && !attempt.error && (
        <Notice tone="good" action={details}>
          {t("passed", {
            status: String(attempt.status_code),
            duration: timeFormatter.formatDuration(attempt.duration_ms),
          })}
        </Notice>
      )}
      {attempt?.error && (
        <Notice tone="bad" action={details}>
          <strong>{t("failed", { what: explainAttempt(attempt).what })}</strong>
          <p>{explainAttempt(attempt).advice}</p>
        </Notice>
      )}
    </div>
  );
}
