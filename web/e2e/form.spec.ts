import en from "../src/i18n/en.json" with { type: "json" };
import ja from "../src/i18n/ja.json" with { type: "json" };
import { addHeader, getButton, getField, fillNewWebhook, toggleAdvancedSection } from "./support/controls";
import { expect, expectAccessible, expectNoHorizontalScroll, test } from "./support/fixtures";

test.describe("in a narrow Japanese browser", () => {
  test.use({ locale: "ja-JP", viewport: { width: 360, height: 740 } });

  test("the API's validation errors are shown next to their fields", async ({ page, project }) => {
    await page.goto(await project.createPageUrl({ view: "new" }));
    const url = page.getByLabel(ja.form.url, { exact: true });
    await url.fill("example.com/hook");
    await expect(page.getByRole("checkbox", { name: "タスクのすべてのイベント" })).toBeVisible();
    await page.getByRole("button", { name: "task.updated の例" }).click();
    await expect(page.getByRole("group", { name: "task.updated の例" })).toContainText('"old_value": "Backlog"');
    await toggleAdvancedSection(page, ja.form.advanced);
    await addHeader(page, "Host", "x", ja.headers.add);
    await page.getByLabel(ja.form.rate).fill("７００００");
    await toggleAdvancedSection(page, ja.form.advanced);
    await page.getByRole("button", { name: ja.form.create }).click();

    const errors = ja.fieldErrors;
    await expect(url).toBeFocused();
    for (const [field, error] of [
      [url, errors.url.invalid_url],
      [page.getByRole("group", { name: ja.form.events }), errors.events.empty],
      [page.getByRole("group", { name: ja.headers.title }), errors.headers.reserved_header],
      [page.getByLabel(ja.form.rate), errors.rate_limit_per_minute.out_of_range],
    ] as const) {
      await expect(field).toHaveAccessibleDescription(new RegExp(error));
    }
    await expectAccessible(page);
    await expectNoHorizontalScroll(page);

    await url.fill("https://deploy:2024#spring@hooks.invalid/in");
    await expect(page.getByText(errors.url.invalid_url)).toBeHidden();
    await expect(page.getByText(errors.events.empty)).toBeVisible();
    await page.getByRole("button", { name: ja.form.create }).click();
    await expect(page.getByText(errors.url.bare_password)).toBeVisible();
  });
});

test("a pasted chat URL selects its format, and a preset filter needs no JSON", async ({ page, project }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  // The test publishes no events to this project, so no request reaches this URL.
  await page.getByLabel(en.form.url, { exact: true }).fill("https://hooks.slack.com/services/T0/B0/private");
  await expect(page.getByRole("radio", { name: "Slack" })).toBeChecked();
  await page.getByRole("checkbox", { name: "task.created" }).check();
  await page.getByRole("checkbox", { name: "task.updated" }).check();
  await page.getByRole("group", { name: en.filter.titles.filter }).getByLabel(en.filter.status.choice).check();
  await page.getByLabel(en.filter.status.label).fill("Done, In Review");
  await expect(page.getByText(/will not be sent: task.created$/)).toBeVisible();
  await page.getByRole("button", { name: en.form.create }).click();
  await page.getByRole("button", { name: en.secret.done }).click();

  await expect(page.locator("main")).not.toContainText("private");
  const filter = { "changes.field": ["status"], "changes.new_value": ["Done", "In Review"] };
  expect(await project.listWebhooks()).toMatchObject([{ format: "slack", rate_limit_per_minute: 30, filter }]);
  await expect(
    page.getByText('Only if changes.field = "status" & changes.new_value = "Done" | "In Review"'),
  ).toBeVisible();
});

test("an edit preserves masked values and large integers in a filter", async ({ page, project, receiver }) => {
  const url = receiver.url.replace("//", "//bot:hunter2@");
  const webhook = await project.addWebhook({ url, headers: { "X-Key": "kept" } });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await page.getByRole("group", { name: en.filter.titles.filter }).getByLabel(en.filter.json.choice).check();
  await page.getByLabel(en.filter.json.label).fill('{"n": [9007199254740993]}');
  await addHeader(page, "X-Team", "added");
  await page.keyboard.press("Enter");

  await page.getByRole("link", { name: en.webhook.edit }).click();
  await expect(page.getByLabel(en.filter.json.label)).toHaveValue(/9007199254740993/);
  const body = await project.publishEvent("task.created", '"n":9007199254740993');
  const headers = { authorization: `Basic ${btoa("bot:hunter2")}`, "x-key": "kept", "x-team": "added" };
  await expect.poll(() => receiver.requests).toMatchObject([{ body, headers }]);
});

test("deletion requires confirmation, and works with the keyboard", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url, description: "Release bot" });
  await page.goto(await project.createPageUrl({ webhook }));
  await getButton(page, en.webhook.more).press("Enter");
  const deleteButton = page.getByRole("button", { name: en.webhook.delete, exact: true });
  await deleteButton.press("Enter");
  await expect(page.getByRole("button", { name: en.common.close })).toBeFocused();
  await expect(page.getByRole("dialog", { name: "Delete “Release bot”?" })).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(deleteButton).toBeFocused();
  await project.callApi("GET", `/webhooks/${webhook}`);

  await page.keyboard.press("Enter");
  await expect(page.getByRole("button", { name: en.common.close })).toBeFocused();
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByText(en.list.empty)).toBeVisible();
  await expect(page.getByRole("heading", { level: 1 })).toBeFocused();
});

