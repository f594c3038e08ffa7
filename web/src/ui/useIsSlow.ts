import { useEffect, useState } from "react";

const SLOW_THRESHOLD_MS = 5000;

/** Whether `isWaiting` has been true for at least `SLOW_THRESHOLD_MS`. */
export function useIsSlow(isWaiting: boolean): boolean {
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    if (!isWaiting) return;
    const timer = setTimeout(() => setSlow(true), SLOW_THRESHOLD_MS);
    return () => {
      clearTimeout(timer);
      setSlow(false);
    };
  }, [isWaiting]);
  return isWaiting && isSlow;
}
