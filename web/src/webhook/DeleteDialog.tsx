import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { useDelete } from "../api/webhooks";
import { getCurrentRoute, redirect } from "../route";
import { MutationDialog } from "../ui/MutationDialog";
import { getWebhookName } from "./name";

export function DeleteDialog({ webhook, onClose }: { webhook: Webhook; onClose: () => void }) {
  const t = useTranslations("delete");
  const deletion = useDelete(webhook.id, () => {
    // Redirect only if this webhook is still displayed, because the user may have navigated away during the request.
    if (getCurrentRoute().webhook?.toLowerCase() === webhook.id) redirect({});
  });
  return (
    <MutationDialog
      title={t("title", { name: getWebhookName(webhook) })}
      mutation={deletion}
      confirmLabel={t("confirm")}
      isDangerous
      onConfirm={() => deletion.mutate()}
      onClose={onClose}
    >
      <p className="url">{webhook.url}</p>
      <p>{t("warning")}</p>
    </MutationDialog>
  );
}
