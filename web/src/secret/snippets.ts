/**
 * Minimal samples that verify `X-Task-Signature`. They accept a second secret for use during rotation, and read both
 * from environment variables.
 */
export const SNIPPETS = {
  "Node.js": `import { createHmac, timingSafeEqual } from "node:crypto";

const secrets = [process.env.WEBHOOK_SECRET, process.env.WEBHOOK_OLD_SECRET].filter(Boolean);

export function verify(rawBody, signature = "") {
  const given = Buffer.from(signature);
  return secrets.some((secret) => {
    const digest = createHmac("sha256", secret).update(rawBody).digest("hex");
    const expected = Buffer.from("sha256=" + digest);
    return given.length === expected.length && timingSafeEqual(given, expected);
  });
}
`,
  Python: `import hmac
import os

SECRETS = [os.getenv("WEBHOOK_SECRET"), os.getenv("WEBHOOK_OLD_SECRET")]

def verify(raw_body: bytes, signature: str) -> bool:
    for secret in filter(None, SECRETS):
        expected = "sha256=" + hmac.new(secret.encode(), raw_body, "sha256").hexdigest()
        if hmac.compare_digest(signature.encode(), expected.encode()):
            return True
    return False
`,
};
