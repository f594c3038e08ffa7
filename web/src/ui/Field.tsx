import { useId, type ComponentProps, type ReactNode } from "react";

interface LabelProps {
  label: string;
  help?: ReactNode;
  error?: string;
}

interface ControlProps {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

/** Input attributes that disable autocomplete, capitalization and spell checking, for URLs, secrets and identifiers. */
export const VERBATIM_INPUT = { autoComplete: "off", autoCapitalize: "off", spellCheck: false } as const;

export function Field({ label, help, error, children }: LabelProps & { children: (props: ControlProps) => ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-notes`, "aria-invalid": Boolean(error) })}
      <Notes id={`${id}-notes`} help={help} error={error} />
    </div>
  );
}

type TextFieldProps = LabelProps & Omit<ComponentProps<"input">, "onChange"> & { onChange: (value: string) => void };

export function TextField({ label, help, error, onChange, ...input }: TextFieldProps) {
  return (
    <Field label={label} help={help} error={error}>
      {(control) => <input {...control} {...input} onChange={(event) => onChange(event.target.value)} />}
    </Field>
  );
}

type CodeFieldProps = LabelProps & {
  rows: number;
  placeholder?: string;
  value: string;
  onChange: (value: string) => void;
};

/** A multi-line input for JSON, PEM or ids. */
export function CodeField({ label, help, error, onChange, ...area }: CodeFieldProps) {
  return (
    <Field label={label} help={help} error={error}>
      {(control) => (
        <textarea {...control} {...area} {...VERBATIM_INPUT} onChange={(event) => onChange(event.target.value)} />
      )}
    </Field>
  );
}

export function FieldGroup({ label, help, error, children }: LabelProps & { children: ReactNode }) {
  const id = useId();
  return (
    <fieldset className="field" aria-describedby={id} data-invalid={Boolean(error)} tabIndex={-1}>
      <legend>{label}</legend>
      {children}
      <Notes id={id} help={help} error={error} />
    </fieldset>
  );
}

type CheckboxProps = LabelProps & { checked: boolean; onChange: (checked: boolean) => void };

export function Checkbox({ label, help, error, checked, onChange }: CheckboxProps) {
  const id = useId();
  return (
    <div className="field">
      <label className="check">
        <input
          type="checkbox"
          checked={checked}
          aria-describedby={id}
          aria-invalid={Boolean(error)}
          onChange={(event) => onChange(event.target.checked)}
        />
        {label}
      </label>
      <Notes id={id} help={help} error={error} />
    </div>
  );
}

function Notes({ id, help, error }: Omit<LabelProps, "label"> & { id: string }) {
  return (
    <div id={id} className="notes">
      {error && <p className="field-error">{error}</p>}
      {help && <p className="muted">{help}</p>}
    </div>
  );
}
