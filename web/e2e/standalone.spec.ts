import en from "../src/i18n/en.json" with { type: "json" };
import { expect, expectAccessible, test } from "./support/fixtures";
import { runMainScenario } from "./support/scenario";
import { Project } from "./support/project";

test("create, deliver, fail, diagnose, fix and redeliver, in English @server", async ({ page, project, receiver }) => {
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.goto(await project.createPageUrl());
  const readClipboard = () => page.evaluate(() => navigator.clipboard.readText());
  await runMainScenario({ page, view: page, messages: en, project, receiver, readClipboard });
});

test("the token is not persisted, and after a reload the page links to the tracker", async ({ page, project }) => {
  await page.goto(await project.createPageUrl({ view: "audit" }));
  await expect(page.getByText(en.audit.empty)).toBeVisible();
  expect(page.url()).not.toContain("token");
  await page.reload();
  await expect(page.getByRole("heading", { name: en.session.missing.title })).toBeVisible();
  const link = page.getByRole("link", { name: en.session.openTracker });
  await expect(link).toHaveAttribute("href", project.getTrackerUrl({ view: "audit" }));
});

test("an expired or foreign token shows an error, and a new link restores the session", async ({ page, project }) => {
  await page.goto(`${project.pageUrl}#token=${await project.createToken("10 minutes ago")}`);
  await expect(page.getByRole("heading", { name: en.session.expired.title })).toBeVisible();
  await expectAccessible(page);
  await page.goto(`${project.pageUrl}#token=${await new Project().createToken()}`);
  await expect(page.getByRole("heading", { name: en.session.foreign.title })).toBeVisible();
  await page.goto(`${project.pageUrl}#token=${await project.createToken()}`);
  await expect(page.getByText(en.list.empty)).toBeVisible();
});

test("an offline mutation fails immediately and is not applied after reconnecting", async ({
  page,
  project,
  receiver,
}) => {
  await project.addWebhook({ url: receiver.url });
  await page.goto(await project.createPageUrl());
  await expect(page.getByRole("switch")).toBeChecked();
  await page.context().setOffline(true);
  await expect(page.getByText(en.common.offline)).toBeVisible();
  await page.getByRole("switch").click();
  await page.getByRole("button", { name: en.pause.confirm }).click();
  await expect(page.getByText(en.problem.network)).toBeVisible();
  await page.context().setOffline(false);
  await expect(page.getByText(en.common.offline)).toBeHidden();
  await expect(page.getByRole("switch")).toBeChecked();
});
