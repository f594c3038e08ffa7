import type { Health, Page, Webhook } from "../src/api/types";
import en from "../src/i18n/en.json" with { type: "json" };
import { getButton, getRows } from "./support/controls";
import { ALL_RETRIES_TIMEOUT, expect, expectAccessible, test } from "./support/fixtures";
import { modifyResponses } from "./support/network";

test.use({ colorScheme: "dark" });

test("a webhook is healthy only after a successful delivery", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url }) }));
  await expect(page.getByText(en.health.unproven)).toBeVisible();
  await expect(page.getByText(en.advice.unproven)).toBeVisible();
  await getButton(page, en.test.send).click();
  await expect(page.getByText(en.health.healthy)).toBeVisible();
});

test("a failed test delivery replaces the Healthy badge, in the list too", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1, "succeeded");
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.health.healthy)).toBeVisible();
  receiver.response = { status: 404 };
  await getButton(page, en.test.send).click();
  await expect(page.getByText(en.health.testFailed)).toBeVisible({ timeout: 10_000 });
  await page.getByRole("link", { name: en.webhook.back }).click();
  await expect(page.getByText(en.health.testFailed)).toBeVisible();
});

test("the list updates after a first success, and shows whether an inactive webhook holds events", async ({
  page,
  project,
  receiver,
}) => {
  await project.addWebhook({ url: receiver.url });
  for (const hold of [true, false]) {
    const webhook = await project.addWebhook({ url: receiver.url });
    await project.callApi("POST", `/webhooks/${webhook}/toggle`, { is_active: false, hold });
  }
  await page.goto(await project.createPageUrl());
  const cards = page.locator(".webhook-card");
  await expect(cards).toContainText([en.health.unproven, en.pause.holding, en.pause.dropping]);
  await project.publishEvent();
  await expect(cards.first()).toContainText(en.health.healthy, { timeout: 40_000 });
});

test("the health panel updates immediately after a redelivery, even when it is polled slowly", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.createHeldDeliveries(webhook, 1);
  await modifyResponses<Health>(page, /\/health$/, (health) => ({
    ...health,
    totals: { ...health.totals, succeeded: health.totals.succeeded + 500 },
  }));
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.health.degraded)).toBeVisible();
  await getRows(page).getByRole("link").click();
  await getButton(page, en.delivery.redeliver).click();
  await expect(page.locator(".health .legend")).toHaveText("Succeeded 501");
  await expect(page.getByText(en.health.healthy)).toBeAttached();
});

test("an event type that always fails is reported while other types succeed", async ({ page, project, receiver }) => {
  receiver.responseByEvent = { "task.deleted": { status: 500 } };
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent("task.deleted");
  await project.waitForDeliveries(webhook, 1);
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1, "failed");
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 2, "succeeded");

  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.health.degraded)).toBeVisible(ALL_RETRIES_TIMEOUT);
  await page.getByRole("link", { name: en.list.fix }).click();
  await expect(page.getByText("The receiver has accepted none of these lately: Task deleted")).toBeVisible();
  await expect(page.getByRole("img", { name: /Failed 1/ })).toBeVisible();
  await expect(page.locator(".health dl")).toContainText(/Median answer[\d.]+ (ms|sec)/);
  await expectAccessible(page);
  await page.locator(".counts").getByRole("row", { name: "Task deleted" }).getByRole("link").click();
  await expect(getRows(page)).toContainText([/Failed.*Task deleted/]);
});

test("a list of 50 webhooks renders immediately, and fetches health one request at a time", async ({
  page,
  project,
  receiver,
}) => {
  for (let count = 0; count < 50; count++) await project.addWebhook({ url: receiver.url });
  let releaseHealthRequests = () => {};
  const gate = new Promise<void>((resolve) => (releaseHealthRequests = resolve));
  let inFlightCount = 0;
  let maxConcurrency = 0;
  await page.route(/\/health$/, async (route) => {
    maxConcurrency = Math.max(maxConcurrency, ++inFlightCount);
    await gate;
    const response = await route.fetch();
    inFlightCount -= 1;
    await route.fulfill({ response });
  });

  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.health.checking)).toHaveCount(50);
  releaseHealthRequests();
  await expect(page.getByText(en.health.unproven)).toHaveCount(50, ALL_RETRIES_TIMEOUT);
  expect(maxConcurrency).toBe(1);
});

test("a webhook with unreadable fields is labelled, and can only be deleted", async ({ page, project, receiver }) => {
  await project.addWebhook({ url: receiver.url });
  await modifyResponses<Page<Webhook>>(page, /(?<!settings)\/webhooks$/, (list) => ({
    ...list,
    items: list.items.map((webhook) => ({ ...webhook, unreadable_fields: ["format"] })),
  }));
  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.health.unreadable)).toBeVisible();
  await page.getByRole("link", { name: en.list.details }).click();
  await expect(page.getByText("settings that this one cannot read: Format")).toBeVisible();
  await expect(getButton(page, en.webhook.delete)).toBeVisible();
  await expect(page.getByRole("switch")).toHaveCount(0);
  await expect(page.getByRole("link", { name: en.webhook.edit })).toHaveCount(0);
});
