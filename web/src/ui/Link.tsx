import type { ComponentProps, MouseEvent } from "react";
import { navigate, toLocalQueryString, type Route } from "../route";
import { getTrackerUrl } from "../session/location";

/**
 * A link to the route `to`. A plain click navigates in place. `href` points to the tracker, since a new tab has no
 * token.
 */
export function Link({ to, ...rest }: { to: Route } & ComponentProps<"a">) {
  const handleClick = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={getTrackerUrl(toLocalQueryString(to))} onClick={handleClick} {...rest} />;
}
