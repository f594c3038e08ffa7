import type { Webhook } from "../src/api/types";
import en from "../src/i18n/en.json" with { type: "json" };
import ja from "../src/i18n/ja.json" with { type: "json" };
import { getButton, getField, fillNewWebhook, toggleAdvancedSection } from "./support/controls";
import { ALL_RETRIES_TIMEOUT, expect, expectAccessible, expectNoHorizontalScroll, test } from "./support/fixtures";
import { modifyResponses, WEBHOOK_LIST_PATH } from "./support/network";

test.beforeEach(({ project }) => void (project.sendsInOrder = true));

test("ordering is selected at creation, replaces max_in_flight, and cannot be changed", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await getField(page, en.form.inFlight).fill("5");
  await getField(page, en.order.keep).check();
  await expect(getField(page, en.form.inFlight)).toBeHidden();
  await expect(getField(page, en.form.rate)).toHaveAccessibleDescription(en.form.orderedRateHelp);
  await expectAccessible(page);
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  await expect(page.getByText(en.settingsSummary.ordered, { exact: true })).toBeVisible();

  await page.getByRole("link", { name: en.webhook.edit, exact: true }).click();
  await toggleAdvancedSection(page);
  await expect(page.getByText(en.order.fixed)).toBeVisible();
  await expect(getField(page, en.order.keep)).toBeHidden();
  expect(await project.listWebhooks()).toMatchObject([{ ordered: true, max_in_flight: null }]);
});

test("ordering is not offered on a stack without the ordered queue", async ({ page, project }) => {
  const source_addresses = ["203.0.113.7"];
  await modifyResponses<object>(page, /\/service$/, (service) => ({
    ...service,
    source_addresses,
    has_ordered_events: false,
  }));
  await page.goto(await project.createPageUrl({ view: "new" }));
  await expect(page.getByText("203.0.113.7")).toBeAttached();
  await toggleAdvancedSection(page);
  await expect(getField(page, en.form.inFlight)).toBeVisible();
  await expect(getField(page, en.order.keep)).toBeHidden();
});

test("a blocking event can be skipped, and reactivation delivers the remaining events in order @server", async ({
  page,
  project,
  receiver,
}) => {
  receiver.responseByEvent = { "task.created": { status: 400 } };
  const webhook = await project.addWebhook({ url: receiver.url, ordered: true });
  await project.publishEvent("task.created", '"task":{"seq_id":42,"title":"Poison"}');
  const remainingBodies = [await project.publishEvent("task.updated"), await project.publishEvent("task.deleted")];
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.health.deactivated)).toBeVisible(ALL_RETRIES_TIMEOUT);
  await expect(page.getByText(/This event is in the way: .*#42 Poison/)).toBeVisible();
  await expect(page.getByText(`${en.order.failed} 2 events wait behind it.`)).toBeVisible();
  await expect(page.getByText(en.guide.recover)).toBeHidden();
  await expectAccessible(page);

  receiver.requests = [];
  await getButton(page, en.order.skip).click();
  await expect(page.getByText("This event is in the way")).toBeHidden();
  await getButton(page, en.guide.switchOn).click();
  await expect(page.getByRole("heading", { name: en.guide.recovered })).toBeVisible(ALL_RETRIES_TIMEOUT);
  expect(receiver.requests.map(({ body }) => body)).toEqual(remainingBodies);
  await expect(page.locator(".strip .legend")).toHaveText("Succeeded 2");
});

test("an event that waits for its retry can be skipped, on a phone and in Japanese", async ({
  page,
  project,
  receiver,
}) => {
  await page.setViewportSize({ width: 360, height: 740 });
  receiver.responseByEvent = { "task.created": { status: 503, headers: { "retry-after": "600" } } };
  const webhook = await project.addWebhook({ url: receiver.url, ordered: true });
  await project.publishEvent("task.created");
  await project.publishEvent("task.updated");
  await project.waitForDeliveries(webhook, 2);
  await page.goto(await project.createPageUrl({ webhook, lang: "ja" }));
  await expect(page.getByText(`${ja.order.retrying} 後続の 1 件が待っています。`)).toBeVisible();
  await expectNoHorizontalScroll(page);
  await getButton(page, ja.order.skip).click();
  await expect(getButton(page, ja.order.skip)).toBeHidden();
  expect(await project.listDeliveries(webhook, "failed")).toMatchObject([{ event: "task.created" }]);
});

test("a deactivated ordered webhook always holds events, and warns of a gap once holding expires", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, ordered: true });
  await page.goto(await project.createPageUrl({ webhook }));
  await page.getByRole("switch").click();
  await expect(page.getByRole("dialog")).toContainText("For 30 days new events are held.");
  await expect(page.getByRole("radio")).toHaveCount(0);
  await getButton(page.getByRole("dialog"), en.pause.confirm).click();
  await expect(page.getByText(en.pause.holding)).toBeVisible();
  await expect(getButton(page, en.pause.stopKeeping)).toBeHidden();

  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1);
  await modifyResponses<{ items: Webhook[] }>(page, WEBHOOK_LIST_PATH, ({ items }) => ({
    items: items.map((item) => ({ ...item, is_holding: false })),
    next_cursor: null,
  }));
  await page.goto("about:blank");
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.order.gap)).toBeVisible();
  await expect(getButton(page, en.recovery.start)).toBeHidden();
});
