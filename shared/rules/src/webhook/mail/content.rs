//! The subject and body of each mail, in both languages.

use crate::locale::{Locale, Zone};
use crate::request::attempt::Outcome;
use crate::request::explain;
use crate::time::Time;

pub struct Notice<'a> {
    pub locale: Locale,
    pub time_zone: &'a Zone,
    pub reason: MailReason<'a>,
    pub since: Time,
    pub description: &'a str,
    pub is_ordered: bool,
    /// The only part of the receiver's URL that may be mailed, since the rest can be a credential.
    pub host: &'a str,
    /// The minimum number of days for which held events are retained.
    pub holding_days: u64,
    pub settings_url: &'a str,
}

#[derive(Clone, Copy)]
pub enum MailReason<'a> {
    /// The webhook was deactivated after five failed attempts. Contains the last outcome.
    Failures(&'a Outcome),
    /// The webhook was deactivated because a chat service reported that its URL no longer exists.
    UrlGone(&'a Outcome),
    /// The webhook is still active, but all five attempts of one delivery failed. Contains the last outcome.
    SingleFailure(&'a Outcome),
    /// The webhook is still active, but its rate limit is holding deliveries.
    RateLimit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mail {
    pub subject: String,
    pub text: String,
}

/// The localized text of a mail, without the webhook's details and the link.
struct MailParts {
    subject: String,
    summary: &'static str,
    /// The labels of the description, the host, the time and the error.
    labels: [&'static str; 4],
    impact: String,
    link_label: &'static str,
    steps: &'static str,
}

pub fn compose_mail(notice: &Notice) -> Mail {
    let parts = match notice.locale {
        Locale::En => build_english_parts(notice),
        Locale::Ja => build_japanese_parts(notice),
    };
    let error = match notice.reason {
        MailReason::Failures(last) | MailReason::UrlGone(last) | MailReason::SingleFailure(last) => {
            explain::describe_failure(last, notice.locale).unwrap_or_default()
        }
        MailReason::RateLimit => String::new(),
    };
    let values =
        [sanitize_text(notice.description), notice.host.to_owned(), notice.time_zone.format_time(notice.since), error];
    let details = parts.labels.iter().zip(values).filter(|(_, value)| !value.is_empty());
    let details: Vec<_> = details.map(|(label, value)| format!("{label}: {value}")).collect();
    let link = format!("{}\n{}", parts.link_label, notice.settings_url);
    let paragraphs = [parts.summary, &details.join("\n"), &parts.impact, &link, parts.steps];
    Mail { subject: parts.subject, text: paragraphs.join("\n\n") + "\n" }
}

/// Puts user-supplied `text` on one line and disables its links, so that it cannot be mistaken for Taskhook's own text.
fn sanitize_text(text: &str) -> String {
    let is_break = |character: char| {
        let is_bidi_control = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        character.is_control() || is_bidi_control || matches!(character, '\u{2028}' | '\u{2029}')
    };
    let lines: Vec<_> = text.split(is_break).map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.join(" ").replace("://", ":\u{200b}//")
}

fn build_english_parts(Notice { reason, host, holding_days, is_ordered, .. }: &Notice) -> MailParts {
    let days = if *holding_days == 1 { "day".to_owned() } else { format!("{holding_days} days") };
    let deactivated = MailParts {
        subject: format!("Your webhook to {host} was switched off"),
        summary: "One of your project's webhooks has been switched off. A delivery failed five times in a row, \
                        and nothing else got through in that time.",
        labels: ["Webhook", "Receiver", "Since", "Last error"],
        impact: format!(
            "Nothing is being sent to this receiver now. New events are held, so within the next {days} you can \
             still have them all delivered."
        ),
        link_label: "Open the webhook's settings:",
        steps: "\
1. Fix the receiver, or correct the webhook's URL. The delivery history shows each attempt and its answer.
2. Send a test. Tests go out even while the webhook is off.
3. When the test succeeds, switch the webhook on.
4. Recover the missed deliveries. Switching on does not send them by itself.

If you no longer need this webhook, you can delete it on the same page.",
    };
    let steps_if_ordered = "\
1. Fix the receiver, or correct the webhook's URL. The delivery history shows each attempt and its answer.
2. If the receiver can never take the event that failed, choose \"Skip this event\". The others wait behind it.
3. Send a test. Tests go out even while the webhook is off.
4. When the test succeeds, switch the webhook on. It carries on by itself, in order.";
    let deactivated = if *is_ordered { MailParts { steps: steps_if_ordered, ..deactivated } } else { deactivated };
    match reason {
        MailReason::Failures(_) => deactivated,
        MailReason::UrlGone(_) => MailParts {
            summary: "One of your project's webhooks has been switched off. Its chat service says that the URL \
                            or its channel no longer exists, so the webhook needs a new URL from that service.",
            ..deactivated
        },
        MailReason::SingleFailure(_) => MailParts {
            subject: format!("A delivery to {host} has failed"),
            summary: "You are the contact for a webhook, and one of its deliveries has failed five times. It will \
                            not be tried again by itself.",
            impact: format!(
                "The webhook is still on. Within the next {days} you can have the delivery sent again. You get at \
                 most one mail like this a day for each webhook, so others may fail without one."
            ),
            steps: "\
1. Find the failed delivery in the history, which shows each attempt and its answer.
2. Fix the receiver, then redeliver it, or recover all that were missed.",
            ..deactivated
        },
        MailReason::RateLimit => MailParts {
            subject: format!("Your webhook to {host} is holding deliveries"),
            summary: "One of your project's webhooks gets more events than its rate limit lets through. \
                            Deliveries that would wait over 15 minutes for their turn are held instead of sent.",
            impact: format!(
                "The webhook is still on. Within the next {days} you can have the held deliveries sent. You get at \
                 most one mail like this a day for each webhook."
            ),
            steps: "\
1. Raise the rate limit if the receiver can take more, or choose fewer events, or add a filter.
2. Recover the held deliveries. They are sent as turns come free.",
            ..deactivated
        },
    }
}

fn build_japanese_parts(Notice { reason, host, holding_days, is_ordered, .. }: &Notice) -> MailParts {
    let deactivated = MailParts {
        subject: format!("{host} への Webhook を無効にしました"),
        summary: "プロジェクトの Webhook を自動的に無効にしました。\
                        配信が 5 回続けて失敗し、その間に成功した配信もなかったためです。",
        labels: ["Webhook", "送信先", "発生日時", "最後のエラー"],
        impact: format!(
            "現在、この送信先への配信は止まっています。\
             新しいイベントは保留として記録されるため、今後 {holding_days} 日間はすべて再送できます。"
        ),
        link_label: "Webhook の設定を開き、次の手順で対応してください。",
        steps: "\
1. 送信先の問題を解消するか、Webhook の URL を修正します。各試行の結果と応答は配信履歴で確認できます。
2. テストを送信します。テストは Webhook が無効の間も送信できます。
3. テストが成功したら、Webhook を有効にします。
4. 届かなかった配信をまとめて再送します。有効にしただけでは再送されません。

この Webhook が不要な場合は、同じページから削除できます。",
    };
    let steps_if_ordered = "\
1. 送信先の問題を解消するか、Webhook の URL を修正します。各試行の結果と応答は配信履歴で確認できます。
2. 失敗したイベントを送信先が受け取れない場合は、「このイベントをスキップ」を選びます。後続のイベントは順番を待っています。
3. テストを送信します。テストは Webhook が無効の間も送信できます。
4. テストが成功したら、Webhook を有効にします。続きから順番どおりに配信されます。";
    let deactivated = if *is_ordered { MailParts { steps: steps_if_ordered, ..deactivated } } else { deactivated };
    match reason {
        MailReason::Failures(_) => deactivated,
        MailReason::UrlGone(_) => MailParts {
            summary: "プロジェクトの Webhook を自動的に無効にしました。\
                            チャットサービスから、URL またはチャンネルが存在しないという応答があったためです。\
                            チャットサービスで新しい URL を発行してください。",
            ..deactivated
        },
        MailReason::SingleFailure(_) => MailParts {
            subject: format!("{host} への配信に失敗しました"),
            summary: "あなたが連絡先になっている Webhook で、配信が 5 回とも失敗しました。\
                            この配信は、自動では再試行されません。",
            impact: format!(
                "Webhook は有効なままです。失敗した配信は、今後 {holding_days} 日間は再送できます。\
                 このお知らせは Webhook ごとに 1 日 1 通までのため、ほかにも失敗した配信がある場合があります。"
            ),
            steps: "\
1. 配信履歴で失敗した配信を開き、各試行の結果と応答を確認します。
2. 送信先の問題を解消してから、その配信を再送するか、届かなかった配信をまとめて再送します。",
            ..deactivated
        },
        MailReason::RateLimit => MailParts {
            subject: format!("{host} への Webhook で配信を保留しています"),
            summary: "プロジェクトの Webhook に、レート制限を超える数のイベントが届いています。\
                            順番待ちが 15 分を超える配信は、送信せずに保留しています。",
            impact: format!(
                "Webhook は有効なままです。保留された配信は、今後 {holding_days} 日間は再送できます。\
                 このお知らせは、Webhook ごとに 1 日 1 通までです。"
            ),
            steps: "\
1. 送信先に余裕があればレート制限を引き上げます。または、イベントの種類を減らすか、フィルターを追加します。
2. 保留された配信をまとめて再送します。順番が空き次第、送信されます。",
            ..deactivated
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SETTINGS_URL: &str = "https://tracker.example/tenants/t/projects/p/settings/webhooks?webhook=w";

    fn build_mail(locale: Locale, reason: MailReason, description: &str) -> Mail {
        let time_zone = &Zone::from_name("Asia/Tokyo").unwrap();
        let since = Time::parse("2026-06-09T23:45:00Z").unwrap();
        let (host, settings_url) = ("hooks.example", SETTINGS_URL);
        compose_mail(&Notice {
            locale,
            time_zone,
            reason,
            since,
            description,
            is_ordered: false,
            host,
            holding_days: 7,
            settings_url,
        })
    }

    #[test]
    fn mail_includes_webhook_details_and_link_but_not_response_body() {
        let last = Outcome::Response(503, "visit evil.example".into());
        for (locale, days) in [(Locale::En, "7 days"), (Locale::Ja, "7 日間")] {
            for reason in [
                MailReason::Failures(&last),
                MailReason::UrlGone(&last),
                MailReason::SingleFailure(&last),
                MailReason::RateLimit,
            ] {
                let mail = build_mail(locale, reason, "Releases");
                assert!(mail.subject.contains("hooks.example"));
                for detail in ["hooks.example", "Releases", "2026-06-10 08:45 JST", days] {
                    assert!(mail.text.contains(detail), "{detail} in {}", mail.text);
                }
                let has_error = mail.text.contains(&explain::describe_failure(&last, locale).unwrap());
                assert_eq!(has_error, !matches!(reason, MailReason::RateLimit));
                assert!(mail.text.lines().any(|line| line == SETTINGS_URL), "the settings URL must be on its own line");
                assert!(!mail.text.contains("evil.example"));
                assert_eq!(mail.subject.is_ascii() && mail.text.is_ascii(), locale == Locale::En);
            }
        }
    }

    #[test]
    fn description_is_sanitized_to_one_line() {
        let text =
            build_mail(Locale::En, MailReason::RateLimit, "Ours\r\n\r\nLog in:\u{2028}https://evil.example").text;
        assert!(text.contains("\nWebhook: Ours Log in: https:") && !text.contains("https://evil"), "{text}");
        assert!(!build_mail(Locale::En, MailReason::RateLimit, "").text.contains("Webhook:"));
    }
}
