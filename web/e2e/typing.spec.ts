// Tests that form input survives slow saves and concurrent changes. `framed.spec.ts` covers token expiry.

import en from "../src/i18n/en.json" with { type: "json" };
import { addHeader, getButton, getField, fillNewWebhook, toggleAdvancedSection } from "./support/controls";
import { expect, test } from "./support/fixtures";
import { holdRequests, WEBHOOK_LIST_PATH, WEBHOOK_PATH } from "./support/network";

test("input entered during a slow creation or edit is kept for the next save", async ({ page, project, receiver }) => {
  const description = getField(page, en.form.description);
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  const releaseCreation = await holdRequests(page, "POST", WEBHOOK_LIST_PATH);
  await getButton(page, en.form.create).click();
  await description.fill("first");
  releaseCreation();
  await getButton(page, en.secret.done).click();
  await expect(page.getByText(en.form.partlySaved)).toBeVisible();

  const releaseEdit = await holdRequests(page, "PUT", WEBHOOK_PATH);
  await getButton(page, en.form.save).click();
  await description.fill("first and second");
  releaseEdit();
  await expect(page.getByText(en.form.partlySaved)).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ description: "first" }]);

  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "first and second" })).toBeVisible();
});

test("an edit of a webhook that another user deletes can be saved as a new webhook", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await getField(page, en.form.description).fill("typed");
  await project.callApi("DELETE", `/webhooks/${webhook}`);
  await page.keyboard.press("Enter");
  await expect(page.getByText(en.form.deleted)).toBeVisible();

  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  expect(await project.listWebhooks()).toMatchObject([{ url: receiver.url, description: "typed" }]);
});

test("two administrators each add a header and an event, and all four are kept", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, events: ["task.created"] });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await page.getByRole("checkbox", { name: "task.deleted" }).check();
  await toggleAdvancedSection(page);
  await addHeader(page, "X-Mine", "mine");
  const concurrentChanges = { events: ["task.created", "sprint.started"], headers: { "X-Theirs": "theirs" } };
  await project.callApi("PUT", `/webhooks/${webhook}`, concurrentChanges);

  await getButton(page, en.form.save).click();
  await expect(page.getByText(en.conflict.title)).toBeVisible();
  await getButton(page, en.form.save).click();
  await getButton(page, en.test.send).click();
  await expect.poll(() => receiver.requests).toMatchObject([{ headers: { "x-mine": "mine", "x-theirs": "theirs" } }]);
  expect(await project.listWebhooks()).toMatchObject([{ events: ["task.created", "sprint.started", "task.deleted"] }]);
});

test("a reload requires confirmation while a one-time secret is displayed", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await getButton(page, en.form.create).click();
  await expect(page).toHaveURL(/webhook=/);

  const dialogPromise = page.waitForEvent("dialog");
  await page.evaluate(() => void setTimeout(() => location.reload()));
  await (await dialogPromise).dismiss();
  await expect(page.getByText(/^whsec_/)).toBeVisible();
});
