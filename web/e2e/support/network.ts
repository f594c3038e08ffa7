// Fault injection for requests from the page to the API.

import type { Page, Route } from "@playwright/test";

export const WEBHOOK_LIST_PATH = /(?<!settings)\/webhooks$/;
export const WEBHOOK_PATH = /\/webhooks\/[^/]+$/;

/** API Gateway's own error messages by HTTP status. Unlike the API's errors, they are not problem documents. */
const GATEWAY_MESSAGES = { 429: "Too Many Requests", 503: "Service Unavailable", 504: "Endpoint request timed out" };

/**
 * Routes up to `times` requests that match `method` and `path` to `handleRoute`. Returns a function that stops this.
 */
export async function interceptRequests(
  page: Page,
  method: string,
  path: RegExp,
  handleRoute: (route: Route) => unknown,
  timeFormatter = Infinity,
): Promise<() => void> {
  let remainingCount = timeFormatter;
  await page.route(
    ({ pathname }) => path.test(pathname),
    (route) => (route.request().method() === method && remainingCount-- > 0 ? handleRoute(route) : route.fallback()),
  );
  return () => (remainingCount = 0);
}

export function respondAsGateway(route: Route, status: keyof typeof GATEWAY_MESSAGES): Promise<void> {
  return route.fulfill({ status, json: { message: GATEWAY_MESSAGES[status] } });
}

/** Blocks requests that match `method` and `path`. Returns a function that releases them. */
export async function holdRequests(page: Page, method: string, path: RegExp): Promise<() => void> {
  let releaseRequests = () => {};
  const released = new Promise<void>((resolve) => (releaseRequests = resolve));
  await interceptRequests(page, method, path, (route) => released.then(() => route.fallback()));
  return releaseRequests;
}

/** Forwards up to `times` matching requests to the API, and drops the responses. Returns a function that stops this. */
export function dropResponses(page: Page, method: string, path: RegExp, timeFormatter = Infinity): Promise<() => void> {
  const dropResponse = async (route: Route) => {
    await route.fetch();
    await route.abort("connectionreset");
  };
  return interceptRequests(page, method, path, dropResponse, timeFormatter);
}

/** Applies `modifyBody` to the API's responses for `path`, to mock states that the test stack cannot reach. */
export async function modifyResponses<Body>(
  page: Page,
  path: RegExp,
  modifyBody: (body: Body) => object,
): Promise<void> {
  await page.route(
    ({ pathname }) => path.test(pathname),
    async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, json: modifyBody((await response.json()) as Body) });
    },
  );
}
