import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import { toLocalQueryString, useRoute } from "../route";
import { Button } from "../ui/Button";
import { EmptyState } from "../ui/EmptyState";
import { Notice } from "../ui/Notice";
import { isFramed, getTrackerUrl } from "./location";
import { requestToken, useSession } from "./token";
import { keepInViewport } from "./visibility";

const pinNotice = (notice: HTMLDivElement) => keepInViewport(notice);

/**
 * Shows session errors. Once the session has started, `children` stay mounted and keep their focus, so that form input
 * survives token expiry. Queries wait for the next token.
 */
export function SessionGate({ children }: { children: ReactNode }) {
  const t = useTranslations("session");
  const { sessionError, hasStarted } = useSession();
  const title = sessionError && t(`${sessionError}.title`);
  const help = sessionError && t(`${sessionError}.${isFramed ? "framed" : "opened"}`);
  if (title && !hasStarted) {
    return (
      <div role="alert">
        <EmptyState icon={KeyRound} heading="h1" title={title}>
          <p>{help}</p>
          <ReconnectButton />
        </EmptyState>
      </div>
    );
  }
  return (
    <>
      {title && (
        <div ref={pinNotice} className="pinned">
          <Notice tone="warn" role="alert" action={<ReconnectButton />}>
            <h2>{title}</h2>
            <p>{help}</p>
          </Notice>
        </div>
      )}
      {children}
    </>
  );
}

/** Obtains a new token: requests one from the tracker when framed, and otherwise links to the tracker. */
export function ReconnectButton() {
  const t = useTranslations("session");
  const route = useRoute();
  const { isRequesting } = useSession();
  return isFramed ? (
    <Button variant="primary" busy={isRequesting} onClick={requestToken}>
      {t("retry")}
    </Button>
  ) : (
    <a className="button primary" href={getTrackerUrl(toLocalQueryString(route))}>
      {t("openTracker")}
    </a>
  );
}
