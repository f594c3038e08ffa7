import copy from "copy-to-clipboard";
import { Check, Copy, type LucideIcon } from "lucide-react";
import { useEffect, useState } from "react";
import { useTranslations } from "use-intl";
import { Button } from "./Button";

const FEEDBACK_MS = 2500;

interface Props {
  /** The text to copy. The button is disabled while this is undefined. */
  text: string | undefined;
  label: string;
  icon?: LucideIcon;
}

export function CopyButton({ text, label, icon = Copy }: Props) {
  const t = useTranslations("common");
  const [outcome, setOutcome] = useState<"copied" | "copyFailed">();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), FEEDBACK_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  // `copy` has a fallback for iframes without clipboard permission. There, `format` prevents changes to the text.
  const copyText = async () => setOutcome((await copy(text ?? "", { format: "text/plain" })) ? "copied" : "copyFailed");
  return (
    <Button icon={outcome === "copied" ? Check : icon} disabled={text === undefined} onClick={() => void copyText()}>
      <span aria-live="polite">{outcome ? t(outcome) : label}</span>
    </Button>
  );
}
