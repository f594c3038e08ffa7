// Converts a pasted table row to search text by removing the page's own labels, which occur in no payload.

const SHORT_ID = String.raw`[0-9a-f]{8}\b`;

interface RowLabels {
  /** Each event type's name and its localized label. */
  events: [name: string, label: string][];
  /** The localized labels that precede a task's or project's short id. */
  prefixes: string[];
}

/** Returns search text that matches the row from which `input` was copied. Other text is only trimmed. */
export function extractSearchText(input: string, { events, prefixes }: RowLabels): string {
  const headings = events.map(([name, label]) => [name, `${label} ${name}`] as const);
  const [name, heading] = headings.find(([, heading]) => input.includes(heading)) ?? [];
  // Browsers separate copied table cells with tabs, and the topic shares a cell with the heading.
  const topic = (heading ? input.split(heading)[1]!.split("\t")[0]! : input).trim();
  const withBareIds = prefixes.reduce(
    (text, prefix) => text.replace(new RegExp(`${prefix}(?=${SHORT_ID})`), ""),
    topic,
  );
  return [name, withBareIds].filter(Boolean).join(" ");
}
