// Components that show an event's project id. They render only on a tenant's page, which spans several projects.

import { useTranslations } from "use-intl";
import { isTenantPage, getProjectUrl } from "../session/location";
import { Link } from "../ui/Link";
import { SHORT_ID_LENGTH } from "./topic";

export function ProjectLabel({ id }: { id: string | null }) {
  const t = useTranslations("history");
  return isTenantPage && id && <p className="topic">{t("project", { id: id.slice(0, SHORT_ID_LENGTH) })}</p>;
}

export function ProjectProperty({ id }: { id: string | null }) {
  const t = useTranslations("delivery");
  if (!isTenantPage || !id) return null;
  return (
    <>
      <dt>{t("project")}</dt>
      <dd>
        <a href={getProjectUrl(id)} target="_blank" rel="noreferrer">
          <code>{id}</code>
        </a>{" "}
        <Link to={{ view: "search", q: id }}>{t("allOfProject")}</Link>
      </dd>
    </>
  );
}
