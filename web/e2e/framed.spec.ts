import { randomUUID } from "node:crypto";
import type { Page, Route } from "@playwright/test";
import en from "../src/i18n/en.json" with { type: "json" };
import ja from "../src/i18n/ja.json" with { type: "json" };
import {
  getButton,
  enterText,
  getField,
  fillNewWebhook,
  toggleAdvancedSection,
  getRows,
  advanceClockUntilVisible,
} from "./support/controls";
import { expect, test } from "./support/fixtures";
import { runMainScenario } from "./support/scenario";
import { interceptRequests, WEBHOOK_LIST_PATH } from "./support/network";
import type { Project } from "./support/project";

// Run serially, because only one mock tracker can listen on the port of the stack's `AppUrl`.
test.describe.configure({ mode: "default" });
test.beforeEach(({ tracker }) => void tracker);

test("create, deliver, fail, diagnose, fix and redeliver, in Japanese @firefox @server", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(project.getTrackerUrl({ lang: "ja" }));
  const readClipboard = async () => {
    const notes = page.getByLabel("Notes");
    await notes.clear();
    await notes.press("ControlOrMeta+v");
    return notes.inputValue();
  };
  await runMainScenario({ page, view: page.frameLocator("iframe"), messages: ja, project, receiver, readClipboard });
});

test("a rejected token is renewed, and form input survives session expiry", async ({
  page,
  project,
  receiver,
  tracker,
}) => {
  const expiredTokens = [await project.createToken("10 minutes ago")];
  tracker.issueToken = async () => expiredTokens.pop() ?? project.createToken();
  await page.goto(project.getTrackerUrl());
  const view = page.frameLocator("iframe");
  await view.getByRole("link", { name: en.list.add }).click();
  await view.getByLabel(en.form.url, { exact: true }).fill(receiver.url);
  await view.getByRole("checkbox", { name: en.events.all }).check();

  tracker.issueToken = () => project.createToken("10 minutes ago");
  await expireToken(page, project);
  await view.getByRole("button", { name: en.form.create }).click();
  await expect(view.getByRole("heading", { name: en.session.expired.title })).toBeVisible();
  tracker.issueToken = () => project.createToken();
  await view.getByRole("button", { name: en.session.retry }).click();
  await expect(view.getByLabel(en.form.url, { exact: true })).toHaveValue(receiver.url);
  await view.getByRole("button", { name: en.form.create }).click();
  await expect(view.getByRole("dialog", { name: en.secret.title })).toBeVisible();
});

test("the form stays editable and is reported as unsaved during a slow token renewal", async ({
  page,
  project,
  receiver,
  tracker,
}) => {
  tracker.frameHeight = "3000px";
  const webhook = await project.addWebhook({ url: receiver.url, description: "stored", headers: { A: "a" } });
  await page.clock.install();
  const isUnsaved = await trackUnsavedState(page);
  await page.goto(project.getTrackerUrl({ webhook, view: "edit" }));
  const view = page.frameLocator("iframe");
  await getField(view, en.form.description).fill("typed");
  await getField(view, en.form.inFlight).fill("1");

  let releaseToken = () => {};
  const tokenReleased = new Promise<void>((resolve) => (releaseToken = resolve));
  tracker.issueToken = () => tokenReleased.then(() => project.createToken());
  await expireToken(page, project);
  const expiryHeading = view.getByRole("heading", { name: en.session.expired.title });
  await advanceClockUntilVisible(page, expiryHeading);
  await expect(expiryHeading).toBeInViewport();
  await page.keyboard.type("2");
  expect(await isUnsaved()).toBe(true);

  releaseToken();
  await expect(expiryHeading).toBeHidden();
  await getButton(view, en.form.save).click();
  await expect(view.getByRole("heading", { name: "typed" })).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ description: "typed", max_in_flight: 12 }]);
  await expect.poll(isUnsaved).toBe(false);
});

