import type { ReactNode } from "react";
import { useTranslations } from "use-intl";
import type { Attempt } from "../api/types";
import { useUser } from "../session/token";
import { useExplanation } from "./explanation";

/** Shows the cause of a failed `attempt`, and advice for fixing it. */
export function Diagnosis({ attempt, children }: { attempt: Attempt; children?: ReactNode }) {
  const t = useTranslations("delivery");
  const { what, advice } = useExplanation()(attempt);
  const { canWrite } = useUser();
  return (
    <dl className="property-list diagnosis">
      <dt>{t("what")}</dt>
      <dd>
        <strong>{what}</strong> {children}
      </dd>
      {attempt.location && (
        <>
          <dt>{t("location")}</dt>
          <dd>
            <code>{attempt.location}</code>
          </dd>
        </>
      )}
      <dt>{t(canWrite ? "advice" : "adviceForOthers")}</dt>
      <dd>{advice}</dd>
    </dl>
  );
}
