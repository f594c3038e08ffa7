// Tracks the page's visibility and visible area. A tracker may hide the iframe, or make it taller than the window.

import { focusManager } from "@tanstack/react-query";

/** The minimum visible height of the iframe in which a dialog can be positioned. */
const MIN_VISIBLE_HEIGHT_PX = 240;

const getViewportElement = () => document.getElementById("viewport")!;

/** Pauses query polling while the tab is hidden or the iframe is outside the viewport. */
export function watchVisibility(): void {
  let isInViewport = true;
  const reportVisibility = () => focusManager.setFocused(isInViewport && document.visibilityState === "visible");
  document.addEventListener("visibilitychange", reportVisibility);
  const observer = new IntersectionObserver((entries) => {
    isInViewport = entries.at(-1)?.isIntersecting ?? true;
    reportVisibility();
  });
  observer.observe(getViewportElement());
}

export function waitUntilVisible(): Promise<void> {
  if (focusManager.isFocused()) return Promise.resolve();
  return new Promise((resolve) => {
    const unsubscribe = focusManager.subscribe((isVisible) => {
      if (!isVisible) return;
      unsubscribe();
      resolve();
    });
  });
}

/**
 * Sets `--above` and `--below` on `element` to the iframe's heights outside the viewport, and updates them when the
 * tracker scrolls `element` out of view. Returns a cleanup function.
 */
export function keepInViewport(element: HTMLElement): () => void {
  const updateOffsets = async () => {
    const { above, below, height } = await measureVisibleArea();
    if (height < MIN_VISIBLE_HEIGHT_PX) return;
    element.style.setProperty("--above", `${above}px`);
    element.style.setProperty("--below", `${below}px`);
  };
  const observer = new IntersectionObserver(() => void updateOffsets(), { threshold: [0, 0.7] });
  observer.observe(element);
  return () => observer.disconnect();
}

/** Returns the iframe's height in pixels `above` and `below` the viewport, and its visible `height`. */
function measureVisibleArea(): Promise<{ above: number; below: number; height: number }> {
  return new Promise((resolve) => {
    const observer = new IntersectionObserver(([entry]) => {
      observer.disconnect();
      const { top, bottom, height } = entry!.intersectionRect;
      resolve({ above: top, below: entry!.boundingClientRect.bottom - bottom, height });
    });
    observer.observe(getViewportElement());
  });
}
