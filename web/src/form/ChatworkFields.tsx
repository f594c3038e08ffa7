import { useTranslations } from "use-intl";
import { TextField, VERBATIM_INPUT } from "../ui/Field";
import { Notice } from "../ui/Notice";
import { MaskedField } from "./MaskedField";
import type { Form } from "./useForm";

export function ChatworkFields({ form }: { form: Form }) {
  const t = useTranslations("chatwork");
  const { stored, draft, updateDraft, getErrorMessage } = form;
  return (
    <>
      <TextField
        label={t("room")}
        help={t(stored?.format === "chatwork" ? "roomStored" : "roomHelp")}
        error={getErrorMessage("room")}
        value={draft.room}
        onChange={(room) => updateDraft({ room })}
        {...VERBATIM_INPUT}
      />
      <div className="stack">
        <MaskedField
          label={t("token")}
          help={t("tokenHelp")}
          error={getErrorMessage("token")}
          content={draft.token}
          onChange={(token) => updateDraft({ token })}
        />
        <Notice tone="warn">{t("warning")}</Notice>
      </div>
    </>
  );
}
