import { skipToken, useQuery } from "@tanstack/react-query";
import { serializeBody } from "../json/body";
import { sendRequest, parseResource, getWebhookPath, type ApiRequest } from "./request";
import type { Preview, WebhookChanges } from "./types";

/** The settings to preview: those of a saved webhook, or a form's unsaved ones. */
export type PreviewSubject =
  | { webhookId: string }
  | { settings: Pick<WebhookChanges, "events" | "filter" | "exclude" | "format" | "template" | "template_secrets"> };

export function usePreview(subject: PreviewSubject | undefined, event: string) {
  return useQuery({
    queryKey: ["preview", subject, event],
    queryFn:
      subject && event
        ? async () => parseResource<Preview>(await sendRequest(buildPreviewRequest(subject, event)))
        : skipToken,
    gcTime: 0,
  });
}

function buildPreviewRequest(subject: PreviewSubject, event: string): ApiRequest {
  if ("webhookId" in subject)
    return { method: "POST", path: `${getWebhookPath(subject.webhookId)}/preview`, body: event };
  const body = `{"webhook":${serializeBody(subject.settings)},"event":${JSON.stringify(event)}}`;
  return { method: "POST", path: "preview", body };
}
