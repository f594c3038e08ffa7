// Session state. The token is kept only in this module's memory, and is never persisted.

import { useSyncExternalStore } from "react";
import { validateTokenScope, ANONYMOUS_USER, parseUser, type User } from "./claims";
import { isFramed, scope, trackerOrigin } from "./location";

export type SessionError = "missing" | "expired" | "foreign";

/** Wraps a token, so that object identity distinguishes a renewal from a rejected token with the same text. */
export interface TokenHandle {
  token: string;
}

interface Session {
  /** Undefined while there is no usable token. */
  tokenHandle?: TokenHandle;
  /** Why there is no token. Set when a token request fails or an invalid token is received. */
  sessionError?: SessionError;
  /** True while a token request to the tracker is pending. */
  isRequesting: boolean;
  /** True once the API has accepted a token, after which the page may hold unsaved input. */
  hasStarted: boolean;
  user: User;
}

const TRACKER_TIMEOUT_MS = 8000;
/** After this many consecutive 401 responses, a new token is requested only on a user action. */
const MAX_CONSECUTIVE_REJECTIONS = 2;

let session: Session = { isRequesting: false, hasStarted: false, user: ANONYMOUS_USER };
let consecutiveRejections = 0;
let trackerTimer: ReturnType<typeof setTimeout> | undefined;
const listeners = new Set<() => void>();

export function startSession(): void {
  addEventListener("message", handleTrackerMessage);
  // Opening a link that differs only in its fragment does not reload the page.
  addEventListener("hashchange", consumeTokenFromUrl);
  consumeTokenFromUrl();
  if (!session.tokenHandle && !session.sessionError) requestToken();
}

export function useSession(): Session {
  return useSyncExternalStore(subscribe, () => session);
}

export function useUser(): User {
  return useSyncExternalStore(subscribe, () => session.user);
}

/** Requests a token from the tracker. A token that arrives after `TRACKER_TIMEOUT_MS` is still accepted. */
export function requestToken(): void {
  if (session.isRequesting) return;
  if (!isFramed) return failTokenRequest();
  trackerTimer = setTimeout(failTokenRequest, TRACKER_TIMEOUT_MS);
  updateSession({ isRequesting: true });
  parent.postMessage({ type: "taskhook:token-request" }, trackerOrigin);
}

export function requestTokenIfMissing(): void {
  if (!session.tokenHandle) requestToken();
}

/** Waits for a token, with no timeout. */
export async function waitForToken(): Promise<TokenHandle> {
  while (!session.tokenHandle) await waitForSessionUpdate();
  return session.tokenHandle;
}

/** Waits for a token while a token request is pending. Returns undefined if there is still none. */
export async function waitForRequestedToken(): Promise<TokenHandle | undefined> {
  while (!session.tokenHandle && session.isRequesting) await waitForSessionUpdate();
  return session.tokenHandle;
}

export function recordTokenAccepted(): void {
  consecutiveRejections = 0;
  if (!session.hasStarted) updateSession({ hasStarted: true });
}

/**
 * Discards the `rejected` token and requests another. Concurrent requests share a token, so only the first 401 counts.
 */
export function recordTokenRejected(rejected: TokenHandle): void {
  if (rejected !== session.tokenHandle) return;
  consecutiveRejections += 1;
  updateSession({ tokenHandle: undefined });
  if (consecutiveRejections < MAX_CONSECUTIVE_REJECTIONS) requestToken();
  else failTokenRequest();
}

function failTokenRequest(): void {
  const defaultError = session.user === ANONYMOUS_USER ? "missing" : "expired";
  finishTokenRequest({ sessionError: session.tokenHandle ? undefined : (session.sessionError ?? defaultError) });
}

function handleTrackerMessage({
  origin,
  source,
  data,
}: MessageEvent<{ type?: unknown; token?: unknown } | null>): void {
  if (origin !== trackerOrigin || source !== parent) return;
  if (data?.type === "taskhook:token" && typeof data.token === "string") receiveToken(data.token);
}

function consumeTokenFromUrl(): void {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  receiveToken(token.trim());
}

function receiveToken(token: string): void {
  const checkResult = validateTokenScope(token, scope);
  if (checkResult === "ready")
    finishTokenRequest({ tokenHandle: { token }, user: parseUser(token), sessionError: undefined });
  else finishTokenRequest({ tokenHandle: undefined, sessionError: checkResult });
}

function finishTokenRequest(outcome: Partial<Session>): void {
  clearTimeout(trackerTimer);
  updateSession({ ...outcome, isRequesting: false });
}

function updateSession(changes: Partial<Session>): void {
  session = { ...session, ...changes };
  listeners.forEach((listener) => listener());
}

function waitForSessionUpdate(): Promise<void> {
  return new Promise((resolve) => {
    const unsubscribe = subscribe(() => {
      unsubscribe();
      resolve();
    });
  });
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}
