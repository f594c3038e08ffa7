import { useState, type ComponentProps } from "react";
import { useTranslations } from "use-intl";
import { MASK } from "../api/types";
import { Button } from "../ui/Button";
import { VERBATIM_INPUT } from "../ui/Field";
import type { MaskedValue } from "./maskedValue";

interface Props extends Omit<ComponentProps<"input">, "onChange" | "content"> {
  label: string;
  content: MaskedValue;
  onChange: (value: string) => void;
}

/**
 * An input for a write-only value. A stored value stays read-only until "Replace" is clicked, so that an accidental
 * keystroke cannot overwrite it.
 */
export function MaskedInput({ label, content, onChange, ...input }: Props) {
  const t = useTranslations("hidden");
  const [isReplacing, setReplacing] = useState(false);
  const isLocked = content.isStored && !isReplacing && !content.value;

  const toggleReplacing = () => {
    setReplacing(isLocked);
    onChange("");
  };
  return (
    <div className="masked-input">
      <input
        {...input}
        {...VERBATIM_INPUT}
        // Changing `key` remounts the input, so that `autoFocus` applies when it is unlocked.
        key={String(isReplacing)}
        autoFocus={isReplacing}
        aria-label={label}
        placeholder={content.isStored ? t("keptIfEmpty") : input.placeholder}
        readOnly={isLocked}
        value={isLocked ? MASK : content.value}
        onChange={(event) => onChange(event.target.value)}
      />
      {content.isStored && (
        <Button aria-label={t(isLocked ? "replaceNamed" : "keepNamed", { name: label })} onClick={toggleReplacing}>
          {t(isLocked ? "replace" : "keep")}
        </Button>
      )}
    </div>
  );
}
