import { useEffect, useRef, type ReactNode } from "react";

/** Scrolls `children` into view on mount and whenever `trigger` changes. This also scrolls a parent tracker page. */
export function ScrollIntoView({ trigger, children }: { trigger: unknown; children: ReactNode }) {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    box.current?.scrollIntoView({ block: "nearest" });
  }, [trigger]);
  return <div ref={box}>{children}</div>;
}
