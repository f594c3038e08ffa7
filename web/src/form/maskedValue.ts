// Write-only values, which the API stores but returns masked.

import { MASK } from "../api/types";

export interface MaskedValue {
  value: string;
  /** True if the API has a stored value, which is kept while `value` is empty. */
  isStored: boolean;
}

export function createMaskedValue(isStored: boolean): MaskedValue {
  return { value: "", isStored };
}

/** Returns the trimmed `value`. If that is empty and a value is stored, returns `MASK` to keep it. */
export function toApiValue({ value, isStored }: MaskedValue): string {
  return value.trim() || (isStored ? MASK : "");
}
