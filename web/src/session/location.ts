// The page's scope and base URLs, derived from its location and meta tags.

const [, tenantId = "", projectId] =
  /\/tenants\/([^/]+)(?:\/projects\/([^/]+))?\/settings\/webhooks\/?$/.exec(location.pathname) ?? [];

/** `projectId` is undefined on the page for tenant-level webhooks. */
export const scope = { tenantId, projectId };
export const isTenantPage = projectId === undefined;
export const apiRoot = new URL(getMetaContent("taskhook-root"), location.href);
export const trackerOrigin = new URL(getMetaContent("taskhook-app-url")).origin;
const trackerPageUrl = `${trackerOrigin}/tenants/${tenantId}${isTenantPage ? "" : `/projects/${projectId}`}/settings/webhooks`;
export const isFramed = window.parent !== window;

/** Returns the tracker's URL for this page with `query`. It contains no token: the tracker issues one per visitor. */
export function getTrackerUrl(query: string): string {
  return trackerPageUrl + query;
}

export function getProjectUrl(id: string): string {
  return `${trackerOrigin}/tenants/${tenantId}/projects/${id}`;
}

function getMetaContent(name: string): string {
  return document.querySelector<HTMLMetaElement>(`meta[name="${name}"]`)?.content ?? "";
}
