import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, MouseEvent } from "react";

interface Props extends ComponentProps<"button"> {
  variant?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  /** Whether the button's request is in flight. Set it, even to false, to enable double-click protection. */
  busy?: boolean;
}

/**
 * A button that ignores clicks while `busy` or `disabled`. It uses `aria-disabled`, so that it keeps keyboard focus.
 */
export function Button({ variant, icon: Icon, busy, disabled, onClick, children, ...rest }: Props) {
  const isInert = busy || disabled;
  const handleClick = (event: MouseEvent<HTMLButtonElement>) => {
    // Ignore the second click of a double click, because the first click's request may already have completed.
    const isRepeat = busy !== undefined && event.detail > 1;
    if (isInert || isRepeat) event.preventDefault();
    else onClick?.(event);
  };
  return (
    <button type="button" className={`button ${variant ?? ""}`} aria-disabled={isInert} onClick={handleClick} {...rest}>
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}
