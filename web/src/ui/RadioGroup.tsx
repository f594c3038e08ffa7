import { useId } from "react";

interface Props<Value> {
  values: readonly Value[];
  selected: Value;
  getLabel: (value: Value) => string;
  onSelect: (value: Value) => void;
}

/** A row of radio buttons, one for each of `values`. */
export function RadioGroup<Value extends string>({ values, selected, getLabel, onSelect }: Props<Value>) {
  const name = useId();
  return (
    <div className="row">
      {values.map((value) => (
        <label key={value} className="choice">
          <input type="radio" name={name} checked={value === selected} onChange={() => onSelect(value)} />
          {getLabel(value)}
        </label>
      ))}
    </div>
  );
}
