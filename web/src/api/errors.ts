import type { ApiResponse } from "./request";
import type { Problem } from "./types";

/** An error response from the API, or from a gateway in front of it. */
export class HttpError extends Error {
  /** True if an earlier attempt's outcome is unknown, so this error may be a result of that attempt's success. */
  followsUnconfirmedAttempt = false;

  constructor(
    readonly status: number,
    readonly problem?: Partial<Problem>,
  ) {
    super(`HTTP ${status}`);
  }
}

/** A mutation's outcome is unknown: one attempt got no conclusive response, and no retry resolved it. */
export class UnconfirmedError extends Error {}

/** The request was not applied, because an earlier unconfirmed attempt with a different `body` had been. */
export class PreemptedError extends Error {
  constructor(
    readonly body: object,
    readonly response: ApiResponse,
  ) {
    super("An earlier attempt with a different body was already applied.");
  }
}

export function isHttpError(error: unknown, ...statuses: number[]): error is HttpError {
  return error instanceof HttpError && statuses.includes(error.status);
}

/** Whether the mutation that failed with `error`, or an earlier attempt at it, may have been applied. */
export function mayHaveTakenEffect(error: unknown): boolean {
  return error instanceof UnconfirmedError || error instanceof PreemptedError;
}

export function isTimeout(error: unknown): boolean {
  return error instanceof DOMException && error.name === "TimeoutError";
}

/**
 * Whether the request may have been applied despite `error`. A gateway can return 503 or 504 while the API still runs.
 */
export function isOutcomeUnknown(error: unknown): boolean {
  return !(error instanceof HttpError) || error.status >= 500 || error.problem?.code === "request_in_progress";
}

/**
 * Whether the request should be retried after `error`. Timeouts are excluded, because the user has already waited 35 s.
 */
export function isTransient(error: unknown): boolean {
  return !isTimeout(error) && (isOutcomeUnknown(error) || isHttpError(error, 429));
}
