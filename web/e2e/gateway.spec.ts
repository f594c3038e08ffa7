// Tests for requests that time out, or that API Gateway rejects before the API responds.

import type { Route } from "@playwright/test";
import en from "../src/i18n/en.json" with { type: "json" };
import { getButton, clickMoreAction, fillNewWebhook, advanceClockUntilVisible } from "./support/controls";
import { expect, test } from "./support/fixtures";
import { respondAsGateway, holdRequests, interceptRequests, WEBHOOK_LIST_PATH, WEBHOOK_PATH } from "./support/network";

test("a mutation that is throttled on every attempt is reported as rejected", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await interceptRequests(page, "POST", WEBHOOK_LIST_PATH, (route) => respondAsGateway(route, 429));
  await getButton(page, en.form.create).click();
  await expect(page.getByText(en.problem.busy)).toBeVisible();
  await page.getByRole("link", { name: en.common.cancel }).click();
  await expect(page.getByRole("dialog")).toContainText(en.leave.text);
});

for (const status of [503, 504] as const) {
  test(`a ${status} leaves the outcome unknown, even if the retries are throttled`, async ({
    page,
    project,
    receiver,
  }) => {
    await page.goto(await project.createPageUrl({ view: "new" }));
    await fillNewWebhook(page, receiver.url);
    const stopIntercepting = await interceptRequests(page, "POST", WEBHOOK_LIST_PATH, (route) =>
      respondAsGateway(route, 429),
    );
    const forwardThenFail = (route: Route) => route.fetch().then(() => respondAsGateway(route, status));
    await interceptRequests(page, "POST", WEBHOOK_LIST_PATH, forwardThenFail, 1);
    await getButton(page, en.form.create).click();
    await expect(page.getByText(en.problem.unconfirmed)).toBeVisible();

    stopIntercepting();
    await getButton(page, en.form.create).click();
    await expect(page.getByText(/^whsec_/)).toBeVisible();
    expect(await project.listWebhooks()).toHaveLength(1);
  });
}

test("a query is retried silently after transient gateway errors", async ({ page, project }) => {
  await interceptRequests(page, "GET", WEBHOOK_LIST_PATH, (route) => respondAsGateway(route, 503), 1);
  await interceptRequests(page, "GET", WEBHOOK_LIST_PATH, (route) => respondAsGateway(route, 429), 1);
  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.list.empty)).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a hanging deletion shows a slow notice, cannot be cancelled, and times out as unconfirmed without a retry", async ({
  page,
  project,
  receiver,
}) => {
  await page.clock.install();
  await page.goto(await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url }) }));
  let attemptCount = 0;
  await interceptRequests(page, "DELETE", WEBHOOK_PATH, () => attemptCount++);
  await clickMoreAction(page, en.webhook.delete);
  await getButton(page, en.delete.confirm).click();
  await expect(getButton(page, en.common.cancel)).toBeDisabled();
  await page.keyboard.press("Escape");
  await expect.poll(() => attemptCount).toBe(1);

  await page.clock.fastForward(6000);
  await expect(page.getByText(en.problem.slow)).toBeVisible();
  await page.clock.fastForward(30_000);
  await expect(page.getByText(en.problem.unconfirmed)).toBeVisible();
  await expect(getButton(page, en.common.cancel)).toHaveCount(0);
  expect(attemptCount).toBe(1);
});

test("a hanging query shows a slow notice, and offers a retry after the timeout", async ({ page, project }) => {
  await page.clock.install();
  await holdRequests(page, "GET", WEBHOOK_LIST_PATH);
  await page.goto(await project.createPageUrl());
  await advanceClockUntilVisible(page, page.getByText(en.common.stillLoading));
  await page.clock.fastForward(35_000);
  await expect(page.getByRole("alert")).toHaveText(en.problem.timeout + en.common.retry);
});

test("the initial load fetches one language and no form chunk, and a failed chunk load shows an error", async ({
  page,
  project,
}) => {
  await page.clock.install();
  const scripts: string[] = [];
  page.on("request", (request) => scripts.push(...(/assets\/(\w+)-.*\.js$/.exec(request.url())?.slice(1) ?? [])));
  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.list.empty)).toBeVisible();
  expect(scripts.filter((name) => ["en", "ja", "FormPage"].includes(name))).toEqual(["en"]);

  await interceptRequests(page, "GET", /assets\/FormPage/, (route) => respondAsGateway(route, 503));
  await page.getByRole("link", { name: en.list.add }).click();
  await advanceClockUntilVisible(page, page.getByText(en.common.unloaded));
  await page.goBack();
  await expect(page.getByText(en.list.empty)).toBeVisible();
});