test("form input survives a failed token renewal and a renewal with a read-only token", async ({
  page,
  project,
  receiver,
  tracker,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, description: "stored" });
  await page.goto(project.getTrackerUrl({ webhook, view: "edit" }));
  const view = page.frameLocator("iframe");
  await getField(view, en.form.description).fill("typed");

  tracker.issueToken = () => Promise.reject(new Error("The tracker is down."));
  await expireToken(page, project);
  await getButton(view, en.form.save).click();
  await expect(view.getByText(en.problem.token)).toBeVisible();

  tracker.issueToken = () => project.createToken("10 minutes", { ...project.userClaims, webhooks_access: "read" });
  await getButton(view, en.session.retry).click();
  await expect(view.getByText(en.form.readOnly)).toBeVisible();
  await expect(getButton(view, en.form.save)).toBeDisabled();

  tracker.issueToken = () => project.createToken();
  await getButton(view, en.session.retry).click();
  await getButton(view, en.form.save).click();
  await expect(view.getByRole("heading", { name: "typed" })).toBeVisible();
});

test("a creation retried with an expired token creates one webhook, and its secret is reported as unsaved", async ({
  page,
  project,
  receiver,
  tracker,
}) => {
  const isUnsaved = await trackUnsavedState(page);
  await page.goto(project.getTrackerUrl({ view: "new" }));
  const view = page.frameLocator("iframe");
  await fillNewWebhook(view, receiver.url);
  tracker.issueToken = () => project.createToken("10 minutes ago");
  const dropResponseAndExpireToken = async (route: Route) => {
    await route.fetch();
    await expireToken(page, project);
    await route.abort("connectionreset");
  };
  await interceptRequests(page, "POST", WEBHOOK_LIST_PATH, dropResponseAndExpireToken, 1);
  await getButton(view, en.form.create).click();
  await expect(view.getByText(en.problem.unconfirmed)).toBeVisible();

  tracker.issueToken = () => project.createToken();
  await getButton(view, en.form.create).click();
  await expect(view.getByText(/^whsec_/)).toBeVisible();
  expect(await project.listWebhooks()).toHaveLength(1);

  await expect(page).toHaveURL(/webhook=/);
  expect(await isUnsaved()).toBe(true);
  await getButton(view, en.secret.done).click();
  await expect.poll(isUnsaved).toBe(false);
});

test("a token message from an origin other than the tracker's is ignored", async ({ page, project }) => {
  await page.goto(project.getTrackerUrl());
  const view = page.frameLocator("iframe");
  await expect(view.getByText(en.list.empty)).toBeVisible();
  await page.frame({ url: project.pageUrl })!.evaluate(async () => {
    postMessage({ type: "taskhook:token", token: "not from the tracker" }, "*");
    await new Promise((resolve) => addEventListener("message", resolve));
  });
  await view.getByRole("link", { name: en.list.add }).click();
  await expect(view.getByRole("heading", { name: en.form.newTitle })).toBeVisible();
});

test("searching by task id finds its deliveries, and a copied delivery link can be shared", async ({
  page,
  project,
  receiver,
}) => {
  const mirror = await project.addWebhook({ url: receiver.url, description: "Mirror" });
  await project.addWebhook({ url: receiver.url, description: "Deletions", events: ["task.deleted"] });
  const taskId = randomUUID();
  await project.publishEvent("task.created", `"task":{"id":"${taskId}","seq_id":42,"title":"Sign in with OAuth"}`);
  await project.publishEvent("task.deleted", `"task_id":"${taskId}"`);
  for (let count = 0; count < 5; count++) await project.publishEvent();
  const deliveries = await project.waitForDeliveries(mirror, 7);

  await page.goto(project.getTrackerUrl());
  const view = page.frameLocator("iframe");
  await view.getByRole("link", { name: en.search.title }).click();
  await view.getByRole("link", { name: en.search.toDeliveries }).click();
  await view.getByRole("searchbox").fill(` ${taskId.toUpperCase()} `);
  await page.keyboard.press("Enter");
  await expect(getRows(view)).toHaveCount(3);
  await expect(getRows(view).filter({ hasText: "Deletions" })).toContainText(`Task ${taskId.slice(0, 8)}`);
  await expect(page).toHaveURL(project.getTrackerUrl({ view: "deliveries", q: taskId.toUpperCase() }));
  await page.reload();

  await getRows(view).filter({ hasText: "#42 Sign in with OAuth" }).getByRole("link").click();
  await getButton(view.getByRole("dialog"), en.common.copyLink).click();
  await expect(getButton(view, en.common.copied)).toBeVisible();
  await getField(page, "Notes").press("ControlOrMeta+v");
  const delivery = deliveries.find(({ payload }) => JSON.stringify(payload).includes("OAuth"))!.id;
  const link = project.getTrackerUrl({ webhook: mirror, delivery });
  await expect(getField(page, "Notes")).toHaveValue(link);

  await page.goto(link);
  await expect(view.getByRole("dialog")).toContainText(delivery);
  await page.goto(project.getTrackerUrl({ delivery }));
  await expect(view.getByRole("dialog")).toContainText(delivery);
  await expect(page).toHaveURL(link);
});

