import type { ComponentProps } from "react";
import { useRoute } from "../route";
import { Link } from "../ui/Link";

interface Props extends ComponentProps<"a"> {
  id: string;
  /** Required in lists that span several webhooks. Defaults to the webhook in the current route. */
  webhookId?: string;
}

/** A link that opens the drawer for delivery `id`, preserving the current search parameters. */
export function DeliveryLink({ id, webhookId, ...rest }: Props) {
  const route = useRoute();
  return <Link to={{ ...route, webhook: webhookId ?? route.webhook, delivery: id }} {...rest} />;
}
