// The form's state and save logic. Refetches and token renewals never reset the draft.

import { useMutation } from "@tanstack/react-query";
import { useLayoutEffect, useRef, useState } from "react";
import { useIdempotentOperation } from "../api/mutation";
import { UnconfirmedError } from "../api/errors";
import type { Webhook } from "../api/types";
import { useWebhooks, type Version } from "../api/webhooks";
import { redirect, useReportUnsavedWork } from "../route";
import { createDraft, getChangedKeys, type Draft } from "./draft";
import { getFieldErrors, useFieldErrorMessages, type FieldError } from "./fieldErrors";
import { validateDraft } from "./fields";
import { rebaseDraft } from "./merge";
import { ConflictError, saveEditedWebhook, saveNewWebhook, type SaveResult } from "./save";

export type Form = ReturnType<typeof useForm>;

/**
 * Edits `version`, or creates a webhook if it is undefined. Calls `onSecret` even if the form has unmounted by then.
 */
export function useForm(version: Version | undefined, onSecret: (webhook: Webhook) => void) {
  const [base, setBase] = useState(version);
  const baseDraft = createDraft(base?.webhook);
  const [draft, setDraft] = useState(baseDraft);
  const [fieldErrors, setFieldErrors] = useState<FieldError[]>([]);
  const [failedSaveCount, setFailedSaveCount] = useState(0);
  const [unconfirmed, setUnconfirmed] = useState<Draft[]>([]);
  const creation = useIdempotentOperation();

  // The save callbacks need the current draft, because the user can keep typing while the request is in flight.
  const latestDraft = useRef(draft);
  useLayoutEffect(() => {
    latestDraft.current = draft;
  });

  // If the webhook has been deleted since the form opened, save the draft as a new webhook.
  const webhooks = useWebhooks().data;
  const isDeleted = Boolean(base && webhooks?.every(({ id }) => id !== base.webhook.id));
  const edited = isDeleted ? undefined : base;

  const saveMutation = useMutation({
    mutationFn: async (sent: Draft) => {
      if (edited) return saveEditedWebhook(edited, sent, unconfirmed);
      const saved = await saveNewWebhook(creation, sent, unconfirmed);
      onSecret(saved.version.webhook);
      return saved;
    },
  });

  const isChanged = getChangedKeys(draft, baseDraft).length > 0;
  const isUnconfirmed = saveMutation.isPending || unconfirmed.length > 0;
  useReportUnsavedWork(isUnconfirmed ? "unconfirmed" : isChanged ? "draft" : undefined);

  /** Makes `latest` the base version, and reapplies the edits made since `previousDraft`. */
  const rebaseOnto = (latest: Version, previousDraft: Draft) => {
    setBase(latest);
    setDraft((current) => rebaseDraft(current, previousDraft, createDraft(latest.webhook)));
    setUnconfirmed([]);
  };

  const reportFailedSave = (errors: FieldError[]) => {
    setFieldErrors(errors);
    setFailedSaveCount(failedSaveCount + 1);
  };

  const handleSuccess = ({ version, sent }: SaveResult) => {
    setFieldErrors([]);
    if (getChangedKeys(latestDraft.current, sent).length > 0) rebaseOnto(version, sent);
    else redirect({ webhook: version.webhook.id });
  };

  const handleFailure = (error: Error, sent: Draft) => {
    reportFailedSave(getFieldErrors(error));
    if (error instanceof UnconfirmedError) setUnconfirmed([...unconfirmed, sent]);
    if (error instanceof ConflictError) rebaseOnto(error.latest, baseDraft);
  };

  const saveDraft = () => {
    if (saveMutation.isPending) return;
    const errors = validateDraft(draft);
    if (errors.length > 0) return reportFailedSave(errors);
    saveMutation.mutate(draft, { onSuccess: handleSuccess, onError: handleFailure });
  };

  const updateDraft = (changes: Partial<Draft>) => {
    const next = { ...draft, ...changes };
    const changedKeys: string[] = getChangedKeys(draft, next);
    const remaining = fieldErrors.filter(({ field }) => !changedKeys.includes(field));
    if (fieldErrors.length > 0 && remaining.length === 0 && saveMutation.isError) saveMutation.reset();
    setFieldErrors(remaining);
    setDraft(next);
  };

  return {
    stored: edited?.webhook,
    isDeleted,
    draft,
    updateDraft,
    fieldErrors,
    ...useFieldErrorMessages(fieldErrors),
    /** Incremented on each failed save, so that the form can refocus the first invalid field. */
    failedSaveCount,
    saveDraft,
    saveMutation,
    /** True if the last save succeeded but the draft still has unsaved changes. */
    isPartlySaved: saveMutation.isSuccess && isChanged,
  };
}
