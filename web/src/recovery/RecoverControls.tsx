import { History } from "lucide-react";
import { useState, type SubmitEvent } from "react";
import { useTranslations } from "use-intl";
import { useRecover, useRecoverySince } from "../api/recovery";
import type { Webhook } from "../api/types";
import { toApiTime } from "../i18n/time";
import { Button } from "../ui/Button";
import { MutationStatus } from "../ui/MutationStatus";
import { ErrorNotice } from "../ui/ErrorNotice";
import { TextField } from "../ui/Field";
import { QueryBoundary, Loading } from "../ui/QueryBoundary";
import { useDebouncedValue } from "../ui/useDebouncedValue";
import { useCanChange } from "../webhook/access";
import { UnfinishedReplayNotice } from "./UnfinishedReplayNotice";
import { BulkRedeliveryReport } from "./BulkRedeliveryReport";
import type { RecoveryState } from "./useRecoveryState";

export function RecoverControls({ webhook, recoveryState }: { webhook: Webhook; recoveryState: RecoveryState }) {
  const canChange = useCanChange(webhook);
  const { progress, outcomes, total, unfinishedReplay, error } = recoveryState;
  if (!progress) return error ? <ErrorNotice error={error} /> : <Loading />;

  const { bulkRedelivery, waiting, isExact, isComplete } = progress;
  const canRecover = bulkRedelivery?.state !== "running" && !webhook.ordered;
  return (
    <>
      {bulkRedelivery && (
        <BulkRedeliveryReport webhook={webhook} bulkRedelivery={bulkRedelivery} total={total} outcomes={outcomes} />
      )}
      {unfinishedReplay && <UnfinishedReplayNotice webhook={webhook} unfinishedReplay={unfinishedReplay} />}
      {canRecover && !(bulkRedelivery && isComplete) && <WaitingCount count={waiting} isExact={isExact} />}
      {canRecover && !isComplete && canChange && <StartForm webhook={webhook} />}
      <ErrorNotice error={error} />
    </>
  );
}

function WaitingCount({ count, isExact }: { count: number; isExact: boolean }) {
  const t = useTranslations("recovery");
  return (
    <p role="status" className="count">
      {t(isExact ? "waiting" : count > 0 ? "waitingAtLeast" : "waitingUnknown", { count })}
    </p>
  );
}

function StartForm({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("recovery");
  const recovery = useRecover(webhook.id);
  const [isFiltered, setFiltered] = useState(false);
  const [sinceInput, setSinceInput] = useState("");
  const since = isFiltered ? toApiTime(sinceInput) : undefined;
  const filteredRecovery = useRecoverySince(webhook.id, useDebouncedValue(since));
  const isActive = webhook.is_active;
  const isSelectionEmpty = filteredRecovery.data?.waiting === 0 && filteredRecovery.data.waiting_is_exact;
  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault();
    recovery.mutate(since);
  };
  return (
    <form className="recover-form" onSubmit={handleSubmit}>
      <p className="muted">{t(isActive ? "help" : "switchOnFirst")}</p>
      {isFiltered && (
        <TextField type="datetime-local" required label={t("since")} value={sinceInput} onChange={setSinceInput} />
      )}
      {since && (
        <div role="status" className="count">
          <QueryBoundary query={filteredRecovery}>
            {({ waiting, waiting_is_exact }) =>
              t(waiting_is_exact ? "narrowed" : "narrowedAtLeast", { count: waiting })
            }
          </QueryBoundary>
        </div>
      )}
      <div className="row">
        <Button
          type="submit"
          variant={isActive ? "primary" : undefined}
          icon={History}
          busy={recovery.isPending}
          disabled={!isActive || isSelectionEmpty}
        >
          {t("start")}
        </Button>
        {isActive && (
          <label className="check">
            <input type="checkbox" checked={isFiltered} onChange={(event) => setFiltered(event.target.checked)} />
            {t("narrow")}
          </label>
        )}
      </div>
      <MutationStatus mutation={recovery} />
    </form>
  );
}
