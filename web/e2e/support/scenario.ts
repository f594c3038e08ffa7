import { createHmac } from "node:crypto";
import type { FrameLocator, Page } from "@playwright/test";
import type { Messages } from "../../src/i18n/locale";
import { enterText, getField } from "./controls";
import { ALL_RETRIES_TIMEOUT, expect, expectAccessible } from "./fixtures";
import type { Project } from "./project";
import type { Receiver } from "./receiver";

interface ScenarioContext {
  page: Page;
  /** The settings page: either `page` or an iframe in it. */
  view: Page | FrameLocator;
  messages: Messages;
  project: Project;
  receiver: Receiver;
  readClipboard: () => Promise<string>;
}

const MARKUP = "<img src=x onerror=alert(1)>";
const EDGE_CASE_MEMBERS = `"b":9007199254740993,"2":1.50,  "title":"対応 ${MARKUP}"`;

/** Starting from an empty project, creates a webhook, delivers, diagnoses a failure, fixes the URL and redelivers. */
export async function runMainScenario({
  page,
  view,
  messages,
  project,
  receiver,
  readClipboard,
}: ScenarioContext): Promise<void> {
  const getButton = (name: string) => view.getByRole("button", { name, exact: true });
  const dialog = view.getByRole("dialog");

  await expect(view.getByText(messages.list.empty)).toBeVisible();
  await expectAccessible(page);
  await view.getByRole("link", { name: messages.list.add }).click();
  await enterText(getField(view, messages.form.url), receiver.url);
  await expect(view.getByText(messages.form.insecure)).toBeVisible();
  await view.getByRole("checkbox", { name: "task.*" }).check();
  await expectAccessible(page);
  await getButton(messages.form.create).click();

  await getButton(messages.secret.copy).click();
  await expect(getButton(messages.common.copied)).toBeVisible();
  await expectAccessible(page);
  await getButton(messages.secret.done).click();
  const secret = await readClipboard();
  await expect(view.getByText(secret)).toHaveCount(0);

  const firstBody = await project.publishEvent("task.created");
  await expect.poll(() => receiver.requests.length).toBe(1);
  await getButton(messages.history.refresh).click();
  await expect(view.getByRole("row", { name: "task.created" })).toContainText(
    messages.status.succeeded,
    ALL_RETRIES_TIMEOUT,
  );
  const signature = `sha256=${createHmac("sha256", secret).update(firstBody).digest("hex")}`;
  expect(receiver.requests[0]?.headers["x-task-signature"]).toBe(signature);

  receiver.response = { status: 404, body: MARKUP };
  const secondBody = await project.publishEvent("task.updated", EDGE_CASE_MEMBERS);
  await expect.poll(() => receiver.requests.length).toBeGreaterThan(1);
  await getButton(messages.history.refresh).click();
  await view.getByRole("link", { name: "task.updated" }).click();
  await expect(dialog).toContainText(messages.responses.notFound.advice);
  await expect(dialog.getByRole("group", { name: messages.delivery.response }).last()).toHaveText(MARKUP);
  await expect(dialog.getByRole("group", { name: messages.delivery.payload })).toContainText(
    `"b": 9007199254740993, "2": 1.50, "title": "対応 ${MARKUP}"`,
  );
  await getButton(messages.delivery.copyPayload).click();
  await expect(dialog).toContainText(messages.delivery.noMore, ALL_RETRIES_TIMEOUT);
  await expectAccessible(page);
  await page.evaluate(() => history.back());
  await expect(dialog).toHaveCount(0);
  // The copied payload must keep its trailing newline, which the signature covers.
  expect(await readClipboard()).toBe(secondBody);

  await expect(view.getByText(messages.health.deactivated)).toBeVisible();
  await view.getByRole("link", { name: messages.webhook.edit, exact: true }).click();
  await enterText(getField(view, messages.form.url), `${receiver.url}/moved`);
  await getButton(messages.form.save).click();
  receiver.response = { status: 200, body: "ok" };
  await getButton(messages.guide.switchOn).click();
  await expect(view.getByRole("switch")).toBeChecked();

  await view.getByRole("link", { name: "task.updated" }).click();
  await getButton(messages.delivery.redeliver).click();
  await expect(dialog.getByRole("status").first()).toContainText(messages.status.succeeded);
  expect(receiver.requests.at(-1)).toMatchObject({ path: "/hook/moved", body: secondBody });
  await page.evaluate(() => history.back());
  await expect(dialog.getByRole("status").first()).toContainText(messages.status.failed);
  await getButton(messages.common.close).click();
  await expect(view.getByText(messages.health.healthy, { exact: true })).toBeVisible();
}
