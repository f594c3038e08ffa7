// Tests for the OAuth, TLS and template settings.

import { execFileSync } from "node:child_process";
import en from "../src/i18n/en.json" with { type: "json" };
import ja from "../src/i18n/ja.json" with { type: "json" };
import { getButton, getField, fillNewWebhook, toggleAdvancedSection, getRows } from "./support/controls";
import { expect, expectAccessible, expectNoHorizontalScroll, test } from "./support/fixtures";
import { Receiver } from "./support/receiver";

/** Returns PEM text with a new private key and a self-signed certificate for `name`, valid for `days`. */
function generateKeyAndCertificate(name: string, days: number): string {
  const request = `req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=${name} -days ${days}`;
  return execFileSync("openssl", request.split(" "), { encoding: "utf8", stdio: "pipe" });
}

test("a rejected OAuth token request is explained, and succeeds with a corrected client secret", async ({
  page,
  project,
  receiver,
}) => {
  const issuer = new Receiver();
  await issuer.start();
  issuer.response = { status: 400, body: '{"error":"invalid_client"}' };
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await getField(page, en.oauth.title).check();
  await getField(page, en.oauth.token_url).fill(` ${issuer.url} `);
  await getField(page, en.oauth.client_secret).fill("wrong");
  await getButton(page, en.form.create).click();
  await expect(getField(page, en.oauth.client_id)).toBeFocused();
  await expectAccessible(page);
  await page.keyboard.type("app");
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  await getButton(page, en.test.send).click();
  await expect(page.getByText(en.oauth.advice.client)).toBeVisible();

  issuer.response = { status: 200, body: '{"access_token":"the-token"}' };
  await page.getByRole("link", { name: en.webhook.edit }).click();
  await getButton(page, `${en.hidden.replace}: ${en.oauth.client_secret}`).click();
  await page.keyboard.type("right");
  await getButton(page, en.form.save).click();
  await getButton(page, en.test.send).click();
  await expect(getRows(page).first()).toContainText(en.status.succeeded);
  expect(issuer.requests.at(-1)?.headers.authorization).toBe(`Basic ${btoa("app:right")}`);
  expect(receiver.requests[0]?.headers.authorization).toBe("Bearer the-token");
  issuer.stop();
});

test("a certificate's subject is shown, with a warning from 30 days before expiry", async ({
  page,
  project,
  receiver,
}) => {
  const [client, authority] = [
    generateKeyAndCertificate("sender.test", 29),
    generateKeyAndCertificate("authority.test", 31),
  ];
  const uploadFile = async (name: string, content: string | Buffer) => {
    const chooser = page.waitForEvent("filechooser");
    await getButton(page, `${en.tls.file}: ${name}`).click();
    await (await chooser).setFiles({ name: "file", mimeType: "text/plain", buffer: Buffer.from(content) });
  };
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await toggleAdvancedSection(page);
  await getField(page, en.tls.title).check();
  await getField(page, en.tls.ca_certificates).fill(authority);
  await uploadFile(en.tls.client_certificate, Buffer.alloc(7000, 0x82));
  await getButton(page, en.form.create).click();
  await expect(page.getByText(en.fieldErrors.tls.not_pem)).toBeVisible();
  await uploadFile(en.tls.client_certificate, client);
  await getField(page, en.tls.client_key).fill(authority);
  await getButton(page, en.form.create).click();
  await expect(page.getByText(en.fieldErrors.tls.key_mismatch)).toBeVisible();
  await uploadFile(en.tls.client_key, client);
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();

  await expect(page.getByText("“sender.test” expires on")).toBeVisible();
  await expect(page.getByText("“authority.test”")).toHaveCount(0);
  await page.getByRole("link", { name: en.webhook.edit }).click();
  await expect(page.getByText("“authority.test” expires on")).toBeVisible();
  await expect(getField(page, en.tls.client_certificate)).not.toHaveValue(/PRIVATE/);
  await expectAccessible(page);
});

test("a starter template's preview matches the request, and editing it requires its secret again", async ({
  page,
  project,
  receiver,
}) => {
  const body = page.getByRole("group", { name: en.preview.body });
  const secret = getField(page, "Secret “routing_key”");
  await page.goto(await project.createPageUrl({ view: "new" }));
  await fillNewWebhook(page, receiver.url);
  await page.getByRole("radio", { name: en.template.formats.template }).check();
  await getField(page, en.template.starter).selectOption("PagerDuty");
  await expect(body).toContainText('"summary": "[task.created] ');
  await secret.fill("the-routing-key");
  await getField(page, en.preview.pick).selectOption("task.deleted");
  await expect(body).toContainText('"summary": "[task.deleted] ');
  await expect(body).toContainText('"routing_key": "********"');
  await expectAccessible(page);
  await getButton(page, en.form.create).click();
  await getButton(page, en.secret.done).click();
  await getButton(page, en.test.send).click();
  await expect(getRows(page)).toContainText([en.status.succeeded]);
  expect(JSON.parse(receiver.requests[0]!.body)).toMatchObject({ routing_key: "the-routing-key" });

  await page.getByRole("link", { name: en.webhook.edit }).click();
  await getField(page, en.template.title).fill(
    '{"key":"{{$secrets.routing_key}}","n":9007199254740993,"t":"{{$sumary}}"}',
  );
  await expect(page.getByText(en.preview.badTemplate)).toBeVisible();
  await getButton(page, en.form.save).click();
  await expect(page.getByText(`${en.fieldErrors.template.invalid_template} $sumary`)).toBeVisible();
  await getField(page, en.template.title).fill('{"key":"{{$secrets.routing_key}}","n":9007199254740993}');
  await getButton(page, en.form.save).click();
  await expect(page.getByText(en.fieldErrors.template_secrets.masked_value)).toBeVisible();
  await getButton(page, `${en.hidden.replace}: Secret “routing_key”`).click();
  await page.keyboard.type("newer");
  await getButton(page, en.form.save).click();
  await getButton(page, en.test.send).click();
  await expect.poll(() => receiver.requests[1]?.body).toBe('{"key":"newer","n":9007199254740993}');
});

test("on a phone, in Japanese, a starter template's placeholders must be filled in", async ({
  page,
  project,
  receiver,
}) => {
  await page.setViewportSize({ width: 360, height: 740 });
  await page.goto(await project.createPageUrl({ view: "new", lang: "ja" }));
  await getField(page, ja.form.url).fill(receiver.url);
  await page.getByRole("radio", { name: ja.template.formats.template }).check();
  await getField(page, ja.template.starter).selectOption("Backlog");
  await expect(page.getByRole("radio", { name: ja.template.formats.form })).toBeChecked();
  await expect(page.getByRole("group", { name: ja.preview.body })).toContainText("&priorityId=3&summary=");
  await page.getByText(ja.template.placeholdersTitle).click();
  await getButton(page, ja.form.create).click();
  await expect(page.getByText(ja.fieldErrors.template.blank)).toBeVisible();
  await expectNoHorizontalScroll(page);
});
