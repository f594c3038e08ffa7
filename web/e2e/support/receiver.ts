import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

interface StubResponse {
  status: number;
  body?: string;
  headers?: Record<string, string>;
}

/** A mock webhook receiver on loopback. Records each request and returns the configured response. */
export class Receiver {
  response: StubResponse = { status: 200, body: "ok" };
  /** Overrides of `response`, keyed by event type. */
  responseByEvent: Record<string, StubResponse> = {};
  requests: { path?: string; headers: IncomingHttpHeaders; body: string }[] = [];

  private readonly server = createServer((request, serverResponse) => {
    void text(request).then((body) => {
      this.requests.push({ path: request.url, headers: request.headers, body });
      const response = this.responseByEvent[String(request.headers["x-task-event"])] ?? this.response;
      serverResponse.writeHead(response.status, response.headers).end(response.body);
    });
  });

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/hook`;
  }

  async start(): Promise<void> {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }
}
