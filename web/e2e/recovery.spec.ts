import en from "../src/i18n/en.json" with { type: "json" };
import type { Page, Webhook } from "../src/api/types";
import { getButton, clickMoreAction, getField } from "./support/controls";
import { ALL_RETRIES_TIMEOUT, expect, expectAccessible, expectNoHorizontalScroll, test } from "./support/fixtures";
import { modifyResponses } from "./support/network";

test.use({ colorScheme: "dark", viewport: { width: 360, height: 740 } });

test("a deactivated webhook is tested, reactivated and fully recovered", async ({ page, project, receiver }) => {
  receiver.response = { status: 503, body: "down for maintenance" };
  // The rate limit keeps the recovery running long enough to assert on its progress bar.
  await project.addWebhook({ url: receiver.url, description: "Release bot", rate_limit_per_minute: 120 });
  const missed = [await project.publishEvent()];
  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.health.deactivated)).toBeVisible(ALL_RETRIES_TIMEOUT);
  await expect(page.getByText("The receiver is down or overloaded (HTTP 503).")).toBeVisible();
  await expectAccessible(page);
  await expectNoHorizontalScroll(page);

  while (missed.length < 22) missed.push(await project.publishEvent());
  await page.getByRole("link", { name: en.list.fix }).click();
  await expect(page.getByText(en.responses.unavailable.advice)).toBeVisible();
  await expect(getButton(page, en.recovery.start)).toBeDisabled();
  await getButton(page, en.test.send).click();
  await expect(page.getByText("The test failed.")).toBeVisible();
  await expectAccessible(page);
  await expectNoHorizontalScroll(page);

  receiver.response = { status: 200, body: "ok" };
  await getButton(page, en.test.send).click();
  await expect(page.getByText("The test got through: HTTP 200")).toBeVisible();
  await expect(page.getByText("22 events are waiting to be recovered.")).toBeVisible();
  receiver.requests = [];
  await getButton(page, en.guide.switchOn).click();
  await getButton(page, en.recovery.start).click();
  await expect(page.getByRole("progressbar")).toBeVisible();
  await expect(page.getByRole("heading", { name: en.guide.recovered })).toBeVisible(ALL_RETRIES_TIMEOUT);
  await expect(page.getByText("22 events were queued again.")).toBeVisible();
  await expect(page.getByRole("list", { name: en.run.outcomes })).toHaveText("Delivered 22Still retrying 0Failed 0");
  await expect.poll(() => receiver.requests.map(({ body }) => body).sort()).toEqual(missed.sort());
  await expect(page.getByRole("row").filter({ hasText: /Succeeded.*redelivery/ })).toHaveCount(22);
  await expectAccessible(page);
});

test("a recovery with failed deliveries shows a count for each outcome", async ({ page, project, receiver }) => {
  receiver.response = { status: 500 };
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent("task.deleted");
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.health.deactivated)).toBeVisible(ALL_RETRIES_TIMEOUT);
  await project.publishEvent("task.created");
  await project.publishEvent("task.updated");
  await project.waitForDeliveries(webhook, 2, "held");

  await getButton(page, en.guide.switchOn).click();
  await getButton(page, en.recovery.start).click();
  const outcomes = page.getByRole("list", { name: en.run.outcomes });
  await expect(outcomes).toHaveText("Delivered 0Still retrying 3Failed 0");
  await expect(page.getByRole("heading", { name: en.guide.underWay })).toBeVisible();

  receiver.responseByEvent = { "task.created": { status: 200 } };
  await expect(outcomes).toHaveText("Delivered 1Still retrying 0Failed 2", ALL_RETRIES_TIMEOUT);
  await expect(page.getByRole("heading", { name: en.guide.recovered })).toBeHidden();
});

test("the guide shows the holding period, and warns when events were dropped", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.callApi("POST", `/webhooks/${webhook}/toggle`, { is_active: false, hold: true });
  // Mock the deactivation reason, because five real failed attempts would only slow the test down.
  await modifyResponses<Page<Webhook>>(page, /(?<!settings)\/webhooks$/, ({ items }) => ({
    items: items.map((item) => (item.is_active ? item : { ...item, deactivated_reason: "failures" })),
    next_cursor: null,
  }));
  await modifyResponses<object>(page, /\/service$/, (service) => ({ ...service, holding_days: 7 }));
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText("New events are held for 7 days")).toBeVisible();
  await expect(page.getByText(en.guide.gap)).toBeHidden();

  await project.callApi("POST", `/webhooks/${webhook}/toggle`, { is_active: false, hold: false });
  await expect(page.getByText(en.guide.gap)).toBeVisible();
  await expect(page.getByText("New events are held")).toBeHidden();
  await getButton(page, en.guide.switchOn).click();
  await expect(page.getByRole("heading", { name: en.guide.recovered })).toBeVisible();
  await expect(page.getByText(en.guide.gap)).toBeVisible();
});

test("a time range is counted, replayed and tracked to completion", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  const tasks = [
    await project.publishEvent(),
    await project.publishEvent(),
    await project.publishEvent("task.deleted"),
  ];
  await project.publishEvent("sprint.started");
  await project.waitForDeliveries(webhook, 4, "succeeded");
  receiver.requests = [];

  await page.goto(await project.createPageUrl({ webhook }));
  await clickMoreAction(page, en.webhook.replay);
  await expect(page.getByText("4 events will be sent again.")).toBeVisible();
  await getField(page, en.range.since).fill("2020-01-01T00:00");
  await getField(page, en.range.until).fill("2020-01-02T00:00");
  await expect(page.getByText("No event falls in this range.")).toBeVisible();
  await expect(getButton(page, en.replay.start)).toBeDisabled();
  await getField(page, en.range.until).clear();
  await page.getByText(en.replay.someEvents).click();
  await page.getByRole("checkbox", { name: "sprint.*" }).uncheck();
  await expect(page.getByText("3 events will be sent again.")).toBeVisible();
  await expectAccessible(page);
  await expectNoHorizontalScroll(page);

  await getButton(page, en.replay.start).click();
  await expect(page.getByText("The replay has finished: 3 events were queued.")).toBeVisible();
  await expect(page.getByRole("list", { name: en.run.outcomes })).toContainText("Delivered 3");
  expect(receiver.requests.map(({ body }) => body).sort()).toEqual(tasks.sort());
});

