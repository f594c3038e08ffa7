import en from "../src/i18n/en.json" with { type: "json" };
import { getButton, getField, getRows } from "./support/controls";
import { expect, expectAccessible, test } from "./support/fixtures";

test("a double click redelivers once, even if the first request has already completed", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent();
  const [delivery] = await project.waitForDeliveries(webhook, 1, "succeeded");
  await page.goto(await project.createPageUrl({ webhook, delivery: delivery!.id }));
  const posts: string[] = [];
  page.on("request", (request) => request.method() === "POST" && posts.push(request.url()));

  await getButton(page, en.delivery.redeliver).click();
  await expect(page.getByRole("link", { name: "an earlier delivery" })).toBeVisible();
  await expect(page.getByRole("dialog").getByRole("status").first()).toContainText(en.status.succeeded);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  expect(await project.listDeliveries(webhook)).toHaveLength(2);
  expect(posts).toHaveLength(1);
});

test("redelivering a pending delivery requires confirmation", async ({ page, project, receiver }) => {
  receiver.response = { status: 503, headers: { "retry-after": "600" } };
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent();
  const [delivery] = await project.waitForDeliveries(webhook, 1, "pending");
  await page.goto(await project.createPageUrl({ webhook, delivery: delivery!.id }));
  await getButton(page, en.delivery.redeliver).dblclick();
  await expect(page.getByText(en.delivery.stillPending)).toBeVisible();
  expect(await project.listDeliveries(webhook)).toHaveLength(1);
  await getButton(page, en.delivery.redeliverAnyway).click();
  await project.waitForDeliveries(webhook, 2);
});

test("a delivery waiting for a rate-limit permit shows that reason", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url, rate_limit_per_minute: 1 });
  for (let count = 0; count < 3; count++) await project.publishEvent();
  await project.waitForDeliveries(webhook, 3);
  await page.goto(await project.createPageUrl({ webhook }));
  await getRows(page).filter({ hasText: en.history.waiting.turn }).first().getByRole("link").click();
  await expect(page.getByText(en.delivery.waiting.turn)).toBeVisible();
});

test("a redirect's target is shown, without its query", async ({ page, project, receiver }) => {
  receiver.response = { status: 301, headers: { location: `${receiver.url}/moved?key=private` } };
  await page.goto(await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url }) }));
  await getButton(page, en.test.send).click();
  await page.getByRole("link", { name: en.test.details }).click();
  await expect(page.locator(".diagnosis")).toContainText(
    `${en.delivery.location}${receiver.url}/moved${en.delivery.advice}`,
  );
});

test("a test delivery can use any event type", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url }) }));
  await getField(page, en.test.event).selectOption("github.pr_merged");
  await getButton(page, en.test.send).click();
  await expect(getRows(page)).toContainText([/Succeeded.*Pull request merged.*HTTP 200 · test/]);
  expect(receiver.requests).toMatchObject([{ headers: { "x-task-event": "github.pr_merged", "x-task-test": "true" } }]);
});

test("the preview shows why an event would be skipped", async ({ page, project, receiver }) => {
  const filter = { "task.priority": ["low"] };
  const webhook = await project.addWebhook({ url: receiver.url, events: ["task.*"], filter });
  await page.goto(await project.createPageUrl({ webhook }));
  await getButton(page, en.preview.title).click();
  await getField(page, en.preview.pick).selectOption("sprint.started");
  await expect(page.getByText(en.preview.reasons.not_subscribed)).toBeVisible();
  await getField(page, en.preview.pick).selectOption("task.created");
  await expect(page.getByText('In this event, task.priority holds "high".')).toBeVisible();
  await expectAccessible(page);

  const event = getField(page, en.preview.event);
  await event.fill((await event.inputValue()).replace('"high"', '"low"'));
  await expect(page.getByText(en.preview.accepted)).toBeVisible();
  await event.fill("{");
  await expect(page.getByText(en.preview.badEvent)).toBeVisible();
  expect(await project.listDeliveries(webhook)).toEqual([]);
});

test("the form previews its unsaved conditions against an event", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url, exclude: { "task.priority": ["low"] } });
  await project.publishEvent("task.created", '"task":{"seq_id":7,"title":"Urgent","priority":"high"}');
  const [recent] = await project.waitForDeliveries(webhook, 1);
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await page.getByText(en.preview.tryCondition).click();
  await getField(page, en.preview.pick).selectOption(recent!.id);
  await expect(page.getByText(en.preview.accepted)).toBeVisible();

  await getField(page, en.filter.priority.label).fill("low, high");
  await expect(page.getByText(en.preview.reasons.exclude)).toBeVisible();
  await getButton(page, en.form.save).click();
  await expect(page.getByText('Except if task.priority = "low" | "high"')).toBeVisible();
});
