import { CalendarRange, Search as SearchIcon } from "lucide-react";
import { useState, type SubmitEvent } from "react";
import { useTranslations } from "use-intl";
import type { Search } from "../api/deliveries";
import { repeatSearch } from "../api/history";
import { useEventTypes } from "../api/service";
import { PING, type Status } from "../api/types";
import { STATUSES } from "../delivery/StatusBadge";
import { useEventLabel } from "../i18n/events";
import { toApiTime, toInputTime } from "../i18n/time";
import { navigate, toQueryString } from "../route";
import { Button } from "../ui/Button";
import { EventOptions } from "../ui/EventOptions";
import { TextField, VERBATIM_INPUT } from "../ui/Field";
import { extractSearchText } from "./pastedRow";
import { MAX_QUERY_LENGTH, toRoute } from "./search";

/** The form's input values, which are applied on submit. */
interface SearchInput {
  q: string;
  since: string;
  until: string;
}

export function SearchForm({ search }: { search: Search }) {
  const t = useTranslations();
  const names = useEventTypes().data?.map(({ name }) => name) ?? [];
  const getLabel = useEventLabel();
  const rowLabels = {
    events: names.map((name): [string, string] => [name, getLabel(name)]),
    prefixes: [t("history.task", { id: "" }), t("history.project", { id: "" })],
  };
  const [input, updateInput] = useSearchInput(search);
  const [isRangeRequested, setRangeRequested] = useState(false);
  const isRangeShown = isRangeRequested || Boolean(input.since || input.until);
  const isRangeReversed = input.until !== "" && input.until <= input.since;

  const runSearch = (overrides: Partial<Search>) => {
    if (isRangeReversed) return;
    const range = { since: toApiTime(input.since), until: toApiTime(input.until) };
    const next = toRoute({ ...search, q: extractSearchText(input.q, rowLabels), ...range, ...overrides });
    if (toQueryString(next) === toQueryString(toRoute(search))) repeatSearch(search);
    else navigate(next);
  };
  const handleSubmit = (event: SubmitEvent) => {
    event.preventDefault();
    runSearch({});
  };
  const toggleRange = () => {
    setRangeRequested(!isRangeShown);
    if (!isRangeShown) return;
    updateInput({ since: "", until: "" });
    if (search.since ?? search.until) navigate(toRoute({ ...search, since: undefined, until: undefined }));
  };

  return (
    <form role="search" className="stack" onSubmit={handleSubmit}>
      <div className="row">
        <div className="search-box">
          <input
            type="search"
            aria-label={t("search.text")}
            placeholder={t("search.placeholder")}
            maxLength={MAX_QUERY_LENGTH}
            value={input.q}
            onChange={({ target }) => updateInput({ q: target.value })}
            {...VERBATIM_INPUT}
          />
          <Button type="submit" icon={SearchIcon}>
            {t("search.submit")}
          </Button>
        </div>
        {!search.inEventLog && (
          <select
            aria-label={t("history.status")}
            value={search.status ?? ""}
            onChange={({ target }) => runSearch({ status: target.value as Status })}
          >
            <option value="">{t("history.anyStatus")}</option>
            {STATUSES.map((status) => (
              <option key={status} value={status}>
                {t(`status.${status}`)}
              </option>
            ))}
          </select>
        )}
        <select
          className="event-select"
          aria-label={t("history.event")}
          value={search.event ?? ""}
          onChange={({ target }) => runSearch({ event: target.value })}
        >
          <option value="">{t("history.anyEvent")}</option>
          <EventOptions names={search.inEventLog ? names : [...names, PING]} />
        </select>
        <Button icon={CalendarRange} aria-expanded={isRangeShown} onClick={toggleRange}>
          {t(isRangeShown ? "search.anyTime" : "search.range")}
        </Button>
      </div>
      {isRangeShown && (
        <div className="time-range">
          <TextField
            type="datetime-local"
            label={t("range.since")}
            value={input.since}
            onChange={(since) => updateInput({ since })}
          />
          <TextField
            type="datetime-local"
            label={t("range.until")}
            error={isRangeReversed ? t("range.backwards") : undefined}
            value={input.until}
            onChange={(until) => updateInput({ until })}
          />
        </div>
      )}
    </form>
  );
}

/** Input state that resets when the URL's search changes, such as on Back. Remounting instead would lose the focus. */
function useSearchInput({ q, since, until }: Search) {
  const inputFromUrl: SearchInput = { q: q ?? "", since: toInputTime(since), until: toInputTime(until) };
  const [input, setInput] = useState(inputFromUrl);
  const [lastInputFromUrl, setLastInputFromUrl] = useState(inputFromUrl);
  if (JSON.stringify(lastInputFromUrl) !== JSON.stringify(inputFromUrl)) {
    setLastInputFromUrl(inputFromUrl);
    setInput(inputFromUrl);
  }
  return [input, (changes: Partial<SearchInput>) => setInput({ ...input, ...changes })] as const;
}
