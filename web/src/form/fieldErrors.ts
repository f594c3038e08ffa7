import { useMessages } from "use-intl";
import { HttpError } from "../api/errors";

/** A validation error for one field, from the API or from client-side validation. */
export interface FieldError {
  field: string;
  code: string;
  /** The invalid entry of a field that has several, such as a header's name. */
  key?: string;
  /** The API's error message, in English. */
  message?: string;
}

export function getFieldErrors(error: Error | null): FieldError[] {
  return (error instanceof HttpError && error.problem?.errors) || [];
}

/** Returns getters for the localized messages of `fieldErrors`. An unknown code falls back to the API's message. */
export function useFieldErrorMessages(fieldErrors: FieldError[]) {
  const messagesByField: Partial<Record<string, Record<string, string>>> = useMessages().fieldErrors;
  const translateError = (fieldError: FieldError | undefined) =>
    fieldError &&
    (messagesByField[fieldError.field === "exclude" ? "filter" : fieldError.field]?.[getMessageKey(fieldError)] ??
      fieldError.message);
  return {
    getErrorMessage: (field: string) => translateError(fieldErrors.find((fieldError) => fieldError.field === field)),
    /** Returns the message for entry `key` of `field`. Without `key`, returns the message for the field itself. */
    getEntryErrorMessage: (field: string, key?: string) =>
      translateError(fieldErrors.find((fieldError) => fieldError.field === field && fieldError.key === key)),
  };
}

/**
 * Returns the error's translation key. An `invalid_url` caused by an unescaped `#` in a password has its own message.
 */
function getMessageKey({ code, message }: FieldError): string {
  return code === "invalid_url" && message?.includes("%23") ? "bare_password" : code;
}
