import { useTranslations } from "use-intl";
import { Link } from "../ui/Link";
import { useTopic } from "./topic";

/** Renders the task or sprint in `payload` as an entry of a description list. */
export function TopicProperty({ payload }: { payload: string }) {
  const t = useTranslations("delivery");
  const topic = useTopic()(payload);
  if (!topic) return null;
  return (
    <>
      <dt>{t("topic")}</dt>
      <dd>
        {topic.name} <Link to={{ view: "search", q: topic.id ?? topic.name }}>{t("allAbout")}</Link>
      </dd>
    </>
  );
}
