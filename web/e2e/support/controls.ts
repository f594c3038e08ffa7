import { expect, type FrameLocator, type Locator, type Page } from "@playwright/test";
import en from "../../src/i18n/en.json" with { type: "json" };

/** The root of a locator query: the page, the iframe that contains it, or an element. */
export type View = Page | FrameLocator | Locator;

export function getButton(view: View, name: string): Locator {
  return view.getByRole("button", { name, exact: true });
}

export function getField(view: View, label: string): Locator {
  return view.getByLabel(label, { exact: true });
}

/** Replaces the value of `input` with `text`. In Firefox, `fill` does not work in a cross-origin iframe. */
export async function enterText(input: Locator, text: string): Promise<void> {
  await input.click();
  await input.selectText();
  await input.evaluate((_, text) => document.execCommand("insertText", false, text), text);
}

export function getRows(view: View): Locator {
  return view.locator(".deliveries tbody tr");
}

/** Expands the webhook's "More" actions and clicks the one labelled `name`. */
export async function clickMoreAction(view: View, name: string): Promise<void> {
  await getButton(view, en.webhook.more).click();
  await view.getByText(name, { exact: true }).click();
}

export async function toggleAdvancedSection(view: View, title = en.form.advanced): Promise<void> {
  await view.getByRole("heading", { name: title }).click();
}

export async function fillNewWebhook(view: View, url: string): Promise<void> {
  await enterText(getField(view, en.form.url), url);
  await view.getByRole("checkbox", { name: en.events.all }).check();
}

export async function addHeader(page: Page, name: string, value: string, label = en.headers.add): Promise<void> {
  await getButton(page, label).click();
  await page.keyboard.type(name);
  await page.keyboard.press("Tab");
  await page.keyboard.type(value);
}

/** Advances the mocked clock of `page` in steps of 4 s until `target` is visible. */
export async function advanceClockUntilVisible(page: Page, target: Locator): Promise<void> {
  await expect(async () => {
    await page.clock.fastForward(4000);
    await expect(target).toBeVisible({ timeout: 200 });
  }).toPass({ intervals: [0], timeout: 30_000 });
}
