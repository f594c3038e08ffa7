// In these tests each mutation reaches the API, and its response is dropped.

import { createHmac, randomUUID } from "node:crypto";
import type { Page } from "@playwright/test";
import en from "../src/i18n/en.json" with { type: "json" };
import { getButton, clickMoreAction, getField, fillNewWebhook } from "./support/controls";
import { expect, test } from "./support/fixtures";
import { dropResponses, WEBHOOK_LIST_PATH, WEBHOOK_PATH } from "./support/network";
import type { Receiver } from "./support/receiver";

test("a creation is retried automatically, creates one webhook and shows its secret", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await dropResponses(page, "POST", WEBHOOK_LIST_PATH, 2);
  await fillNewWebhook(page, receiver.url);
  await getButton(page, en.form.create).click();
  const secret = await page.getByText(/^whsec_/).innerText();
  expect(await project.listWebhooks()).toHaveLength(1);
  await project.publishEvent();
  await expectSignedBy(receiver, secret);
});

test("an unconfirmed creation is reported, and a manual retry creates no duplicate", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await createWithDroppedResponses(page, receiver.url);
  await getButton(page, en.form.create).click();
  await expect(page.getByText(/^whsec_/)).toBeVisible();
  expect(await project.listWebhooks()).toHaveLength(1);
});

test("retrying an unconfirmed creation with different settings edits the first webhook", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await createWithDroppedResponses(page, receiver.url);
  await getField(page, en.form.description).fill("second thoughts");
  await getButton(page, en.form.create).click();
  await expect(page.getByText(/^whsec_/)).toBeVisible();
  await getButton(page, en.secret.done).click();
  await expect(page.getByText(en.form.partlySaved)).toBeVisible();
  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "second thoughts" })).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ description: "second thoughts" }]);
});

test("leaving after an unconfirmed creation warns of the unknown outcome, and a new form creates a second webhook", async ({
  page,
  project,
  receiver,
}) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await createWithDroppedResponses(page, receiver.url);
  await page.getByRole("link", { name: en.common.cancel }).click();
  await expect(page.getByRole("dialog")).toContainText(en.leave.unconfirmedText);
  await getButton(page, en.leave.anyway).click();

  await page.getByRole("link", { name: en.list.add }).click();
  await fillNewWebhook(page, receiver.url);
  await getButton(page, en.form.create).click();
  await expect(page.getByText(/^whsec_/)).toBeVisible();
  expect(await project.listWebhooks()).toHaveLength(2);
});

test("a test delivery after an unconfirmed one is sent as a new request", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url }) }));
  await clickWithDroppedResponses(page, /\/test$/, en.test.send);
  await expect.poll(() => receiver.requests).toHaveLength(1);
  receiver.response = { status: 404 };
  await getButton(page, en.test.send).click();
  await expect(page.getByText("The test failed.")).toBeVisible();
});

test("a recovery after an unconfirmed one sends the deliveries held since", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.createHeldDeliveries(webhook, 1);
  await page.goto(await project.createPageUrl({ webhook }));
  await dropResponses(page, "POST", /\/recover$/, 4);
  let droppedCount = 0;
  page.on("requestfailed", (request) => (droppedCount += Number(request.method() === "POST")));
  await getButton(page, en.recovery.start).click();
  await expect.poll(() => droppedCount).toBe(4);
  await project.waitForDeliveries(webhook, 1, "succeeded");
  await page.getByRole("link", { name: en.webhook.back }).click();

  await project.createHeldDeliveries(webhook, 2);
  await page.goBack();
  await expect(page.getByText("2 events are waiting to be recovered.")).toBeVisible();
  await getButton(page, en.recovery.start).click();
  await project.waitForDeliveries(webhook, 3, "succeeded");
});

