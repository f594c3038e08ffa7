import { useTranslations } from "use-intl";
import { MASK, type Webhook } from "../api/types";
import { Code } from "../ui/Code";
import { CopyButton } from "../ui/CopyButton";

const LOCAL_RECEIVER = "http://localhost:3000/webhook";

/** Shows the `taskhook listen` command. It includes the secret only if `webhook.secret` is unmasked. */
export function PullCommand({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("pull");
  const hasSecret = webhook.secret !== MASK;
  // Pass the secret as an environment variable, because other local users can read command-line arguments.
  const environment = hasSecret ? `TASKHOOK_SECRET='${webhook.secret}' ` : "";
  const command = `${environment}taskhook listen --pull ${webhook.url} --forward ${LOCAL_RECEIVER}`;
  return (
    <section className="stack">
      <div className="spread">
        <h2>{t("title")}</h2>
        <CopyButton text={command} label={t("copy")} />
      </div>
      <Code label={t("command")}>{command}</Code>
      <p className="muted">
        {t("help")} {!hasSecret && t("secretHelp")}
      </p>
      <p className="muted">{t("source")}</p>
    </section>
  );
}
