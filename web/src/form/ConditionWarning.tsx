import { useTranslations } from "use-intl";
import { useRecentEvents } from "../api/deliveries";
import { useEventTypes } from "../api/service";
import { Notice } from "../ui/Notice";
import type { Draft } from "./draft";
import { isSubscribed } from "./events";
import { serializeFilter, hasFilterPaths } from "./filter";

/** Warns about subscribed event types that the condition can never match, because their payloads lack its paths. */
export function ConditionWarning({ purpose, draft }: { purpose: "filter" | "exclude"; draft: Draft }) {
  const t = useTranslations("filter");
  const types = useEventTypes().data ?? [];
  // Also check recent payloads, because a tracker may send fields that the examples lack.
  const recent = useRecentEvents(draft[purpose].kind !== "none");
  const getRecentSamples = (name: string) => (recent.data ?? []).filter(({ event }) => event === name);

  const canMatch = (condition: "filter" | "exclude", { name, example }: (typeof types)[number]) => {
    const json = serializeFilter(draft[condition]);
    const payloads = [example, ...getRecentSamples(name).map(({ payload }) => payload)];
    return json === null || payloads.some((payload) => hasFilterPaths(json, payload));
  };
  const names = types
    .filter((type) => isSubscribed(draft.events, type.name) && !canMatch(purpose, type))
    // Skip the `exclude` warning for event types that `filter` already rejects.
    .filter((type) => purpose === "filter" || canMatch("filter", type))
    .map(({ name }) => name);
  return (
    <div role="status" className="live">
      {names.length > 0 && !recent.isLoading && (
        <Notice tone="warn">
          {t(purpose === "filter" ? "neverMatches" : "neverExcluded", { names: names.join(", ") })}
        </Notice>
      )}
    </div>
  );
}
