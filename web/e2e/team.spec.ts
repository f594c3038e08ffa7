// Tests for read-only access, the audit trail, the contact address, deactivation and custom event types.

import en from "../src/i18n/en.json" with { type: "json" };
import {
  getButton,
  clickMoreAction,
  getField,
  fillNewWebhook,
  toggleAdvancedSection,
  getRows,
} from "./support/controls";
import { expect, expectAccessible, test } from "./support/fixtures";
import { modifyResponses } from "./support/network";

const MARKUP = "<img src=x onerror=alert(1)> {count} <b>moved</b>";

test("a read-only token can view, search and preview, and sees no write actions", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, description: "Release bot" });
  await project.callApi("POST", `/webhooks/${webhook}/toggle`, { is_active: false, hold: true });
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1, "held");
  project.userClaims.webhooks_access = "read";

  await page.goto(await project.createPageUrl({ view: "new" }));
  await expect(page.getByText(en.list.readOnly)).toBeVisible();
  await expect(page.getByRole("link", { name: en.list.add })).toHaveCount(0);
  await expect(page.getByRole("switch")).toHaveCount(0);

  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await expect(page.getByText("1 event is waiting to be recovered.")).toBeVisible();
  const readOnlyButtons = [en.common.copyLink, en.preview.title, en.search.submit, en.search.range, ""];
  await expect(page.getByRole("button")).toHaveText(readOnlyButtons);
  await getRows(page).getByRole("link").click();
  await expect(page.getByRole("dialog").getByRole("button")).toHaveText([
    "",
    en.common.copyLink,
    en.delivery.copyPayload,
  ]);
  await getButton(page, en.common.close).click();
  await getButton(page, en.preview.title).click();
  await getField(page, en.preview.pick).selectOption("task.created");
  await expect(page.getByText(en.preview.reasons.inactive)).toBeVisible();
});

test("a read-only user sees every setting, and no advice that refers to hidden buttons", async ({
  page,
  project,
  receiver,
}) => {
  const filter = { "task.status": ["a", "b", "c", "d", "the fifth"] };
  const webhook = await project.addWebhook({ url: receiver.url, filter, headers: { "X-Team": "hidden" } });
  project.userClaims.webhooks_access = "read";
  await page.goto(await project.createPageUrl({ webhook }));
  await expect(page.getByText(en.advice.unproven)).toBeVisible();
  await expect(page.getByText(en.history.emptyHelp)).toBeVisible();
  await expect(page.getByText(/send a test/i)).toHaveCount(0);
  await page.getByText(en.webhook.allSettings).click();
  await expect(page.getByText('"the fifth"')).toBeVisible();
  await expect(page.getByRole("definition")).toContainText([en.form.push, "JSON", en.events.all, en.common.noLimit]);
  await expect(page.getByText('{"X-Team":"********"}')).toBeVisible();
  await expectAccessible(page);
});

test("the audit trail shows each change and its author, per webhook and per project", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url, description: "Release bot" });
  project.otherAdminName = "Example Admin";
  const other = await project.addWebhook({ url: receiver.url, description: MARKUP });
  await project.callApi("DELETE", `/webhooks/${other}`);
  await page.goto(await project.createPageUrl({ webhook, view: "edit" }));
  await getField(page, en.form.url).fill("https://hooks.example.com/private");
  await getButton(page, en.form.save).click();

  await clickMoreAction(page, en.webhook.audit);
  const entries = page.locator(".audit > li");
  await expect(entries).toHaveText([
    /^Settings changed · Release bot.*By youURLhttp:\/\/127\.0\.0\.1.* → https:\/\/hooks\.example\.com$/,
    new RegExp(`^Created · Release bot.*By user ${project.otherAdminId}`),
  ]);
  await expectAccessible(page);

  await page.goto(await project.createPageUrl());
  await page.getByRole("link", { name: en.webhook.audit }).click();
  await expect(entries).toHaveCount(4);
  await expect(entries.nth(1)).toContainText(`Deleted · ${MARKUP}`);
  await expect(entries.nth(1)).toContainText("By Example Admin");
});

test("the contact can be set only to the user's own address, and another user's edit preserves it", async ({
  page,
  project,
  receiver,
}) => {
  project.userClaims.email = "first@example.com";
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await page.getByRole("radio", { name: "first@example.com" }).check();
  await getButton(page, en.form.create).click();
  await expect(page.getByText("Contact: first@example.com")).toBeAttached();

  project.userClaims = { ...project.userClaims, email: "second@example.com", email_verified: false };
  await page.goto(await project.createPageUrl({ webhook: (await project.listWebhooks())[0]!.id, view: "edit" }));
  await expect(page.getByRole("group", { name: en.form.contact }).locator("label")).toHaveText([
    "Nobody",
    "first@example.com",
  ]);
  await getField(page, en.form.description).fill("renamed");
  await getButton(page, en.form.save).click();
  await expect(page.getByRole("heading", { name: "renamed" })).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ contact_email: "first@example.com" }]);
});

test("deactivation asks whether to hold new events", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl({ webhook }));
  await page.getByRole("switch").click();
  await expect(page.getByText("For 30 days they are held")).toBeVisible();
  await expectAccessible(page);
  await getButton(page, en.pause.confirm).click();
  await expect(page.getByText(en.pause.holding)).toBeVisible();
  await expect(page.getByRole("switch")).toBeFocused();
  await project.publishEvent();
  await project.waitForDeliveries(webhook, 1, "held");

  await getButton(page, en.pause.stopKeeping).click();
  await expect(page.getByText(en.pause.dropping)).toBeVisible();
  await page.getByRole("switch").click();
  await expect(page.getByText("1 event is waiting to be recovered.")).toBeVisible();

  await page.getByRole("switch").click();
  await page.getByRole("radio", { name: en.pause.drop }).check();
  await getButton(page, en.pause.confirm).click();
  await expect(page.getByText(en.pause.dropping)).toBeVisible();
  expect(await project.listWebhooks()).toMatchObject([{ is_active: false, is_holding: false }]);
});

test("the stack's source addresses are shown", async ({ page, project }) => {
  const source_addresses = ["203.0.113.7", "203.0.113.8"];
  await modifyResponses<object>(page, /\/service$/, (service) => ({ ...service, source_addresses }));
  await page.goto(await project.createPageUrl({ view: "new" }));
  await expect(page.getByText(en.webhook.sourceAddresses)).toContainText("203.0.113.7, 203.0.113.8");
});

test("a custom event type can be selected and tested, and its markup is escaped", async ({
  page,
  project,
  receiver,
}) => {
  const name = "constructor.card.moved";
  await project.sendMessage(
    JSON.stringify({ event: "event_type.updated", timestamp: new Date(), name, description: { en: MARKUP } }),
  );
  const fetchEventTypesJson = async () => JSON.stringify(await project.callApi("GET", "/event-types"));
  await expect.poll(fetchEventTypesJson, { timeout: 60_000 }).toContain(name);

  await page.goto(await project.createPageUrl({ view: "new", lang: "en" }));
  await getField(page, en.form.url).fill(receiver.url);
  await page.getByRole("checkbox", { name: `${MARKUP} ${name}` }).check();
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  await getField(page, en.test.event).selectOption(name);
  await getButton(page, en.test.send).click();
  await expect(getRows(page)).toContainText([MARKUP]);
  await expect(page.locator("main img, main b")).toHaveCount(0);
});
