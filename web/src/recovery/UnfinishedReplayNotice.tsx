import { useTranslations } from "use-intl";
import { useReplay } from "../api/recovery";
import type { Webhook } from "../api/types";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { Notice } from "../ui/Notice";
import { useCanChange } from "../webhook/access";
import type { RecoveryState } from "./useRecoveryState";

/** Shows how many events a stopped or interrupted replay did not send, with a button to send them. */
export function UnfinishedReplayNotice({
  webhook,
  unfinishedReplay,
}: {
  webhook: Webhook;
  unfinishedReplay: NonNullable<RecoveryState["unfinishedReplay"]>;
}) {
  const t = useTranslations("replay.rest");
  const canChange = useCanChange(webhook);
  const replay = useReplay(webhook.id);
  const count = unfinishedReplay.count?.count ?? 0;
  const sendButton = (
    <Button busy={replay.isPending} disabled={!webhook.is_active} onClick={() => replay.mutate(unfinishedReplay.range)}>
      {t("send")}
    </Button>
  );
  return (
    <>
      <Notice tone="warn" action={canChange && sendButton}>
        <p>
          {t(count === 0 ? "some" : unfinishedReplay.count?.count_is_exact ? "count" : "countAtLeast", { count })}{" "}
          {!unfinishedReplay.range.only_missing && t("repeats")}
        </p>
        {!webhook.is_active && <p className="muted">{t("switchOnFirst")}</p>}
      </Notice>
      <MutationStatus mutation={replay} />
    </>
  );
}
