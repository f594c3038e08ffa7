// Idempotent retries for mutations. A request whose response is lost may have been applied, and must not be applied
// twice.

import { useState } from "react";
import { serializeBody } from "../json/body";
import { isHttpError, isOutcomeUnknown, isTransient, PreemptedError, HttpError, UnconfirmedError } from "./errors";
import { sendMutationRequest, parseResource, type ApiResponse, type ApiRequest } from "./request";

const RETRY_DELAYS_MS = [500, 1500, 3000];
/** No retry is scheduled once this much time has passed since the first attempt. */
const RETRY_DEADLINE_MS = 20_000;
/** These statuses are returned before the request is processed, so they do not reveal an earlier attempt's outcome. */
const EARLY_REJECTION_STATUSES = [401, 403, 429];

/**
 * An operation that must be applied only once however often the user retries, such as creating a webhook. Its attempts
 * share one idempotency key until one is known to have been applied.
 */
export class IdempotentOperation {
  private key = generateKey();
  /** The request bodies of earlier attempts whose outcome is unknown. */
  private unconfirmedBodies: object[] = [];

  async sendPost(path: string, body: object = {}): Promise<ApiResponse> {
    const [appliedBody, response] = await this.resolveResponse(path, body, this.unconfirmedBodies);
    this.resetKey();
    if (appliedBody !== body) throw new PreemptedError(appliedBody, response);
    return response;
  }

  /**
   * Posts `body`, and returns the body that was applied together with its response. On `idempotency_key_reused`,
   * resends each unconfirmed body in order, because the stored response of the applied one may contain a secret.
   */
  private async resolveResponse(
    path: string,
    body: object,
    [nextBody, ...remainingBodies]: object[],
  ): Promise<[object, ApiResponse]> {
    const request = { method: "POST", path, body: serializeBody(body), headers: { "idempotency-key": this.key } };
    try {
      return [body, await sendWithRetries(request, this.unconfirmedBodies.length > 0)];
    } catch (error) {
      const isKeyUsed = error instanceof HttpError && error.problem?.code === "idempotency_key_reused";
      if (isKeyUsed && nextBody) return this.resolveResponse(path, nextBody, remainingBodies);
      // The API also returns 404 for a key whose webhook has since been deleted.
      if (isKeyUsed || isHttpError(error, 404)) this.resetKey();
      if (error instanceof UnconfirmedError) this.unconfirmedBodies = [...this.unconfirmedBodies, body];
      throw error;
    }
  }

  private resetKey(): void {
    this.key = generateKey();
    this.unconfirmedBodies = [];
  }
}

/** Returns an operation scoped to the calling component. A remounted form or dialog gets a new idempotency key. */
export function useIdempotentOperation(): IdempotentOperation {
  return useState(() => new IdempotentOperation())[0];
}

/** Posts `body` to `path` with a new idempotency key. For actions that are safe to repeat, such as a test delivery. */
export async function sendPost<Resource>(path: string, body: object = {}): Promise<Resource> {
  return parseResource<Resource>(await new IdempotentOperation().sendPost(path, body));
}

export function sendPut(path: string, body: object, etag: string): Promise<ApiResponse> {
  return sendWithRetries({ method: "PUT", path, body: serializeBody(body), headers: { "if-match": etag } });
}

export async function sendDelete(path: string): Promise<void> {
  await sendWithRetries({ method: "DELETE", path });
}

/** Sends `request`, retrying transient errors. `isUnconfirmed` is true if an earlier attempt's outcome is unknown. */
async function sendWithRetries(request: ApiRequest, isUnconfirmed = false): Promise<ApiResponse> {
  // Fail immediately when offline, so that the mutation is not applied unexpectedly after reconnecting.
  if (!navigator.onLine)
    throw isUnconfirmed
      ? new UnconfirmedError()
      : new Error(`${request.method} ${request.path} was not sent: the browser is offline.`);
  const deadline = Date.now() + RETRY_DEADLINE_MS;
  for (let attemptIndex = 0; ; attemptIndex++) {
    try {
      const response = await sendMutationRequest(request);
      // Throws if the body cannot be parsed, in which case the outcome is unknown despite the 2xx status.
      parseResource(response);
      return response;
    } catch (error) {
      isUnconfirmed ||= isOutcomeUnknown(error);
      const delayMs = RETRY_DELAYS_MS[attemptIndex];
      if (delayMs === undefined || !isTransient(error) || Date.now() > deadline)
        throw isUnconfirmed ? classifyUnconfirmedError(error) : error;
      await new Promise((resolve) => setTimeout(resolve, delayMs));
    }
  }
}

/**
 * Returns the error to throw when `error` follows an attempt with an unknown outcome. Only a rejection by the API's
 * handler is conclusive. Any other error is wrapped in `UnconfirmedError`.
 */
function classifyUnconfirmedError(error: unknown): Error {
  if (!(error instanceof HttpError) || isOutcomeUnknown(error) || EARLY_REJECTION_STATUSES.includes(error.status)) {
    return new UnconfirmedError("The mutation outcome is unknown: no attempt got a conclusive response.", {
      cause: error,
    });
  }
  error.followsUnconfirmedAttempt = true;
  return error;
}

/** Avoids `crypto.randomUUID`, which is unavailable when a tracker on plain HTTP frames the page. */
function generateKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
