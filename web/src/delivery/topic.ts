import { findNodeAtLocation } from "jsonc-parser";
import { useTranslations } from "use-intl";
import { parseStrictJson, getSourceText } from "../json/text";

/** The task or sprint that an event refers to. */
export interface Topic {
  name: string;
  /** The task's or sprint's id, used as the search text for all of its events. */
  id?: string;
}

/** The length of the id prefix that is displayed. Most events identify their task only by UUID. */
export const SHORT_ID_LENGTH = 8;

export function useTopic() {
  const t = useTranslations("history");
  return (payload: string): Topic | undefined => {
    const getTextAtPath = createPathReader(payload);
    const id = getTextAtPath("task.id") ?? getTextAtPath("task_id");
    const number = getTextAtPath("task.seq_id") ?? getTextAtPath("task_seq_id");
    const title = getTextAtPath("task.title") ?? getTextAtPath("task_title");
    if (number || title) return { id, name: [number && `#${number}`, title].filter(Boolean).join(" ") };
    if (id) return { id, name: t("task", { id: id.slice(0, SHORT_ID_LENGTH) }) };

    const sprint = getTextAtPath("sprint.name");
    return sprint ? { id: getTextAtPath("sprint.id"), name: sprint } : undefined;
  };
}

/** Parses `json`, and returns a function that gets the string or number at a dotted path as text. */
function createPathReader(json: string): (path: string) => string | undefined {
  const tree = parseStrictJson(json);
  return (path) => {
    const node = tree && findNodeAtLocation(tree, path.split("."));
    if (node?.type === "number") return getSourceText(node, json);
    return node?.type === "string" ? (node.value as string) : undefined;
  };
}