test("an unconfirmed rotation's secret is hidden once replaced, and a reopened dialog rotates again", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  const rotateWithDroppedResponses = async (openDialog: () => Promise<void>) => {
    await openDialog();
    await page.getByRole("radio", { name: en.rotate.none }).check();
    await clickWithDroppedResponses(page, /\/rotate-secret$/, en.rotate.confirm);
    await project.callApi("PUT", `/webhooks/${webhook}`, { secret: randomUUID() });
  };
  const reopenDialog = () => getButton(page, en.webhook.rotate).click();
  await page.goto(await project.createPageUrl({ webhook }));
  await rotateWithDroppedResponses(() => clickMoreAction(page, en.webhook.rotate));
  await getButton(page, en.rotate.confirm).click();
  await expect(page.getByRole("dialog", { name: en.secret.replacedTitle })).toBeVisible();
  await getButton(page, en.common.close).click();

  await rotateWithDroppedResponses(reopenDialog);
  await expect(getButton(page, en.common.cancel)).toHaveCount(0);
  await getButton(page, en.common.close).last().click();
  await reopenDialog();
  await page.getByRole("radio", { name: en.rotate.none }).check();
  await getButton(page, en.rotate.confirm).click();
  const secret = await page.getByText(/^whsec_/).innerText();
  await project.publishEvent();
  await expectSignedBy(receiver, secret);
});

test("a retried redelivery creates one delivery", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent();
  const [delivery] = await project.waitForDeliveries(webhook, 1, "succeeded");
  await page.goto(await project.createPageUrl({ webhook, delivery: delivery!.id }));
  await dropResponses(page, "POST", /\/redeliver$/, 2);
  await getButton(page, en.delivery.redeliver).click();
  await expect(page.getByRole("link", { name: "an earlier delivery" })).toBeVisible();
  expect(await project.listDeliveries(webhook)).toHaveLength(2);
});

test("a retried rotation rotates once and shows the new secret", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl({ webhook }));
  await dropResponses(page, "POST", /\/rotate-secret$/, 1);
  await clickMoreAction(page, en.webhook.rotate);
  await page.getByRole("radio", { name: en.rotate.none }).check();
  await getButton(page, en.rotate.confirm).click();
  const secret = await page.getByText(/^whsec_/).innerText();
  await project.publishEvent();
  await expectSignedBy(receiver, secret);
  expect(await project.callApi("GET", "/audit")).toMatchObject({
    items: [{ action: "secret_rotated" }, { action: "created" }],
  });
});

test("an unconfirmed deactivation shows the webhook's actual state", async ({ page, project, receiver }) => {
  await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl());
  await dropResponses(page, "POST", /\/toggle$/);
  await page.getByRole("switch").click();
  await getButton(page, en.pause.confirm).click();
  await expect(page.getByText(en.problem.unconfirmed)).toBeVisible();
  await expect(page.getByText(en.health.paused)).toBeVisible();
  await expect(page.getByRole("switch")).not.toBeChecked();
});

test("a retried edit is not reported as a conflict", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await dropResponses(page, "PUT", WEBHOOK_PATH, 1);
  await getField(page, en.form.description).fill("renamed");
  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "renamed" })).toBeVisible();
});

test("reverting a field after an unconfirmed edit sends the old value", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url, description: "old" });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  const stopIntercepting = await dropResponses(page, "PUT", WEBHOOK_PATH);
  await getField(page, en.form.description).fill("new");
  await getButton(page, en.form.save).click();
  await expect(page.getByText(en.problem.unconfirmed)).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ description: "new" }]);

  stopIntercepting();
  await getField(page, en.form.description).fill("old");
  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "old" })).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ description: "old" }]);
});

test("a retried deletion treats 404 as success", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl({ webhook }));
  await dropResponses(page, "DELETE", WEBHOOK_PATH, 1);
  await clickMoreAction(page, en.webhook.delete);
  await getButton(page, en.delete.confirm).click();
  await expect(page.getByText(en.list.empty)).toBeVisible();
});

async function createWithDroppedResponses(page: Page, url: string): Promise<void> {
  await fillNewWebhook(page, url);
  await clickWithDroppedResponses(page, WEBHOOK_LIST_PATH, en.form.create);
}

async function clickWithDroppedResponses(page: Page, path: RegExp, name: string): Promise<void> {
  const stopIntercepting = await dropResponses(page, "POST", path);
  await getButton(page, name).click();
  await expect(page.getByText(en.problem.unconfirmed)).toBeVisible();
  stopIntercepting();
}

async function expectSignedBy(receiver: Receiver, secret: string): Promise<void> {
  await expect.poll(() => receiver.requests).toHaveLength(1);
  const { body, headers } = receiver.requests[0]!;
  expect(headers["x-task-signature"]).toBe(`sha256=${createHmac("sha256", secret).update(body).digest("hex")}`);
}
