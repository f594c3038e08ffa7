/** Moves the focus to the enclosing section's heading whenever the focused element is removed from the DOM. */
export function startFocusRecovery(): void {
  // The focused element, followed by its ancestors.
  let path: Element[] = [];
  addEventListener("focusin", (event) => {
    path = event.composedPath().filter((target) => target instanceof Element);
  });

  const observer = new MutationObserver(() => {
    const isLost = path[0]?.isConnected === false && document.activeElement === document.body;
    // Never take the focus from the parent tracker page.
    if (!isLost || !document.hasFocus()) return;
    const connectedAncestor = path.find((element) => element.isConnected);
    const region = connectedAncestor?.closest(".step, section, dialog") ?? document;
    const heading = region.querySelector<HTMLElement>("h1, h2, h3");
    if (!heading) return;
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
  });
  observer.observe(document.body, { childList: true, subtree: true });
}
