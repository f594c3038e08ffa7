import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { Project } from "./project";
import { Receiver } from "./receiver";
import { stack } from "./stack";
import { Tracker } from "./tracker";

export { expect };

/** Assertion options whose timeout covers five attempts on a stack with `FAST_RETRIES=1`. */
export const ALL_RETRIES_TIMEOUT = { timeout: 90_000 };

export const test = base.extend<{ project: Project; receiver: Receiver; tracker: Tracker }>({
  // Fails any test in which the page throws, violates its CSP, lacks a translation or requests another origin.
  page: async ({ page }, use) => {
    const pageErrors: string[] = [];
    const origins = [stack.api_url, stack.app_url].map((url) => new URL(url).origin);
    page.on("pageerror", (error) => pageErrors.push(error.message));
    page.on("request", (request) => {
      if (!origins.includes(new URL(request.url()).origin)) pageErrors.push(request.url());
    });
    page.on("console", (message) => {
      if (/Content.Security.Policy|MISSING_MESSAGE|FORMATTING_ERROR/.test(message.text()))
        pageErrors.push(message.text());
    });
    await use(page);
    await page.unrouteAll({ behavior: "ignoreErrors" });
    expect(pageErrors).toEqual([]);
  },
  project: async ({}, use) => use(new Project()),
  receiver: async ({}, use) => {
    const receiver = new Receiver();
    await receiver.start();
    await use(receiver);
    receiver.stop();
  },
  tracker: async ({ project }, use) => {
    const tracker = new Tracker();
    tracker.issueToken = () => project.createToken();
    await tracker.start();
    await use(tracker);
    tracker.stop();
  },
});

export async function expectAccessible(page: Page): Promise<void> {
  const { violations } = await new AxeBuilder({ page }).options({ preload: false }).analyze();
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.map(({ id, nodes }) => ({ id, at: nodes.map(({ html }) => html) }))).toEqual([]);
}

export async function expectNoHorizontalScroll(page: Page): Promise<void> {
  const overflowing = await page
    .locator("html, [role=dialog]")
    .evaluateAll((elements) =>
      elements.filter((element) => element.scrollWidth > element.clientWidth).map((element) => element.tagName),
    );
  expect(overflowing).toEqual([]);
}
