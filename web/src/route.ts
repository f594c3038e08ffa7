// Routing. The route is stored in the query string, so that Back, Forward and links work.

import { useEffect, useSyncExternalStore } from "react";
import { isFramed, trackerOrigin } from "./session/location";

const ROUTE_KEYS = ["webhook", "view", "q", "status", "event", "since", "until", "entry", "delivery"] as const;

/** `view` is `new`, `edit`, `search`, `deliveries` or `audit`. The keys from `q` to `until` are search filters. */
export type Route = Partial<Record<(typeof ROUTE_KEYS)[number], string>>;

/** What navigating away would lose: form input ("draft"), or the state of a save with an unknown outcome. */
export type UnsavedWork = "draft" | "unconfirmed";

/** A navigation away from unsaved work that awaits the user's confirmation. */
interface PendingNavigation {
  proceed: () => void;
  cancel: () => void;
}

/** The rendered route. It matches the URL, except while a Back or Forward navigation awaits confirmation. */
let currentRoute = parseRouteFromUrl();
let pendingNavigation: PendingNavigation | undefined;
let unsavedWork: UnsavedWork | undefined;
let isSecretVisible = false;
const listeners = new Set<() => void>();

export function startRouting(): void {
  addEventListener("popstate", handlePopState);
  addEventListener("beforeunload", (event) => hasUnsavedState() && event.preventDefault());
  notifyTracker();
}

export function useRoute(): Route {
  return useSyncExternalStore(subscribe, () => currentRoute);
}

export function getCurrentRoute(): Route {
  return currentRoute;
}

export function usePendingNavigation(): PendingNavigation | undefined {
  return useSyncExternalStore(subscribe, () => pendingNavigation);
}

export function useUnsavedWork(): UnsavedWork | undefined {
  return useSyncExternalStore(subscribe, () => unsavedWork);
}

/** Registers the component's `unsaved` state. While it is defined, navigation requires confirmation. */
export function useReportUnsavedWork(unsaved: UnsavedWork | undefined): void {
  useEffect(() => setUnsavedWork(unsaved), [unsaved]);
  useEffect(() => () => setUnsavedWork(undefined), []);
}

/** Requires confirmation before the page unloads. A one-time secret survives route changes, so those need none. */
export function useReportUnsavedSecret(): void {
  useEffect(() => {
    setSecretVisible(true);
    return () => setSecretVisible(false);
  }, []);
}

/** Returns the query string of `route` for a shareable link. It starts with `?` unless it is empty. */
export function toQueryString(route: Route): string {
  return applyRouteToUrl(route, new URL(location.pathname, location.href)).search;
}

/** Like `toQueryString`, but preserves the current URL's non-route parameters, such as `lang`. */
export function toLocalQueryString(route: Route): string {
  return applyRouteToUrl(route, new URL(location.href)).search;
}

export function navigate(route: Route): void {
  const proceed = () => updateHistory(route, "pushState");
  if (unsavedWork) setPendingNavigation({ proceed, cancel: () => setPendingNavigation(undefined) });
  else proceed();
}

/** Navigates to `route` without confirmation, replacing the current history entry. */
export function redirect(route: Route): void {
  updateHistory(route, "replaceState");
}

function updateHistory(route: Route, method: "pushState" | "replaceState"): void {
  // Start from the current URL to preserve non-route parameters, such as `lang`.
  history[method](null, "", applyRouteToUrl(route, new URL(location.href)));
  syncRouteFromUrl();
}

function handlePopState(): void {
  const isLeaving = toQueryString(parseRouteFromUrl()) !== toQueryString(currentRoute);
  // The URL has already changed, so cancelling must push the current route again.
  if (isLeaving && unsavedWork)
    setPendingNavigation({ proceed: syncRouteFromUrl, cancel: () => updateHistory(currentRoute, "pushState") });
  else syncRouteFromUrl();
}

function syncRouteFromUrl(): void {
  currentRoute = parseRouteFromUrl();
  setPendingNavigation(undefined);
  notifyTracker();
}

function setPendingNavigation(next: PendingNavigation | undefined): void {
  pendingNavigation = next;
  listeners.forEach((listener) => listener());
}

function setUnsavedWork(next: UnsavedWork | undefined): void {
  if (next === unsavedWork) return;
  unsavedWork = next;
  listeners.forEach((listener) => listener());
  notifyTracker();
}

function setSecretVisible(isVisible: boolean): void {
  isSecretVisible = isVisible;
  notifyTracker();
}

function hasUnsavedState(): boolean {
  return unsavedWork !== undefined || isSecretVisible;
}

/** Posts the query string and the unsaved flag, so that the tracker can sync its URL and confirm before navigating. */
function notifyTracker(): void {
  if (!isFramed) return;
  parent.postMessage(
    { type: "taskhook:location", query: toLocalQueryString(currentRoute), unsaved: hasUnsavedState() },
    trackerOrigin,
  );
}

function parseRouteFromUrl(): Route {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(ROUTE_KEYS.map((key) => [key, query.get(key) || undefined]));
}

function applyRouteToUrl(route: Route, url: URL): URL {
  for (const key of ROUTE_KEYS) {
    // Delete first, so that the parameters are always in `ROUTE_KEYS` order and equal routes have equal URLs.
    url.searchParams.delete(key);
    if (route[key]) url.searchParams.set(key, route[key]);
  }
  return url;
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}
