import { findNodeAtLocation } from "jsonc-parser";
import type { Attempt } from "../api/types";
import type { Messages } from "../i18n/locale";
import { parseStrictJson } from "../json/text";

type Advice = keyof Messages["oauth"]["advice"];

const ADVICE_BY_ERROR_CODE = new Map<unknown, Advice>([
  ["invalid_client", "client"],
  ["unauthorized_client", "grant"],
  ["unsupported_grant_type", "grant"],
  ["invalid_grant", "grant"],
  ["invalid_scope", "scope"],
  ["invalid_target", "scope"],
  ["invalid_resource", "scope"],
  ["access_denied", "scope"],
  ["invalid_request", "request"],
]);

/**
 * Returns the advice key for a failed OAuth token request. `status_code` and `response_body` are the token endpoint's.
 */
export function getOAuthAdvice({ status_code: status, response_body, error }: Attempt): Advice | undefined {
  if (status === null) return error?.code === "tls" ? "tls" : error?.code === "blocked_address" ? "blocked" : "silent";
  const tree = parseStrictJson(response_body ?? "");
  const advice = ADVICE_BY_ERROR_CODE.get(tree && findNodeAtLocation(tree, ["error"])?.value);
  // Auth0 returns `access_denied` for both a wrong secret and a wrong audience, but 401 only for a wrong secret.
  if (status === 401 && (!advice || advice === "scope")) return "client";
  if (advice) return advice;
  if (status < 400) return status < 300 ? "noToken" : "redirect";
  return status === 429 || status >= 500 ? "down" : undefined;
}
