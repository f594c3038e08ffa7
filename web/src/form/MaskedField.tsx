import { Field } from "../ui/Field";
import type { MaskedValue } from "./maskedValue";
import { MaskedInput } from "./MaskedInput";

interface Props {
  label: string;
  help?: string;
  error?: string;
  content: MaskedValue;
  onChange: (content: MaskedValue) => void;
}

export function MaskedField({ content, onChange, ...labelProps }: Props) {
  return (
    <Field {...labelProps}>
      {(control) => (
        <MaskedInput
          {...control}
          label={labelProps.label}
          content={content}
          onChange={(value) => onChange({ ...content, value })}
        />
      )}
    </Field>
  );
}
