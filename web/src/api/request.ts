// Sends single requests to the API. Mutations go through `mutation.ts`, which adds idempotent retries.

import { parseBody } from "../json/body";
import { apiRoot } from "../session/location";
import {
  requestTokenIfMissing,
  waitForToken,
  recordTokenAccepted,
  recordTokenRejected,
  waitForRequestedToken,
  type TokenHandle,
} from "../session/token";
import { waitUntilVisible } from "../session/visibility";
import { HttpError } from "./errors";
import { ConcurrencyLimiter } from "./limiter";
import type { Problem } from "./types";

/** Slightly longer than API Gateway's integration timeout. */
const TIMEOUT_MS = 35_000;

/** In a new AWS account the API's Lambda concurrency is 2, so a third concurrent request would be throttled. */
const requestLimiter = new ConcurrencyLimiter(2);
const backgroundJobLimiter = new ConcurrencyLimiter(1);

export interface ApiRequest {
  method: string;
  path: string;
  body?: string;
  headers?: Record<string, string>;
}

export interface ApiResponse {
  status: number;
  headers: Headers;
  text: string;
}

type Query = Record<string, string | number | null | undefined>;

/**
 * Sends `request`, first waiting indefinitely for a token if there is none. Throws `HttpError` for a non-2xx status.
 * Any other error means that no response was received.
 */
export function sendRequest(request: ApiRequest): Promise<ApiResponse> {
  return sendAuthenticatedRequest(waitForToken, request);
}

/**
 * Like `sendRequest`, but throws a 401 if no token can be obtained now, so that a mutation is never applied much later.
 */
export function sendMutationRequest(request: ApiRequest): Promise<ApiResponse> {
  requestTokenIfMissing();
  return sendAuthenticatedRequest(waitForRequestedToken, request);
}

export function parseResource<Resource>({ status, text }: ApiResponse): Resource {
  const resource = parseBody(text);
  if (resource === undefined && status !== 204)
    throw new Error(`The body of the HTTP ${status} response is not a JSON object.`);
  return resource as Resource;
}

/** Sends a GET request to `path` and parses the response. Falsy values in `query` are omitted. */
export async function fetchResource<Resource>(path: string, query: Query = {}): Promise<Resource> {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) parameters.set(name, String(value));
  }
  const pathWithQuery = parameters.size > 0 ? `${path}?${parameters}` : path;
  return parseResource<Resource>(await sendRequest({ method: "GET", path: pathWithQuery }));
}

/** Runs `job` once the page is visible. Background jobs run one at a time, leaving a request slot for user actions. */
export function runInBackground<Result>(signal: AbortSignal, job: () => Promise<Result>): Promise<Result> {
  return backgroundJobLimiter.runJob(async () => {
    await waitUntilVisible();
    signal.throwIfAborted();
    return job();
  });
}

export function getWebhookPath(id: string): string {
  return `webhooks/${encodeURIComponent(id)}`;
}

async function sendAuthenticatedRequest(
  getNextToken: () => Promise<TokenHandle | undefined>,
  request: ApiRequest,
): Promise<ApiResponse> {
  for (;;) {
    const tokenHandle = await getNextToken();
    if (!tokenHandle) throw new HttpError(401);
    const response = await requestLimiter.runJob(() => sendHttpRequest(request, tokenHandle));
    if (response.status < 300) {
      recordTokenAccepted();
      return response;
    }
    if (response.status !== 401)
      throw new HttpError(response.status, parseBody(response.text) as Partial<Problem> | undefined);
    recordTokenRejected(tokenHandle);
  }
}

async function sendHttpRequest(
  { method, path, body, headers }: ApiRequest,
  { token }: TokenHandle,
): Promise<ApiResponse> {
  const response = await fetch(new URL(path, apiRoot), {
    method,
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json", ...headers },
    body,
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  return { status: response.status, headers: response.headers, text: await response.text() };
}
