import { useFormatter, useNow, useTranslations } from "use-intl";
import type { Webhook } from "../api/types";
import { DAY_MS } from "../i18n/time";
import { Notice } from "../ui/Notice";

type Certificate = Webhook["certificates"][number];

const EXPIRY_WARNING_MS = 30 * DAY_MS;

/** Lists the subject and expiry date of each of `certificates`. */
export function CertificateList({ certificates }: { certificates: Certificate[] }) {
  const describeCertificate = useCertificateDescription();
  return certificates.map((certificate, index) => (
    <p key={index} className="notes">
      {describeCertificate(certificate)}
    </p>
  ));
}

export function CertificateWarning({ webhook }: { webhook: Webhook }) {
  const t = useTranslations("tls");
  const describeCertificate = useCertificateDescription();
  const now = useNow().getTime();
  const getRemainingMs = ({ expires_at }: Certificate) => Date.parse(expires_at) - now;
  const expiring = webhook.certificates.filter((certificate) => getRemainingMs(certificate) <= EXPIRY_WARNING_MS);
  if (expiring.length === 0) return null;
  return (
    <Notice tone={expiring.some((certificate) => getRemainingMs(certificate) < 0) ? "bad" : "warn"}>
      {expiring.map((certificate, index) => (
        <strong key={index}>{describeCertificate(certificate)}</strong>
      ))}
      <p>{t("renew")}</p>
    </Notice>
  );
}

function useCertificateDescription() {
  const t = useTranslations("tls");
  const format = useFormatter();
  const now = useNow();
  return ({ is_client, name, expires_at }: Certificate) => {
    const expiry = new Date(expires_at);
    const values = {
      kind: t(is_client ? "client" : "trusted"),
      name,
      date: format.dateTime(expiry, { dateStyle: "medium" }),
    };
    return t(expiry < now ? "expired" : "expires", values);
  };
}
