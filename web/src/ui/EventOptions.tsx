import { useEventLabel } from "../i18n/events";

export function EventOptions({ names }: { names: string[] }) {
  const getLabel = useEventLabel();
  return names.map((name) => (
    <option key={name} value={name}>
      {getLabel(name)} ({name})
    </option>
  ));
}
