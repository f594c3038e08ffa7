import { useTranslations } from "use-intl";
import { ActionError } from "./ErrorNotice";
import { ScrollIntoView } from "./ScrollIntoView";
import { Notice } from "./Notice";
import { useIsSlow } from "./useIsSlow";

/** The subset of a mutation's state that is displayed. */
export interface MutationState {
  isPending: boolean;
  error: Error | null;
}

/** Shows a notice if `mutation` is slow, or its error if it failed. */
export function MutationStatus({ mutation }: { mutation: MutationState }) {
  const t = useTranslations("problem");
  if (!useIsSlow(mutation.isPending)) return <ActionError error={mutation.error} />;
  return (
    <ScrollIntoView trigger="slow">
      <Notice tone="info" role="alert">
        {t("slow")}
      </Notice>
    </ScrollIntoView>
  );
}
