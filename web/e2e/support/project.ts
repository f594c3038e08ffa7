import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { expect } from "@playwright/test";
import { AwsClient } from "aws4fetch";
import { SignJWT } from "jose";
import type { Delivery, Page, Webhook } from "../../src/api/types";
import { type Emulator, type Server, stack } from "./stack";

const apiRoot = stack.api_url.replace(/\/$/, "");

/** A project isolated to one test. Acts as the tracker: signs tokens, calls the API and publishes events. */
export class Project {
  readonly id = randomUUID();
  readonly tenantId = randomUUID();
  readonly path = `/tenants/${this.tenantId}/projects/${this.id}/settings/webhooks`;
  readonly pageUrl = apiRoot + this.path;
  /** The token claims of the page's user. */
  userClaims: Record<string, unknown> = { sub: randomUUID() };
  /** The id of a second administrator, as whom `callApi` authenticates. */
  readonly otherAdminId = randomUUID();
  otherAdminName?: string;
  /** Whether events are published to the FIFO queue. */
  sendsInOrder = false;

  createToken(expires = "10 minutes", claims = this.userClaims): Promise<string> {
    return new SignJWT({ tenant_id: this.tenantId, project_id: this.id, aud: "webhooks", ...claims })
      .setProtectedHeader({ alg: "HS256" })
      .setExpirationTime(expires)
      .sign(new TextEncoder().encode(stack.token_secret));
  }

  /** Returns the standalone page's URL, with `query` and a token in the fragment. */
  async createPageUrl(query: Record<string, string> = {}): Promise<string> {
    return `${this.pageUrl}?${new URLSearchParams(query)}#token=${await this.createToken()}`;
  }

  getTrackerUrl(query: Record<string, string> = {}): string {
    const createPageUrl = new URL(this.path, stack.app_url);
    createPageUrl.search = new URLSearchParams(query).toString();
    return createPageUrl.href;
  }

  async callApi<ResponseBody>(method: string, path: string, body?: object): Promise<ResponseBody> {
    const headers = {
      authorization: `Bearer ${await this.createToken("10 minutes", { sub: this.otherAdminId, name: this.otherAdminName })}`,
    };
    const response = await fetch(apiRoot + path, { method, headers, body: JSON.stringify(body) });
    expect(response.ok, `${method} ${path}: ${await response.clone().text()}`).toBe(true);
    return (response.status === 204 ? undefined : await response.json()) as ResponseBody;
  }

  async addWebhook(fields: object): Promise<string> {
    return (await this.callApi<Webhook>("POST", "/webhooks", { events: ["*"], ...fields })).id;
  }

  async listWebhooks(): Promise<Webhook[]> {
    return (await this.callApi<Page<Webhook>>("GET", "/webhooks")).items;
  }

  async listDeliveries(webhookId: string, status?: string): Promise<Delivery[]> {
    const { items } = await this.callApi<Page<Delivery>>("GET", `/webhooks/${webhookId}/deliveries?limit=100`);
    return items.filter((delivery) => !status || delivery.status === status);
  }

  /** Waits until the webhook has exactly `count` deliveries, filtered by `status` if given, and returns them. */
  async waitForDeliveries(webhookId: string, count: number, status?: string): Promise<Delivery[]> {
    await expect.poll(() => this.listDeliveries(webhookId, status), { timeout: 90_000 }).toHaveLength(count);
    return this.listDeliveries(webhookId, status);
  }

  /** Creates `count` held deliveries by publishing events while the webhook is deactivated. */
  async createHeldDeliveries(webhookId: string, count: number): Promise<void> {
    const heldCount = (await this.listDeliveries(webhookId, "held")).length;
    await this.callApi("POST", `/webhooks/${webhookId}/toggle`, { is_active: false, hold: true });
    for (let sent = 0; sent < count; sent++) await this.publishEvent();
    await this.waitForDeliveries(webhookId, heldCount + count, "held");
    await this.callApi("POST", `/webhooks/${webhookId}/toggle`, { is_active: true });
  }

  /** Publishes an event and returns its body. `members` is raw JSON text, so that large numbers are not rounded. */
  publishEvent(event = "task.created", members = `"task":{"id":"${randomUUID()}"}`): Promise<string> {
    return this.sendMessage(
      `{"event":"${event}","timestamp":"2026-05-27T10:00:00Z","project_id":"${this.id}",${members}}\n`,
    );
  }

  async sendMessage(body: string): Promise<string> {
    await ("database_url" in stack ? this.sendBySql(stack, body) : this.sendBySqs(stack, body));
    return body;
  }

  private async sendBySql(server: Server, body: string): Promise<void> {
    const variables = [`--set=body=${body}`, `--set=tenant=${this.tenantId}`, "--set=ON_ERROR_STOP=1"];
    const env = { ...process.env, PGCLIENTENCODING: "UTF8" };
    const psql = promisify(execFile)("psql", ["--no-psqlrc", ...variables, server.database_url], { env });
    psql.child.stdin?.end("SELECT taskhook.publish(:'body', tenant_id => :'tenant')");
    await psql;
  }

  private async sendBySqs(emulator: Emulator, body: string): Promise<void> {
    const sqs = new AwsClient({
      accessKeyId: "test",
      secretAccessKey: "test",
      service: "sqs",
      region: emulator.region,
    });
    const MessageAttributes = { tenant_id: { DataType: "String", StringValue: this.tenantId } };
    const queue = this.sendsInOrder
      ? { QueueUrl: emulator.ordered_events_queue_url, MessageGroupId: this.id, MessageDeduplicationId: randomUUID() }
      : { QueueUrl: emulator.events_queue_url };
    const response = await sqs.fetch(emulator.aws_endpoint, {
      headers: { "content-type": "application/x-amz-json-1.0", "x-amz-target": "AmazonSQS.SendMessage" },
      body: JSON.stringify({ ...queue, MessageBody: body, MessageAttributes }),
    });
    expect(response.ok, await response.text()).toBe(true);
  }
}
