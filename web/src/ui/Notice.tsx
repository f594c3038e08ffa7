import { CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

const ICONS = { info: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

interface Props {
  tone: keyof typeof ICONS;
  role?: "alert" | "status";
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone, role, action, children }: Props) {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={role}>
      <Icon />
      <div className="spread grow">
        <div className="stack tight grow">{children}</div>
        {action}
      </div>
    </div>
  );
}
