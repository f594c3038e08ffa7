import { useEffect, useState } from "react";

const DEBOUNCE_DELAY_MS = 400;

/** Returns `value` once it has been unchanged for `DEBOUNCE_DELAY_MS`, to avoid a request per keystroke. */
export function useDebouncedValue<Value>(value: Value): Value {
  const [debounced, setDebounced] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setDebounced(value), DEBOUNCE_DELAY_MS);
    return () => clearTimeout(timer);
  }, [value]);
  return debounced;
}
