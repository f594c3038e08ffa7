import { jwtDecode } from "jwt-decode";

/** The user described by the token's claims. This only controls what the UI offers: the API authorizes each request. */
export interface User {
  id: string;
  canWrite: boolean;
  /** The only address that the user may set as a webhook's `contact_email`. */
  email?: string;
}

interface UserClaims {
  sub?: string;
  webhooks_access?: string;
  email?: string;
  email_verified?: boolean;
}

export const ANONYMOUS_USER: User = { id: "", canWrite: false };

export function parseUser(token: string): User {
  const claims = jwtDecode<UserClaims>(token);
  return {
    id: String(claims.sub).toLowerCase(),
    canWrite: claims.webhooks_access !== "read",
    email: claims.email_verified === false ? undefined : claims.email,
  };
}

/**
 * Checks that `token` is for the tenant and project in `scope`. The API uses only the token's claims, so a mismatch
 * would edit one project under another's URL. The signature is verified by the API, not here.
 */
export function validateTokenScope(token: string, scope: { tenantId: string; projectId?: string }) {
  try {
    const claims = jwtDecode<{ tenant_id: string; project_id?: string | null }>(token);
    const matchesScope =
      isSameId(claims.tenant_id, scope.tenantId) && isSameId(claims.project_id ?? "", scope.projectId ?? "");
    return matchesScope ? "ready" : "foreign";
  } catch {
    return "expired";
  }
}

function isSameId(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}
