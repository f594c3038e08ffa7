import { randomUUID } from "node:crypto";
import en from "../src/i18n/en.json" with { type: "json" };
import { getButton, getField, fillNewWebhook, toggleAdvancedSection, getRows } from "./support/controls";
import { expect, expectAccessible, test } from "./support/fixtures";
import type { Project } from "./support/project";

const TENANT_CLAIMS = { project_id: undefined, webhooks_scope: "tenant" };

const toTenantUrl = (link: string, project: Project) => link.replace(`/projects/${project.id}`, "");

test("a tenant-level webhook can be restricted to a project, and shows each event's project", async ({
  page,
  project,
  receiver,
}) => {
  await project.addWebhook({ url: receiver.url, description: "The project's own", events: ["sprint.*"] });
  Object.assign(project.userClaims, TENANT_CLAIMS);
  await page.goto(toTenantUrl(await project.createPageUrl(), project));
  await expect(page.getByRole("heading", { name: en.list.tenantTitle })).toBeVisible();
  await expect(page.getByText(en.list.empty)).toBeVisible();

  await page.getByRole("link", { name: en.list.add }).click();
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await getField(page, en.form.externalId).fill("audit-feed");
  await getField(page, en.form.projects).fill("Marketing");
  await getButton(page, en.form.create).click();
  await expect(page.getByText(en.fieldErrors.projects.not_a_project)).toBeVisible();
  await getField(page, en.form.projects).fill(project.getTrackerUrl());
  await expectAccessible(page);
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  await expect(page.locator(".chips .setting")).toHaveText(["Only 1 project"]);

  const otherProjectId = randomUUID();
  await project.sendMessage(
    `{"event":"task.created","timestamp":"2026-05-27T10:00:00Z","project_id":"${otherProjectId}"}`,
  );
  await project.publishEvent();
  await expect(getRows(page)).toContainText([`Project ${project.id.slice(0, 8)}`], { timeout: 30_000 });
  await page.getByRole("link", { name: en.webhook.edit, exact: true }).click();
  await expect(getField(page, en.form.projects)).toHaveValue(project.id);
  await expect(getField(page, en.form.externalId)).toHaveValue("audit-feed");
  await page.goBack();

  const back = page.getByRole("link", { name: en.webhook.back });
  await expect(back).toHaveAttribute("href", toTenantUrl(project.getTrackerUrl(), project));
  await back.click();
  await page.getByRole("link", { name: en.search.title }).click();
  await expect(getRows(page).filter({ hasText: otherProjectId.slice(0, 8) })).toContainText(en.log.reasons.filter);
});

test("the tenant page and the project page reject each other's tokens", async ({ page, project }) => {
  await page.goto(toTenantUrl(await project.createPageUrl(), project));
  await expect(page.getByText(en.session.foreign.title)).toBeVisible();
  Object.assign(project.userClaims, TENANT_CLAIMS);
  await page.goto(await project.createPageUrl());
  await expect(page.getByText(en.session.foreign.title)).toBeVisible();
});
