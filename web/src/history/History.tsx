import { useState } from "react";
import { useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { PreviewDialog } from "../preview/PreviewDialog";
import { useRoute } from "../route";
import { Results } from "./Results";
import { parseSearch } from "./search";
import { SearchForm } from "./SearchForm";

/** The searchable delivery history of `webhook`. */
export function History({ webhook }: { webhook: Webhook }) {
  const t = useTranslations();
  const search = parseSearch(useRoute(), webhook.id);
  const [isPreviewing, setPreviewing] = useState(false);
  return (
    <section className="card stack">
      <div className="spread">
        <h2>{t("history.title")}</h2>
        <button type="button" className="text-button" onClick={() => setPreviewing(true)}>
          {t("preview.title")}
        </button>
      </div>
      <SearchForm search={search} />
      <Results search={search} />
      {isPreviewing && <PreviewDialog webhookId={webhook.id} onClose={() => setPreviewing(false)} />}
    </section>
  );
}
