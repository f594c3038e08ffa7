import en from "../src/i18n/en.json" with { type: "json" };
import ja from "../src/i18n/ja.json" with { type: "json" };
import type { Page } from "@playwright/test";
import { getButton, getField, getRows } from "./support/controls";
import { expect, expectAccessible, expectNoHorizontalScroll, test } from "./support/fixtures";

test("the history is paginated, and Back restores its filters and open delivery @server", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent("sprint.started");
  for (let count = 0; count < 29; count++) await project.publishEvent();
  await project.waitForDeliveries(webhook, 30);

  await page.goto(await project.createPageUrl({ webhook }));
  await expect(getRows(page)).toHaveCount(25);
  await page.getByRole("button", { name: en.history.older }).click();
  await expect(getRows(page)).toHaveCount(30);
  await expect(getRows(page).last()).toContainText("Sprint started");
  await expect(page.getByRole("heading", { name: en.history.title })).toBeFocused();

  await page.getByRole("combobox", { name: en.history.event, exact: true }).selectOption("sprint.started");
  await expect(getRows(page)).toHaveCount(1);
  await page.getByRole("combobox", { name: en.history.status }).selectOption("failed");
  await expect(page.getByText(en.history.noMatch)).toBeVisible();
  await page.goBack();
  await page.getByRole("link", { name: "sprint.started" }).click();
  await page.getByRole("button", { name: en.common.close }).click();
  await page.getByRole("link", { name: en.webhook.back }).click();

  await page.goBack();
  await expect(page.getByRole("combobox", { name: en.history.event, exact: true })).toHaveValue("sprint.started");
  await page.goBack();
  await expect(page.getByRole("dialog")).toContainText("sprint.started");
});

test("loaded rows are kept when a refresh adds newer ones", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  for (let count = 0; count < 26; count++) await project.publishEvent();
  await project.waitForDeliveries(webhook, 26);
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(getRows(page)).toHaveCount(25);
  const lastLink = getRows(page).last().getByRole("link");
  const oldest = await lastLink.evaluate((link: HTMLAnchorElement) => link.href);

  for (let count = 0; count < 3; count++) await project.publishEvent();
  await project.waitForDeliveries(webhook, 29);
  await getButton(page, en.history.refresh).click();
  await expect(getRows(page)).toHaveCount(28);
  await expect(lastLink).toHaveJSProperty("href", oldest);
  await getButton(page, en.history.older).click();
  await expect(getRows(page)).toHaveCount(29);
});

test("a search continues through empty pages, shows its progress, and can be stopped", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent("task.created", '"task":{"seq_id":7,"title":"バグ"}');
  await project.waitForDeliveries(webhook, 1);
  const history = await prependEmptyPages(page);

  await page.goto(await project.createPageUrl({ webhook }));
  await page.getByRole("searchbox").fill("バグ".normalize("NFD"));
  await getButton(page, en.search.submit).click();
  await expect.poll(() => history.pagesRead).toBeGreaterThan(10);
  await expect(page.getByText(/^0 found. Looked back to May/)).toBeVisible();
  await getButton(page, en.history.stop).click();
  await expect(getButton(page, en.history.searchOn)).toBeEnabled();
  const pagesRead = history.pagesRead;
  await expectAccessible(page);
  expect(history.pagesRead).toBeLessThanOrEqual(pagesRead + 1);

  history.isEndless = false;
  await getButton(page, en.history.searchOn).click();
  await expect(getRows(page)).toContainText(["#7 バグ"]);
  await expect(page.getByText("1 found. There are no more.")).toBeVisible();
});

test("a time range filters the search in the user's time zone", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1);
  await page.goto(await project.createPageUrl({ webhook }));
  await getButton(page, en.search.range).click();
  await getField(page, en.range.since).fill("2020-01-01T09:00");
  await getField(page, en.range.until).fill("2020-01-01T08:00");
  await expect(page.getByText(en.range.backwards)).toBeVisible();
  await getField(page, en.range.until).fill("2020-01-02T09:00");
  await getButton(page, en.search.submit).click();
  await expect(page.getByText(en.history.noMatch)).toBeVisible();
  expect(new URL(page.url()).searchParams.get("since")).toBe("2020-01-01T00:00:00.000Z");
  await getButton(page, en.search.anyTime).click();
  await expect(getRows(page)).toHaveCount(1);
});

test("the Failed filter links to the pending deliveries that it excludes", async ({ page, project, receiver }) => {
  receiver.response = { status: 503, headers: { "retry-after": "600" } };
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1, "pending");
  await page.goto(await project.createPageUrl({ webhook, status: "failed" }));
  await page.getByRole("link", { name: "under Pending" }).click();
  await expect(getRows(page)).toContainText([`HTTP 503 · ${en.history.waiting.retry}`]);
});

test.describe("in a narrow Japanese browser", () => {
  test.use({ locale: "ja-JP", viewport: { width: 360, height: 740 } });

  test("filter labels are not truncated, and event labels are translated", async ({ page, project, receiver }) => {
    const webhook = await project.addWebhook({ url: receiver.url });
    await project.publishEvent();
    await project.waitForDeliveries(webhook, 1);
    await page.goto(await project.createPageUrl({ webhook }));
    await expect(getRows(page)).toContainText(["タスクが作成されました"]);
    for (const label of [ja.history.status, ja.history.event]) {
      const spareWidth = await page
        .getByRole("combobox", { name: label, exact: true })
        .evaluate((select: HTMLSelectElement) => {
          const canvas = document.createElement("canvas").getContext("2d")!;
          canvas.font = getComputedStyle(select).font;
          return select.clientWidth - canvas.measureText(select.selectedOptions[0]!.text).width;
        });
      // The select's padding and arrow need 36 px.
      expect(spareWidth).toBeGreaterThanOrEqual(36);
    }
    await expectNoHorizontalScroll(page);
  });
});

/** Mocks empty search pages until `isEndless` is set to false, as a history of 100,000 deliveries would return. */
async function prependEmptyPages(page: Page) {
  const history = { pagesRead: 0, isEndless: true };
  await page.route(/\/deliveries\?.*q=/, async (route) => {
    const url = new URL(route.request().url());
    url.searchParams.delete("cursor");
    if (!history.isEndless) return route.continue({ url: url.href });
    history.pagesRead += 1;
    const searched_to = new Date(Date.parse("2026-05-27T10:00:00Z") - history.pagesRead * 60_000);
    await route.fulfill({ json: { items: [], next_cursor: `page-${history.pagesRead}`, searched_to } });
  });
  return history;
}

test("resubmitting the same search finds new deliveries", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl({ webhook, q: "invoice" }));
  await expect(page.getByText(en.history.noMatch)).toBeVisible();
  await project.publishEvent("task.created", '"task":{"title":"Send the invoice"}');
  await project.waitForDeliveries(webhook, 1);
  await getButton(page, en.search.submit).click();
  await expect(getRows(page)).toHaveCount(1);
});
