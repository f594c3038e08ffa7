import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

interface Props {
  icon: LucideIcon;
  heading: "h1" | "h2" | "h3";
  title: string;
  children?: ReactNode;
}

export function EmptyState({ icon: Icon, heading: Heading, title, children }: Props) {
  return (
    <div className="empty-state">
      <Icon className="empty-state-icon" />
      <Heading>{title}</Heading>
      {children}
    </div>
  );
}
