import { useTranslations } from "use-intl";
import { useEventTypes } from "../api/service";
import { isTenantPage } from "../session/location";
import { CodeField } from "../ui/Field";
import { QueryBoundary } from "../ui/QueryBoundary";
import { ConditionFields } from "./ConditionFields";
import { EventPicker } from "./EventPicker";
import type { Form } from "./useForm";

export function EventFields({ form }: { form: Form }) {
  const t = useTranslations("form");
  const eventTypes = useEventTypes();
  const { draft, updateDraft, getErrorMessage } = form;
  return (
    <section className="card stack loose">
      <h2>{t("what")}</h2>
      <QueryBoundary query={eventTypes}>
        {(types) => (
          <>
            <EventPicker
              types={types}
              events={draft.events}
              error={getErrorMessage("events")}
              onChange={(events) => updateDraft({ events })}
            />
            {isTenantPage && (
              <CodeField
                label={t("projects")}
                help={t("projectsHelp")}
                error={getErrorMessage("projects")}
                rows={3}
                value={draft.projects}
                onChange={(projects) => updateDraft({ projects })}
              />
            )}
            <ConditionFields purpose="filter" form={form} />
          </>
        )}
      </QueryBoundary>
    </section>
  );
}
