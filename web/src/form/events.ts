/**
 * Whether `subscription` (such as `task.created`, `task.*` or `*`) matches `name`, an event type or narrower wildcard.
 */
export function matchesSubscription(subscription: string, name: string): boolean {
  return subscription.endsWith("*") ? name.startsWith(subscription.slice(0, -1)) : subscription === name;
}

export function isSubscribed(subscriptions: string[], name: string): boolean {
  return subscriptions.some((subscription) => matchesSubscription(subscription, name));
}

export function getEventPrefix(name: string): string {
  return name.replace(/\..*/, "");
}

/**
 * Toggles `target`, an event type or wildcard. Deselecting it expands any wider wildcard into the rest of `allNames`.
 */
export function toggleSubscription(subscriptions: string[], target: string, allNames: string[]): string[] {
  const wasSelected = isSubscribed(subscriptions, target);
  const others = subscriptions.filter((subscription) => !matchesSubscription(target, subscription));
  if (!wasSelected) return [...others, target];
  const expanded = others.flatMap((subscription) =>
    matchesSubscription(subscription, target)
      ? allNames.filter((name) => matchesSubscription(subscription, name))
      : subscription,
  );
  return [...new Set(expanded.filter((name) => !matchesSubscription(target, name)))];
}
