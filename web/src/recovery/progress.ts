import type { Recovery, BulkRedelivery } from "../api/types";
import { DAY_MS } from "../i18n/time";

/** How long a bulk redelivery's report stays visible after `ended_at`. */
const REPORT_DURATION_MS = DAY_MS;

export interface Progress {
  waiting: number;
  /** False if the API stopped counting, in which case `waiting` is a lower bound. */
  isExact: boolean;
  /** The bulk redelivery to report, or null. */
  bulkRedelivery: Recovery["run"];
  /** The number of deliveries to queue in total. Defined only while running, and if the count is exact. */
  total: number | undefined;
  /**
   * The range that the last replay did not send. It expires with the report, since the stop may have been deliberate.
   */
  unfinishedReplay: Recovery["unfinished_replay"];
  isComplete: boolean;
}

export function getProgress(recovery: Recovery, now: number): Progress {
  const { waiting, waiting_is_exact: isExact, run: bulkRedelivery } = recovery;
  const isRunning = bulkRedelivery?.state === "running";
  const isComplete = !isRunning && waiting === 0 && isExact;
  const isRecent = !bulkRedelivery?.ended_at || now - Date.parse(bulkRedelivery.ended_at) < REPORT_DURATION_MS;
  const isReported = isRecent || (bulkRedelivery.state === "stopped" && !isComplete);
  const total = isRunning && isExact ? bulkRedelivery.queued + waiting : undefined;
  const unfinishedReplay = isReported && !isRunning ? recovery.unfinished_replay : null;
  return { waiting, isExact, bulkRedelivery: isReported ? bulkRedelivery : null, total, unfinishedReplay, isComplete };
}

/** Returns the kind to display. The UI presents a replay with `only_missing` as a separate action, "missing". */
export function getDisplayKind({ kind, only_missing }: BulkRedelivery): BulkRedelivery["kind"] | "missing" {
  return only_missing ? "missing" : kind;
}
