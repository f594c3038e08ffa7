import en from "../src/i18n/en.json" with { type: "json" };
import ja from "../src/i18n/ja.json" with { type: "json" };
import { getButton, getRows } from "./support/controls";
import { expect, expectAccessible, expectNoHorizontalScroll, test } from "./support/fixtures";

const TASK = '"task":{"id":"3f2b8c1e-5a4d-4e7b-9c60-1d8e2f7a6b35","seq_id":42,"title":"ＣＳＶ出力を直す"}';

test("an event's row shows each webhook's outcome at the time of publication", async ({ page, project, receiver }) => {
  const mirror = await project.addWebhook({ url: receiver.url, description: "Mirror" });
  const urgent = await project.addWebhook({ url: receiver.url, description: "Urgent", filter: { urgent: [true] } });
  await project.publishEvent("task.created", TASK);
  await project.publishEvent();
  await project.waitForDeliveries(mirror, 2, "succeeded");
  await project.callApi("PUT", `/webhooks/${urgent}`, { filter: null });

  await page.goto(await project.createPageUrl());
  await page.getByRole("link", { name: en.search.title }).click();
  await expect(getRows(page)).toHaveCount(2);
  await page.getByRole("searchbox").fill("#42");
  await page.keyboard.press("Enter");
  await expect(getRows(page)).toHaveCount(1);
  await expect(getRows(page)).toContainText(`${en.status.succeeded} Mirror`);
  await expect(getRows(page)).toContainText(`${en.log.notSent} Urgent · ${en.log.reasons.filter}`);
  await expectAccessible(page);

  await getRows(page).getByRole("link").click();
  await page.getByRole("link", { name: en.log.openDelivery }).click();
  await expect(page.getByRole("dialog")).toContainText("HTTP 200");
  await getButton(page, en.common.close).click();
  await expectAccessible(page);
  await page.getByRole("link", { name: en.delivery.allAbout }).click();
  await expect(page.getByRole("searchbox")).toHaveValue("3f2b8c1e-5a4d-4e7b-9c60-1d8e2f7a6b35");
  await expect(getRows(page)).toHaveCount(1);
});

test("missed events can be sent to a new webhook from the event drawer", async ({ page, project, receiver }) => {
  const old = await project.addWebhook({ url: receiver.url });
  await project.publishEvent("task.created", TASK);
  await project.waitForDeliveries(old, 1);
  const webhook = await project.addWebhook({ url: receiver.url, description: "Newcomer" });

  await page.goto(await project.createPageUrl({ view: "search" }));
  await getRows(page).getByRole("link").click();
  const outcome = page.getByRole("listitem").filter({ hasText: "Newcomer" });
  await expect(outcome).toContainText(en.log.reasons.later);
  await getButton(outcome, en.webhook.missing).click();
  await expect(page.getByText("1 event will be sent.")).toBeVisible();
  await getButton(page, en.missing.start).click();
  await expect(outcome).toContainText(en.status.succeeded, { timeout: 60_000 });

  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByRole("heading", { name: en.run.missing.title })).toBeVisible();
  await expect(page.getByRole("list", { name: en.run.outcomes })).toContainText(`${en.run.delivered} 1`);
});

test("a delivery can be cancelled, and an event erased after a warning", async ({ page, project, receiver }) => {
  receiver.response = { status: 503, headers: { "retry-after": "600" } };
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent("task.created", TASK);
  const [delivery] = await project.waitForDeliveries(webhook, 1, "pending");

  await page.goto(await project.createPageUrl({ webhook, delivery: delivery!.id }));
  await getButton(page, en.delivery.cancel).click();
  await expect(page.getByRole("dialog").getByRole("status").first()).toContainText(en.status.cancelled);
  await page.getByRole("link", { name: en.delivery.seeEvent }).click();
  await expect(getRows(page)).toContainText([en.status.cancelled]);

  await getRows(page).getByRole("link").click();
  await getButton(page, en.erase.open).click();
  await expect(page.getByText(en.erase.warning)).toBeVisible();
  await page.keyboard.press("Escape");
  await getButton(page, en.erase.open).click();
  await expectAccessible(page);
  await getButton(page, en.erase.confirm).click();
  await expect(page.getByRole("dialog").getByRole("status").last()).toContainText("This event was erased");
  await expect(page.getByText("出力")).toHaveCount(0);

  await page.getByRole("link", { name: en.log.openDelivery }).click();
  await expect(page.getByRole("dialog")).toContainText(delivery!.id);
  await expect(getButton(page, en.delivery.redeliver)).toHaveCount(0);
  await expect(page.getByText("出力")).toHaveCount(0);
});

test("the search page lists deliveries if the event log is disabled", async ({ page, project, receiver }) => {
  await project.addWebhook({ url: receiver.url });
  await page.route("**/service", async (route) => {
    await route.fulfill({ json: { ...(await project.callApi<object>("GET", "/service")), event_log_days: 0 } });
  });
  await page.goto(await project.createPageUrl({ view: "search" }));
  await expect(page.getByRole("heading", { name: en.search.everywhere })).toBeVisible();
  await expect(page.getByRole("link", { name: en.search.toEvents })).toHaveCount(0);
});

test.describe("in a narrow Japanese browser", () => {
  test.use({ locale: "ja-JP", viewport: { width: 360, height: 740 } });

  test("searching for a row's text finds that row, and a read-only user cannot erase it", async ({
    page,
    project,
    receiver,
  }) => {
    project.userClaims.webhooks_access = "read";
    const webhook = await project.addWebhook({ url: receiver.url });
    await project.publishEvent("task.created", TASK);
    await project.publishEvent();
    await project.waitForDeliveries(webhook, 2);

    await page.goto(await project.createPageUrl({ view: "search" }));
    await expect(getRows(page)).toContainText(["タスクが作成されました", "タスクが作成されました"]);
    for (const text of await getRows(page).locator(".event").allInnerTexts()) {
      await page.getByRole("searchbox").fill(text.replaceAll("\n", " "));
      await page.keyboard.press("Enter");
      await expect(getRows(page).locator(".event")).toHaveText([text], { useInnerText: true });
    }
    await expectNoHorizontalScroll(page);
    await getRows(page).getByRole("link").click();
    await expect(page.getByRole("link", { name: ja.log.openDelivery })).toBeVisible();
    await expect(getButton(page, ja.erase.open)).toHaveCount(0);
  });
});
