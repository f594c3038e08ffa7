import { useTranslations } from "use-intl";
import { isHttpError } from "../api/errors";
import type { usePreview } from "../api/preview";
import type { Preview } from "../api/types";
import { getFieldErrors } from "../form/fieldErrors";
import { parseStrictJson } from "../json/text";
import { Code, JsonCode } from "../ui/Code";
import { ErrorNotice } from "../ui/ErrorNotice";
import { Loading } from "../ui/QueryBoundary";
import { Notice } from "../ui/Notice";

interface Props {
  preview: ReturnType<typeof usePreview>;
  showsBodyOnly?: boolean;
}

export function PreviewResult({ preview: { data, error, isLoading }, showsBodyOnly }: Props) {
  const t = useTranslations();
  if (isLoading) return <Loading />;
  if (error) return <PreviewError error={error} />;
  if (!data) return null;
  if (data.reason) return <RejectedResult reason={data.reason} preview={data} />;
  if (!data.would_deliver) return <Notice tone="bad">{t("errorCauses.template.what")}</Notice>;
  if (!showsBodyOnly) return <AcceptedResult preview={data} />;
  return (
    <div className="stack tight">
      <strong>{t("preview.body")}</strong>
      <Body body={data.body ?? ""} />
    </div>
  );
}

function Body({ body }: { body: string }) {
  const t = useTranslations("preview");
  return parseStrictJson(body) ? <JsonCode label={t("body")} json={body} /> : <Code label={t("body")}>{body}</Code>;
}

function AcceptedResult({ preview: { matched, text, body } }: { preview: Preview }) {
  const t = useTranslations("preview");
  return (
    <>
      <Notice tone="good">
        <strong>{t("accepted")}</strong>
        <Matches matched={matched} />
      </Notice>
      {text && (
        <blockquote className="chat-message" aria-label={t("message")}>
          {text}
        </blockquote>
      )}
      {body && (
        <details className="disclosure">
          <summary>{t("body")}</summary>
          <Body body={body} />
        </details>
      )}
    </>
  );
}

function RejectedResult({ reason, preview }: { reason: NonNullable<Preview["reason"]>; preview: Preview }) {
  const t = useTranslations("preview");
  const { path, found, matched } = preview;
  return (
    <Notice tone="warn">
      <strong>{t(`reasons.${reason}`)}</strong>
      <Matches matched={matched} />
      {path && matched.length === 0 && (
        <p>{found.length > 0 ? t("found", { path, values: found.join(", ") }) : t("missing", { path })}</p>
      )}
    </Notice>
  );
}

function Matches({ matched }: Pick<Preview, "matched">) {
  const t = useTranslations("preview");
  return matched.map(({ path, values }) => <p key={path}>{t("matched", { path, values: values.join(", ") })}</p>);
}

function PreviewError({ error }: { error: Error }) {
  const t = useTranslations("preview");
  if (isHttpError(error, 413)) return <Notice tone="bad">{t("tooLarge")}</Notice>;
  if (!isHttpError(error, 400) && !isHttpError(error, 422)) return <ErrorNotice error={error} />;
  const fieldErrors = getFieldErrors(error);
  const hasErrorInFields = (fields: RegExp) => fieldErrors.some(({ field }) => fields.test(field));
  return (
    <Notice tone="bad">
      <strong>
        {t(
          hasErrorInFields(/filter|exclude|events/)
            ? "badSettings"
            : hasErrorInFields(/template/)
              ? "badTemplate"
              : "badEvent",
        )}
      </strong>
      <p lang="en">{fieldErrors.map(({ message }) => message).join(" ") || error.problem?.detail}</p>
    </Notice>
  );
}
