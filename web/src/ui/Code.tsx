import { useMemo, type ReactNode } from "react";
import { formatTokens } from "../json/text";

/** Above this token count, syntax highlighting is skipped, because one element per token renders too slowly. */
const MAX_COLOURED_TOKENS = 5000;

/** A code block. It is focusable, so that it can be scrolled with the keyboard. */
export function Code({ label, children }: { label: string; children: ReactNode }) {
  return (
    <pre className="code" role="group" aria-label={label} tabIndex={0} translate="no">
      {children}
    </pre>
  );
}

export function JsonCode({ label, json }: { label: string; json: string }) {
  const content = useMemo(() => {
    const tokens = formatTokens(json);
    if (tokens.length > MAX_COLOURED_TOKENS) return tokens.map(({ text }) => text).join("");
    return tokens.map(({ kind, text }, index) => (
      <span key={index} className={kind}>
        {text}
      </span>
    ));
  }, [json]);
  return <Code label={label}>{content}</Code>;
}
