import { findNodeAtLocation } from "jsonc-parser";
import { useMessages, useTranslations } from "use-intl";
import type { Attempt } from "../api/types";
import { hasTranslation, type Messages } from "../i18n/locale";
import { parseStrictJson } from "../json/text";
import { getOAuthAdvice } from "./oauthAdvice";

type ResponseKind = keyof Messages["responses"];

const RESPONSE_KIND_BY_STATUS: Record<number, ResponseKind> = {
  400: "rejected",
  401: "unauthorized",
  403: "forbidden",
  404: "notFound",
  405: "wrongMethod",
  410: "notFound",
  413: "tooLarge",
  415: "rejected",
  422: "rejected",
  429: "throttled",
  502: "gateway",
  503: "unavailable",
  504: "gateway",
};

const DISCORD_CODES: Record<number, ResponseKind> = { 220001: "discordForum", 10015: "chatGone" };
const SLACK_CHANNEL_GONE_BODIES = ["no_service", "channel_not_found", "channel_is_archived"];
const APPS_SCRIPT_RESULT_ORIGIN = "https://script.googleusercontent.com/";
const GOOGLE_URL_PATTERN = /^https?:\/\/\w+\.google\.com(\/|$)/;
const NOT_POSTED_PATTERN = /Webhook message delivery failed|^\s*\{.*"ok"\s*:\s*false/s;

/** Returns a function that maps an attempt to localized text: a label (`brief`), the cause (`what`) and `advice`. */
export function useExplanation() {
  const t = useTranslations();
  const { errorCauses } = useMessages();
  return (attempt: Attempt) => {
    const { status_code: status, error } = attempt;
    const explainResponse = (responseKind: ResponseKind, status: number) => ({
      what: t(`responses.${responseKind}.what`, { status }),
      advice: t(`responses.${responseKind}.advice`),
    });
    const cause = error?.cause ?? "";
    if (status !== null && !cause)
      return { brief: `HTTP ${status}`, ...explainResponse(classifyResponse(status, attempt), status) };

    const key = `errorCauses.${hasTranslation(errorCauses, cause) ? cause : "unreachable"}` as const;
    const explanation = { brief: t(`${key}.brief`), what: t(`${key}.what`), advice: t(`${key}.advice`) };
    const oauthAdvice = cause === "oauth" && getOAuthAdvice(attempt);
    if (oauthAdvice) return { ...explanation, advice: t(`oauth.advice.${oauthAdvice}`) };
    const rejectionKind = cause === "refused" && classifyRejection(attempt);
    return rejectionKind && status !== null
      ? { ...explanation, ...explainResponse(rejectionKind, status) }
      : explanation;
  };
}

/** Classifies a response that counts as a failure despite its status. Undefined means a firewall challenge. */
function classifyRejection({ location, response_body }: Attempt): ResponseKind | undefined {
  if (GOOGLE_URL_PATTERN.test(location ?? "")) return "signIn";
  return NOT_POSTED_PATTERN.test(response_body ?? "") ? "notPosted" : undefined;
}

function classifyResponse(status: number, { location, response_body }: Attempt): ResponseKind {
  if (status >= 300 && status < 400) return location?.startsWith(APPS_SCRIPT_RESULT_ORIGIN) ? "appsScript" : "redirect";
  if (status >= 500) return RESPONSE_KIND_BY_STATUS[status] ?? "serverError";
  return classifyChatResponse(response_body ?? "") ?? RESPONSE_KIND_BY_STATUS[status] ?? "other";
}

function classifyChatResponse(body: string): ResponseKind | undefined {
  if (SLACK_CHANNEL_GONE_BODIES.includes(body.trim())) return "chatGone";
  const tree = parseStrictJson(body);
  const code = tree && findNodeAtLocation(tree, ["code"]);
  return code?.type === "number" ? DISCORD_CODES[code.value as number] : undefined;
}
