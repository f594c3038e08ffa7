import { ArrowLeft } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import type { Route } from "../route";
import { Link } from "./Link";

interface Props {
  title: string;
  back?: { to: Route; label: string };
  actions?: ReactNode;
  children?: ReactNode;
}

export function PageHeading({ title, back, actions, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  // On mount, scroll to the top and focus the heading as a page load would, unless the parent tracker has the focus.
  useEffect(() => {
    scrollTo(0, 0);
    if (!document.hasFocus()) return;
    // In a tall iframe the parent page is scrolled, which `scrollTo` does not affect.
    heading.current?.closest("header")?.scrollIntoView({ block: "nearest" });
    if (document.activeElement === document.body) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <header className="page-heading">
      {back && (
        <Link className="back" to={back.to}>
          <ArrowLeft />
          {back.label}
        </Link>
      )}
      <div className="spread">
        <div className="stack tight grow">
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {children}
        </div>
        {actions}
      </div>
    </header>
  );
}
