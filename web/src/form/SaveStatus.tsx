import { useTranslations } from "use-intl";
import { isHttpError } from "../api/errors";
import { isFramed } from "../session/location";
import { ReconnectButton } from "../session/SessionGate";
import { useUser } from "../session/token";
import { MutationStatus } from "../ui/MutationStatus";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Notice } from "../ui/Notice";
import { ConflictNotice } from "./ConflictNotice";
import { getFieldErrors } from "./fieldErrors";
import { ConflictError } from "./save";
import type { Form } from "./useForm";

/** Shows the conditions that block saving, and the result of the last save. */
export function SaveStatus({ form }: { form: Form }) {
  const t = useTranslations("form");
  const { canWrite } = useUser();
  const { error } = form.saveMutation;
  const isExplained =
    (form.isDeleted && isHttpError(error, 404)) || isHttpError(error, 403) || (!canWrite && isHttpError(error, 401));
  return (
    <>
      {!canWrite && (
        <Notice tone="warn" role="alert" action={isFramed && <ReconnectButton />}>
          {t("readOnly")}
        </Notice>
      )}
      {form.isDeleted && (
        <Notice tone="warn" role="alert">
          {t("deleted")}
        </Notice>
      )}
      {form.isPartlySaved && (
        <Notice tone="info" role="alert">
          {t("partlySaved")}
        </Notice>
      )}
      {!isExplained && <LastSaveStatus saveMutation={form.saveMutation} />}
    </>
  );
}

function LastSaveStatus({ saveMutation }: Pick<Form, "saveMutation">) {
  const { error } = saveMutation;
  if (error instanceof ConflictError) return <ConflictNotice conflict={error} />;
  // With field errors, the form scrolls to the first invalid field, so this notice must not scroll into view.
  return getFieldErrors(error).length > 0 ? <ErrorNotice error={error} /> : <MutationStatus mutation={saveMutation} />;
}
