// Tests that use a real service's URL publish no events and send no test deliveries, so no request reaches it.

import en from "../src/i18n/en.json" with { type: "json" };
import { getButton, getField, fillNewWebhook, toggleAdvancedSection, getRows } from "./support/controls";
import { expect, expectAccessible, test } from "./support/fixtures";

test("Google Chat and Mattermost URLs select their formats", async ({ page, project }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, "https://chat.googleapis.com/v1/spaces/AAAA/messages?key=k&token=t");
  await expect(page.getByRole("radio", { name: "Google Chat" })).toBeChecked();
  await getField(page, en.form.url).fill(`https://chat.example.com/hooks/${"a1".repeat(13)}`);
  await getButton(page, en.form.create).click();
  await expect(page.getByText(en.secret.chat)).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ format: "mattermost", rate_limit_per_minute: 30 }]);
});

test("Chatwork requires a room and a token, and warns about the token's permissions", async ({ page, project }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, "https://www.chatwork.com/#!rid123456");
  await expect(getField(page, en.chatwork.room)).toHaveValue("123456");
  await expect(page.getByText(en.chatwork.warning)).toBeVisible();
  await getButton(page, en.form.create).click();
  await expect(getField(page, en.chatwork.token)).toBeFocused();
  await expectAccessible(page);

  await page.keyboard.type("token");
  const creation = page.waitForRequest((request) => request.method() === "POST");
  await getButton(page, en.form.create).click();
  expect((await creation).postDataJSON()).toMatchObject({ url: "https://api.chatwork.com/v2/rooms/123456/messages" });
  await getButton(page, en.secret.done).click();
  await page.getByRole("link", { name: en.webhook.edit }).click();
  const saved = await getField(page, en.form.url).inputValue();
  await getField(page, en.chatwork.room).pressSequentially("456");
  await expect(getField(page, en.form.url)).toHaveValue(/rooms\/456/);
  for (const key of ["Backspace", "Backspace", "Backspace"]) await page.keyboard.press(key);
  await expect(getField(page, en.form.url)).toHaveValue(saved);
  await getField(page, en.chatwork.room).fill("７８９");
  await getButton(page, en.form.save).click();
  await expect(getButton(page, en.test.send)).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([
    { format: "chatwork", headers: { "X-ChatWorkToken": "********" } },
  ]);
});

test("a Teams URL sets the default Teams rate limit, and explains its effect on bursts", async ({ page, project }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, "https://prod-1.japaneast.logic.azure.com/workflows/x/triggers/manual");
  await expect(page.getByText("a burst of over 75 events is partly held")).toBeVisible();
  await toggleAdvancedSection(page);
  await expect(getField(page, en.form.rate)).toHaveValue("5");
  await getField(page, en.form.rate).fill("30");
  await expect(page.getByText("may accept more without posting them")).toBeVisible();
});

test("an Apps Script URL enables accept_redirect", async ({ page, project }) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, "https://script.google.com/macros/s/AKfycb/exec");
  await expect(page.getByText(en.form.appsScript)).toBeVisible();
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  expect(await project.listWebhooks()).toMatchObject([{ format: "json", accept_redirect: true }]);
});

test("a Discord forum channel's rejection is explained with advice", async ({ page, project, receiver }) => {
  const message = "Webhooks posted to forum channels must have a thread_name or thread_id";
  receiver.response = { status: 400, body: JSON.stringify({ message, code: 220001 }) };
  await page.goto(
    await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url, format: "discord" }) }),
  );
  await getButton(page, en.test.send).click();
  await expect(page.getByText(en.responses.discordForum.advice)).toBeVisible();
});

test("a rejection with a 2xx or 3xx status fails the test delivery and shows advice", async ({
  page,
  project,
  receiver,
}) => {
  const signIn = { location: "https://accounts.google.com/ServiceLogin" };
  for (const [fields, response, expectedMessages] of [
    [{}, { status: 202, headers: { "x-amzn-waf-action": "challenge" } }, en.errorCauses.refused],
    [{ format: "teams" }, { status: 200, body: "Webhook message delivery failed with error" }, en.responses.notPosted],
    [{ accept_redirect: true }, { status: 302, headers: signIn }, en.responses.signIn],
  ] as const) {
    receiver.response = response;
    await page.goto(
      await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url, ...fields }) }),
    );
    await getButton(page, en.test.send).click();
    await expect(page.getByText(expectedMessages.advice)).toBeVisible();
    await expect(getRows(page)).toContainText([en.errorCauses.refused.brief]);
  }
});

test("a pull webhook needs no URL, and its command contains a working URL and secret @server", async ({
  page,
  project,
}) => {
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, "https://hooks.slack.com/services/typed/first");
  await page.getByRole("radio", { name: en.form.pull }).check();
  await expect(getField(page, en.form.url)).toHaveCount(0);
  await getButton(page, en.form.create).click();
  const command = await page.getByRole("dialog").getByRole("group", { name: en.pull.command }).innerText();
  const [, secret, url] = /^TASKHOOK_SECRET='(.+)' taskhook listen --pull (\S+) --forward http:\S+$/.exec(command)!;
  await expectAccessible(page);
  await getButton(page, en.secret.done).click();
  await expect(page.getByRole("group", { name: en.pull.command })).toContainText(`taskhook listen --pull ${url}`);
  await expect(page.locator("main")).not.toContainText(secret!);

  await getButton(page, en.test.send).click();
  await expect(getRows(page)).toContainText([en.history.waiting.pull]);
  const pullDeliveryIds = async (ack: string[]) => {
    const headers = { authorization: `Bearer ${secret}` };
    const response = await fetch(url!, { method: "POST", headers, body: JSON.stringify({ ack }) });
    return ((await response.json()) as { items: { id: string }[] }).items.map(({ id }) => id);
  };
  await expect.poll(() => pullDeliveryIds([])).toHaveLength(1);
  await pullDeliveryIds(await pullDeliveryIds([]));
  await expect(getRows(page)).toContainText([en.status.succeeded]);

  await page.getByRole("link", { name: en.webhook.edit }).click();
  await getField(page, en.form.description).fill("Laptop");
  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "Laptop" })).toBeVisible();
});
