import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { expect } from "@playwright/test";
import { stack } from "./stack";

const MANUAL = readFileSync(new URL("../../../docs/tracker.md", import.meta.url), "utf8");
/** The framing sample from docs/tracker.md, which is executed unmodified. */
const SAMPLE = /## Showing the settings page.*?```js\n(.*?)```/s.exec(MANUAL)![1]!;

/** A mock tracker that listens at the stack's `AppUrl`, a different origin from the page's. */
export class Tracker {
  frameHeight = "85vh";
  issueToken: () => Promise<string> = () => Promise.resolve("");

  private readonly server = createServer((request, response) => {
    if (request.url === "/token")
      this.issueToken().then(
        (token) => response.end(token),
        () => response.writeHead(500).end("Internal Server Error"),
      );
    else response.writeHead(200, { "content-type": "text/html" }).end(this.renderPage());
  });

  /** Listens on the `AppUrl` port, retrying until a test in another worker has released it. */
  async start(): Promise<void> {
    const port = Number(new URL(stack.app_url).port);
    await expect(() => once(this.server.listen(port, "127.0.0.1"), "listening")).toPass({ timeout: 140_000 });
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  /** Returns the tracker's HTML. The iframe has no clipboard permission, since a real tracker may omit it too. */
  private renderPage(): string {
    return `<!doctype html><html lang="en"><title>Tracker</title><link rel="icon" href="data:,">
      <textarea aria-label="Notes"></textarea>
      <iframe title="Webhooks" style="width: 100%; height: ${this.frameHeight}; border: 0"></iframe>
      <script>
        const frame = document.querySelector("iframe");
        const apiUrl = ${JSON.stringify(stack.api_url)};
        const fetchWebhookToken = async () => (await fetch("/token")).text();
        ${SAMPLE}
      </script>`;
  }
}