test("an email link opens its webhook, and the tracker's URL tracks the route and keeps lang", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, description: "Release bot" });
  await page.goto(project.getTrackerUrl({ lang: "ja", webhook }));
  const view = page.frameLocator("iframe");
  await expect(view.getByRole("heading", { name: "Release bot" })).toBeVisible();
  await view.getByRole("link", { name: ja.webhook.back }).click();
  await expect(page).toHaveURL(project.getTrackerUrl({ lang: "ja" }));
  await page.evaluate(() => history.back());
  await expect(page).toHaveURL(project.getTrackerUrl({ lang: "ja", webhook }));
});

test("in a tall iframe, errors and dialogs appear in the viewport @firefox", async ({
  page,
  project,
  receiver,
  tracker,
}) => {
  tracker.frameHeight = "4000px";
  await page.goto(project.getTrackerUrl({ view: "new" }));
  const view = page.frameLocator("iframe");
  await fillNewWebhook(view, "no URL");
  await toggleAdvancedSection(view);
  await getButton(view, en.form.create).click();
  await expect(view.getByText(en.fieldErrors.url.invalid_url)).toBeInViewport();

  await enterText(getField(view, en.form.url), receiver.url);
  await view.getByRole("link", { name: en.common.cancel }).click();
  await expect(view.getByRole("heading", { name: en.leave.title })).toBeInViewport();
  await getButton(view, en.leave.stay).click();

  await getButton(view, en.form.create).click();
  await expect(view.getByText(/^whsec_/)).toBeInViewport();
  await page.evaluate(() => scrollTo(0, 2000));
  await expect(view.getByText(/^whsec_/)).toBeInViewport();
});

test("a dialog in Japanese has no English button, not even a hidden one", async ({ page, project, receiver }) => {
  await page.goto(project.getTrackerUrl({ view: "new", lang: "ja" }));
  const view = page.frameLocator("iframe");
  await getField(view, ja.form.url).fill(receiver.url);
  await view.getByRole("checkbox", { name: `${ja.events.all} *` }).check();
  await getButton(view, ja.form.create).click();
  const buttons = view.getByRole("dialog").getByRole("button", { includeHidden: true });
  await expect(buttons).toHaveText([ja.secret.copy, ja.secret.copyCode, ja.secret.done]);
  await page.keyboard.press("Escape");
  await page.keyboard.press("Escape");
  await expect(view.getByText(/^whsec_/)).toBeVisible();
});

test("a hidden iframe sends no API requests, and refetches when it is shown", async ({ page, project, receiver }) => {
  await project.addWebhook({ url: receiver.url });
  await page.clock.install();
  await page.goto(project.getTrackerUrl());
  const view = page.frameLocator("iframe");
  await expect(view.getByText(en.health.unproven)).toBeVisible();

  const frame = page.locator("iframe");
  await frame.evaluate((element) => (element.style.display = "none"));
  await project.addWebhook({ url: receiver.url, description: "Added meanwhile" });
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.clock.runFor("06:00");
  await project.listWebhooks();
  expect(requests).toEqual([]);

  await frame.evaluate((element) => (element.style.display = ""));
  await expect(view.getByText("Added meanwhile")).toBeVisible();
});

/** Posts an expired token to the iframe, so that its next API request gets a 401. */
async function expireToken(page: Page, project: Project): Promise<void> {
  const token = await project.createToken("10 minutes ago");
  await page.evaluate((token) => frames[0]?.postMessage({ type: "taskhook:token", token }, "*"), token);
}

/** Records the `unsaved` flag of each message posted to the tracker. Returns a getter for the latest value. */
async function trackUnsavedState(page: Page): Promise<() => Promise<boolean>> {
  await page.addInitScript(() => {
    addEventListener("message", ({ data }: MessageEvent<{ unsaved?: boolean }>) => {
      if (data.unsaved !== undefined) document.body.dataset.unsaved = String(data.unsaved);
    });
  });
  return async () => (await page.locator("body").getAttribute("data-unsaved")) === "true";
}
