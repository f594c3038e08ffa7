import { execFileSync } from "node:child_process";
import en from "../src/i18n/en.json" with { type: "json" };
import { SNIPPETS } from "../src/secret/snippets";
import { getButton, clickMoreAction } from "./support/controls";
import { expect, expectAccessible, test } from "./support/fixtures";

test("a rotation is explained, and the snippets accept either secret", async ({ page, project, receiver }) => {
  const webhook = await project.addWebhook({ url: receiver.url, secret: "old secret" });
  await page.goto(await project.createPageUrl({ webhook }));
  await clickMoreAction(page, en.webhook.rotate);
  await expect(page.getByText(en.rotate.acceptBoth)).toBeVisible();
  await expectAccessible(page);
  await getButton(page, en.rotate.confirm).click();
  const newSecret = await page.getByText(/^whsec_/).innerText();
  await getButton(page, en.secret.done).click();
  await expect(page.getByText("The secret is being rotated.")).toBeVisible();
  await getButton(page, en.test.send).click();
  await expect(page.getByText("The test got through")).toBeVisible();

  const { body, headers } = receiver.requests[0]!;
  const [rawBody, signature] = [body, headers["x-task-signature"]].map((value) => JSON.stringify(value));
  const programs = [
    ["node", "--input-type=module", `${SNIPPETS["Node.js"]}console.log(verify(${rawBody}, ${signature}))`],
    ["python3", "-", `${SNIPPETS.Python}print(str(verify(b${rawBody}, ${signature})).lower())`],
  ] as const;
  const runSnippets = (secrets: Record<string, string>) =>
    programs.map(([command, flag, input]) =>
      execFileSync(command, [flag], { input, env: { PATH: process.env.PATH, ...secrets }, encoding: "utf8" }).trim(),
    );
  expect(runSnippets({ WEBHOOK_SECRET: "old secret" })).toEqual(["true", "true"]);
  expect(runSnippets({ WEBHOOK_SECRET: newSecret })).toEqual(["false", "false"]);
  expect(runSnippets({ WEBHOOK_SECRET: newSecret, WEBHOOK_OLD_SECRET: "old secret" })).toEqual(["true", "true"]);
});

test("a second rotation during an overlap shows a warning and requires confirmation", async ({
  page,
  project,
  receiver,
}) => {
  const webhook = await project.addWebhook({ url: receiver.url });
  await project.callApi("POST", `/webhooks/${webhook}/rotate-secret`, { overlap_seconds: 3600 });
  await page.goto(await project.createPageUrl({ webhook }));
  await clickMoreAction(page, en.webhook.rotate);
  await expect(page.getByText(en.rotate.againHelp)).toBeVisible();
  await expect(getButton(page, en.rotate.confirm)).toBeDisabled();
  await page.getByRole("checkbox", { name: en.rotate.againAccepted }).check();
  await getButton(page, en.rotate.confirm).click();
  await expect(page.getByText(/^whsec_/)).toBeVisible();
});

test("in a short viewport, the secret dialog's only close button is visible", async ({ page, project, receiver }) => {
  await page.setViewportSize({ width: 800, height: 500 });
  await page.goto(await project.createPageUrl({ webhook: await project.addWebhook({ url: receiver.url }) }));
  await clickMoreAction(page, en.webhook.rotate);
  await getButton(page, en.rotate.confirm).click();
  await expect(page.getByText(/^whsec_/)).toBeInViewport();
  await expect(getButton(page, en.secret.done)).toBeInViewport({ ratio: 1 });
});
