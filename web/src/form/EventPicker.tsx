import { useState } from "react";
import { useTranslations } from "use-intl";
import type { EventType } from "../api/types";
import { useEventLabel } from "../i18n/events";
import { JsonCode } from "../ui/Code";
import { FieldGroup } from "../ui/Field";
import { isSubscribed, getEventPrefix, toggleSubscription } from "./events";

interface Props {
  types: EventType[];
  events: string[];
  error?: string;
  onChange: (events: string[]) => void;
}

export function EventPicker({ types, events, error, onChange }: Props) {
  const t = useTranslations("form");
  const getLabel = useEventLabel();
  const [expandedName, setExpandedName] = useState<string>();
  const names = types.map(({ name }) => name);

  const renderCheckbox = (target: string) => (
    <label className="check grow">
      <input
        type="checkbox"
        checked={isSubscribed(events, target)}
        onChange={() => onChange(toggleSubscription(events, target, names))}
      />
      <span>
        {getLabel(target)} <code className="muted">{target}</code>
      </span>
    </label>
  );

  const renderEventRow = ({ name, example }: EventType) => (
    <li key={name}>
      <div className="event-row">
        {renderCheckbox(name)}
        <button
          type="button"
          className="text-button"
          aria-expanded={expandedName === name}
          aria-label={t("exampleOf", { name })}
          onClick={() => setExpandedName(expandedName === name ? undefined : name)}
        >
          {t("example")}
        </button>
      </div>
      {expandedName === name && <JsonCode label={t("exampleOf", { name })} json={example} />}
    </li>
  );

  return (
    <FieldGroup label={t("events")} help={t("eventsHelp")} error={error}>
      <div className="events">
        <div className="subject">{renderCheckbox("*")}</div>
        {[...new Set(names.map(getEventPrefix))].map((prefix) => (
          <div key={prefix} className="subject">
            {renderCheckbox(`${prefix}.*`)}
            <ul>{types.filter(({ name }) => getEventPrefix(name) === prefix).map(renderEventRow)}</ul>
          </div>
        ))}
      </div>
    </FieldGroup>
  );
}