test("a stored header value changes only after Replace is clicked @firefox", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url, headers: { A: "a", B: "b", C: "c" } });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await getField(page, "Value of header 1").pressSequentially(" x");
  await getButton(page, "Replace: Value of header 2").click();
  await page.keyboard.type(" ");
  await getButton(page, "Replace: Value of header 3").click();
  await page.keyboard.type(" new ");
  await getButton(page, en.form.save).click();
  await getButton(page, en.test.send).click();
  await expect.poll(() => receiver.requests).toMatchObject([{ headers: { a: "a", b: "b", c: "new" } }]);
});

test("a pasted secret is trimmed before it is saved", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await getField(page, en.form.secret).focus();
  await page.keyboard.insertText("my secret \n");
  await getField(page, en.form.inFlight).fill("１");
  await getButton(page, en.form.create).click();
  expect(await page.locator(".secret code").textContent()).toBe("my secret");
  expect(await project.listWebhooks()).toMatchObject([{ max_in_flight: 1 }]);
});

test("Back, a link and a reload all require confirmation when the form has unsaved input", async ({
  page,
  project,
}) => {
  await page.goto(await project.createPageUrl());
  await page.getByRole("link", { name: en.list.add }).click();
  const description = getField(page, en.form.description);
  await description.fill("half done");

  await page.goBack();
  await getButton(page, en.leave.stay).click();
  await expect(page).toHaveURL(/view=new/);
  await page.getByRole("link", { name: en.common.cancel }).click();
  await getButton(page, en.leave.stay).click();

  const dialogPromise = page.waitForEvent("dialog");
  await page.evaluate(() => void setTimeout(() => location.reload()));
  await (await dialogPromise).dismiss();
  await expect(description).toHaveValue("half done");

  await page.goBack();
  await getButton(page, en.leave.discard).click();
  await page.getByRole("link", { name: en.list.add }).click();
  await expect(description).toHaveValue("");
  await page.goBack();
  await expect(page.getByText(en.list.empty)).toBeVisible();
});

test("a conflicting save shows the concurrent changes and keeps the user's input", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, events: ["task.created"] });
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await getField(page, en.form.description).fill("mine");
  await project.callApi("PUT", `/webhooks/${webhook}`, { description: "theirs", events: ["sprint.started"] });

  await getButton(page, en.form.save).click();
  await expect(page.getByRole("alert")).toContainText(/somebody else.*Description\s*theirs.*Sprint started/);
  expect(await project.listWebhooks()).toMatchObject([{ description: "theirs" }]);
  await expect(getField(page, en.form.description)).toHaveValue("mine");
  await expect(page.getByRole("checkbox", { name: "sprint.started" })).toBeChecked();

  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "mine" })).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ description: "mine", events: ["sprint.started"] }]);
});

test("an exclusion that cannot match shows a warning, until a recent event contains its path", async ({
  page,
  project,
  receiver,
}) => {
  const filter = { "changes.field": ["status"], "changes.new_value": ["Done"] };
  const settings = { url: receiver.url, format: "slack", filter, exclude: { "task.priority": ["low"] } };
  const webhook = await project.addWebhook(settings);
  const warning = page.getByText("so it will never leave them out");
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await expect(warning).toHaveText(/: task\.updated$/);

  const buildUpdateMembers = (priority: string) =>
    `"task":{"seq_id":42,"title":"Send the invoice","priority":"${priority}"},` +
    `"changes":[{"field":"title","new_value":"x"},{"field":"status","old_value":"Doing","new_value":"Done"}]`;
  const lowPriorityBody = await project.publishEvent("task.updated", buildUpdateMembers("low"));
  const highPriorityBody = await project.publishEvent("task.updated", buildUpdateMembers("high"));
  await project.waitForDeliveries(webhook, 1, "succeeded");
  await page.goto("about:blank");
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await expect(page.getByText("so they will not be sent")).toBeVisible();
  await expect(warning).toHaveCount(0);

  await page.getByText(en.preview.tryCondition).first().click();
  await getField(page, en.preview.event).fill(lowPriorityBody);
  await expect(page.getByText('task.priority holds "low", which matches.')).toBeVisible();
  await getField(page, en.preview.event).fill(highPriorityBody);
  await expect(page.getByText('changes.new_value holds "Done", which matches.')).toBeVisible();
  await expect(page.getByRole("blockquote")).toContainText("#42 Send the invoice");
  await expectAccessible(page);
});

test("a header's validation error identifies its row", async ({ page, project, receiver }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await addHeader(page, "X-Team", "a");
  await addHeader(page, "x-team", "b");
  await getButton(page, en.form.create).click();
  await expect(page.getByText(`Header 2, “x-team”: ${en.fieldErrors.headers.repeated}`)).toBeVisible();
  await getField(page, "Name of header 1").fill("Host");
  await getButton(page, en.form.create).click();
  await expect(page.getByText(`Header 1, “Host”: ${en.fieldErrors.headers.reserved_header}`)).toBeVisible();
  await expect(getField(page, "Name of header 1")).toHaveAttribute("aria-invalid", "true");
});
