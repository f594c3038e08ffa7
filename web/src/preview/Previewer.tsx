import { useState } from "react";
import { useTranslations } from "use-intl";
import { useRecentEvents } from "../api/deliveries";
import { usePreview, type PreviewSubject } from "../api/preview";
import { useEventTypes } from "../api/service";
import { useTopic } from "../delivery/topic";
import { useEventLabel } from "../i18n/events";
import { useTimeFormatter } from "../i18n/time";
import { formatJson } from "../json/text";
import { EventOptions } from "../ui/EventOptions";
import { CodeField, Field } from "../ui/Field";
import { useDebouncedValue } from "../ui/useDebouncedValue";
import { PreviewResult } from "./PreviewResult";

const DEFAULT_EVENT_NAME = "task.created";

interface Props {
  /** Undefined while the settings are incomplete or invalid. */
  subject: PreviewSubject | undefined;
  /** The message to show while `subject` is undefined. */
  incompleteMessage?: string;
  /** Shows only the rendered body, and preselects the example of `DEFAULT_EVENT_NAME`. */
  showsBodyOnly?: boolean;
}

/** Shows whether `subject` would deliver a selected or pasted event, and the reason if not. */
export function Previewer({ subject, incompleteMessage, showsBodyOnly }: Props) {
  const t = useTranslations("preview");
  const initialEventName = showsBodyOnly ? DEFAULT_EVENT_NAME : "";
  const example = useEventTypes().data?.find(({ name }) => name === initialEventName)?.example;
  const [entered, setEvent] = useState<string>();
  const event = entered ?? formatJson(example ?? "");
  const preview = usePreview(subject, useDebouncedValue(event).trim());
  return (
    <div className="stack">
      <EventSelect initialEventName={initialEventName} onSelect={(payload) => setEvent(formatJson(payload))} />
      <CodeField
        label={t("event")}
        help={!showsBodyOnly && t("eventHelp")}
        rows={8}
        value={event}
        onChange={setEvent}
      />
      <div role="status" className="stack live">
        {subject ? (
          <PreviewResult preview={preview} showsBodyOnly={showsBodyOnly} />
        ) : (
          <p className="muted">{incompleteMessage ?? t("unfinished")}</p>
        )}
      </div>
    </div>
  );
}

function EventSelect({
  initialEventName,
  onSelect,
}: {
  initialEventName: string;
  onSelect: (payload: string) => void;
}) {
  const t = useTranslations("preview");
  const timeFormatter = useTimeFormatter();
  const getLabel = useEventLabel();
  const getTopic = useTopic();
  const types = useEventTypes().data ?? [];
  const recent = useRecentEvents().data ?? [];
  const [selected, setSelected] = useState(initialEventName);
  const selectEvent = (value: string) => {
    setSelected(value);
    const example = types.find(({ name }) => name === value)?.example;
    onSelect(example ?? recent.find(({ id }) => id === value)?.payload ?? "");
  };
  return (
    <Field label={t("pick")}>
      {(control) => (
        <select value={selected} onChange={({ target }) => selectEvent(target.value)} {...control}>
          <option value="">{t("pasted")}</option>
          {recent.length > 0 && (
            <optgroup label={t("recent")}>
              {recent.map(({ id, event, payload, created_at }) => (
                <option key={id} value={id}>
                  {[timeFormatter.formatToMinute(created_at), getLabel(event), getTopic(payload)?.name]
                    .filter(Boolean)
                    .join(" · ")}
                </option>
              ))}
            </optgroup>
          )}
          <optgroup label={t("examples")}>
            <EventOptions names={types.map(({ name }) => name)} />
          </optgroup>
        </select>
      )}
    </Field>
  );
}
