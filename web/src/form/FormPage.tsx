import { useEffect, useRef, type SubmitEvent } from "react";
import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { useVersion, type Version } from "../api/webhooks";
import { useUser } from "../session/token";
import { Button } from "../ui/Button";
import { Link } from "../ui/Link";
import { QueryBoundary } from "../ui/QueryBoundary";
import { PageHeading } from "../ui/PageHeading";
import { getWebhookName } from "../webhook/name";
import { AdvancedFields } from "./AdvancedFields";
import { DestinationFields } from "./DestinationFields";
import { EventFields } from "./EventFields";
import { SaveStatus } from "./SaveStatus";
import { useForm } from "./useForm";

interface Props {
  onSecret: (webhook: Webhook) => void;
}

/** Edits the webhook `webhookId`, or creates one if that is undefined. */
export function FormPage({ webhookId, onSecret }: Props & { webhookId?: string }) {
  return webhookId ? <EditForm webhookId={webhookId} onSecret={onSecret} /> : <WebhookForm onSecret={onSecret} />;
}

function EditForm({ webhookId, onSecret }: Props & { webhookId: string }) {
  return (
    <QueryBoundary query={useVersion(webhookId)}>
      {(version) => <WebhookForm version={version} onSecret={onSecret} />}
    </QueryBoundary>
  );
}

function WebhookForm({ version, onSecret }: Props & { version?: Version }) {
  const t = useTranslations();
  const form = useForm(version, onSecret);
  const element = useFocusOnFirstError(form.failedSaveCount);
  const { canWrite } = useUser();
  const { stored } = form;
  const back = { webhook: stored?.id };

  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault();
    form.saveDraft();
  };
  return (
    <form ref={element} className="webhook-form stack loose" noValidate onSubmit={handleSubmit}>
      <PageHeading
        title={t(stored ? "form.editTitle" : "form.newTitle")}
        back={{ to: back, label: stored ? getWebhookName(stored) : t("webhook.back") }}
      />
      <DestinationFields form={form} />
      <EventFields form={form} />
      <AdvancedFields form={form} />

      <SaveStatus form={form} />
      <div className="row end">
        <Link className="button" to={back}>
          {t("common.cancel")}
        </Link>
        <Button type="submit" variant="primary" busy={form.saveMutation.isPending} disabled={!canWrite}>
          {t(stored ? "form.save" : "form.create")}
        </Button>
      </div>
    </form>
  );
}

function useFocusOnFirstError(failedSaveCount: number) {
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    const fields = form.current?.querySelectorAll<HTMLElement>('[aria-invalid="true"], [data-invalid="true"]') ?? [];
    for (const field of fields) field.closest("details")?.setAttribute("open", "");
    const [first] = fields;
    first?.focus({ preventScroll: true });
    first?.closest(".field")?.querySelector(".field-error")?.scrollIntoView({ block: "center" });
  }, [failedSaveCount]);
  return form;
}
