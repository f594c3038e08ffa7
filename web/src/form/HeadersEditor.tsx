import { Plus, X } from "lucide-react";
import { useRef } from "react";
import { useTranslations } from "use-intl";
import { Button } from "../ui/Button";
import { FieldGroup, VERBATIM_INPUT } from "../ui/Field";
import type { HeaderDraft } from "./draft";
import { MaskedInput } from "./MaskedInput";

const MAX_HEADERS = 10;

interface Props {
  headers: HeaderDraft[];
  error?: string;
  /** The name of the header that `error` refers to, if any. */
  invalidHeaderName?: string;
  onChange: (headers: HeaderDraft[]) => void;
}

export function HeadersEditor({ headers, error, invalidHeaderName, onChange }: Props) {
  const t = useTranslations("headers");
  const addButton = useRef<HTMLButtonElement>(null);
  const removeHeader = (index: number) => {
    onChange(headers.toSpliced(index, 1));
    addButton.current?.focus();
  };
  const invalidIndex = headers.findLastIndex(({ name }) => name.trim() === invalidHeaderName);
  const errorMessage =
    error && invalidIndex >= 0 ? t("errorIn", { number: invalidIndex + 1, name: invalidHeaderName!, error }) : error;
  return (
    <FieldGroup label={t("title")} help={t("help")} error={errorMessage}>
      {headers.map((header, index) => (
        <div key={header.isStored ? header.name : `new ${index}`} className="header-row">
          <input
            aria-label={t("nameNumber", { number: index + 1 })}
            aria-invalid={index === invalidIndex}
            placeholder={t("name")}
            autoFocus={!header.isStored}
            readOnly={header.isStored}
            value={header.name}
            onChange={(event) => onChange(headers.with(index, { ...header, name: event.target.value }))}
            {...VERBATIM_INPUT}
          />
          <MaskedInput
            label={t("valueNumber", { number: index + 1 })}
            placeholder={t("value")}
            content={header}
            onChange={(value) => onChange(headers.with(index, { ...header, value }))}
          />
          <Button
            variant="quiet"
            icon={X}
            aria-label={t("remove", { number: index + 1 })}
            onClick={() => removeHeader(index)}
          />
        </div>
      ))}
      <div className="row">
        <Button
          ref={addButton}
          icon={Plus}
          disabled={headers.length >= MAX_HEADERS}
          onClick={() => onChange([...headers, { name: "", value: "", isStored: false }])}
        >
          {t("add")}
        </Button>
      </div>
    </FieldGroup>
  );
}