test("a replay can be stopped", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  for (let count = 0; count < 12; count++) await project.publishEvent();
  await project.waitForDeliveries(webhook, 12, "succeeded");
  await project.callApi("PUT", `/webhooks/${webhook}`, { rate_limit_per_minute: 6 });

  await page.goto(await project.createPageUrl({ webhook }));
  await clickMoreAction(page, en.webhook.replay);
  await getButton(page, en.replay.start).click();
  await expect(page.getByRole("progressbar")).toBeVisible();
  await expect(page.getByText(/Replaying: \d of 12 queued/)).toBeVisible();
  await getButton(page, en.run.stop).click();
  await expect(page.getByText(/The replay stopped after \d+ of 12\./)).toBeVisible();
  expect(await project.callApi("GET", `/webhooks/${webhook}/recovery`)).toMatchObject({ run: { state: "stopped" } });
});

test("an interrupted replay is reported as stopped, and can be resumed after a reload", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  const path = `/webhooks/${webhook}`;
  for (let event = 0; event < 12; event++) await project.publishEvent();
  await project.waitForDeliveries(webhook, 12, "succeeded");
  await project.callApi("PUT", path, { rate_limit_per_minute: 6 });
  await project.callApi("POST", `${path}/replay`, { since: "2020-01-01T00:00:00Z" });
  await project.waitForDeliveries(webhook, 13, "succeeded");
  await project.callApi("POST", `${path}/toggle`, { is_active: false, hold: true });
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(/The replay stopped after \d of 12\./)).toBeVisible();
  await expect(getButton(page, en.replay.rest.send)).toBeDisabled();
  await expect(page.getByText(en.replay.rest.switchOnFirst)).toBeVisible();

  await project.callApi("PUT", path, { is_active: true, rate_limit_per_minute: null });
  await page.goto("about:blank");
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(/\d+ events are left to send\. They may include the last few/)).toBeVisible();
  await expectAccessible(page);
  await getButton(page, en.replay.rest.send).click();
  await expect(page.getByText("left to send")).toHaveCount(0);
  await expect
    .poll(() => project.callApi("GET", `${path}/recovery`))
    .toMatchObject({ run: { kind: "replay", state: "finished" }, unfinished_replay: null });
});

test("the guide counts the deliveries waiting for a delayed retry, and shows when it is due", async ({
  page,
  project,
  receiver,
}) => {
  receiver.response = { status: 500 };
  receiver.responseByEvent = { "task.updated": { status: 503, headers: { "retry-after": "3600" } } };
  const webhook = await project.addWebhook({ url: receiver.url });
  for (const count of [1, 2, 3]) {
    await project.publishEvent("task.updated");
    await expect.poll(() => receiver.requests.length).toBe(count);
    // `Retry-After` also delays the webhook's next delivery, unless the URL changes.
    await project.callApi("PUT", `/webhooks/${webhook}`, { url: `${receiver.url}?${count}` });
  }
  await project.publishEvent("task.created");
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.health.deactivated)).toBeVisible(ALL_RETRIES_TIMEOUT);
  // The short timeout checks that the count is fetched when the guide opens, not at the next poll.
  await expect(page.getByText("1 event is waiting to be recovered.")).toBeVisible({ timeout: 5000 });

  receiver.response = { status: 200 };
  await getButton(page, en.guide.switchOn).click();
  await getButton(page, en.recovery.start).click();
  await expect(page.getByRole("list", { name: en.run.outcomes })).toContainText("Delivered 1");
  await expect(page.getByText(/^3 deliveries are waiting for a retry\. The retr.* due .*\d:\d\d/)).toBeVisible();
  await expect(page.getByRole("heading", { name: en.guide.underWay })).toBeVisible();
  await expectAccessible(page);
  await expectNoHorizontalScroll(page);
});

test("a recovery filtered by time is counted, and its outcomes are unchanged by a reload and other redeliveries", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.createHeldDeliveries(webhook, 2);
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByRole("img", { name: /Held 2/ })).toBeVisible();
  await page.getByRole("checkbox", { name: en.recovery.narrow }).check();
  await getField(page, en.recovery.since).fill("2999-01-01T00:00");
  await expect(page.getByText("None of them is that recent.")).toBeVisible();
  await expect(getButton(page, en.recovery.start)).toBeDisabled();
  await getField(page, en.recovery.since).fill("2020-01-01T00:00");
  await expect(page.getByText("2 of them will be sent.")).toBeVisible();
  await getButton(page, en.recovery.start).click();

  const [delivered] = await project.waitForDeliveries(webhook, 2, "succeeded");
  await project.callApi("POST", `/webhooks/${webhook}/deliveries/${delivered!.id}/redeliver`);
  await project.waitForDeliveries(webhook, 3, "succeeded");
  await page.goto("about:blank");
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText("2 events were queued again.")).toBeVisible();
  await expect(page.getByRole("list", { name: en.run.outcomes })).toContainText("Delivered 2");
  await expect(page.locator(".legend")).toHaveText(["Succeeded 3", "Succeeded 3"]);
  await expect(page.getByText("2 recovered deliveries are counted by the new result.")).toBeVisible();
});
