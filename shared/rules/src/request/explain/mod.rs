//! Localized explanations of a failed attempt, for end users. They never quote the receiver's response.

mod token;

use crate::locale::Locale;
use crate::request::attempt::{Outcome, TransportError};
use crate::request::rejection::Rejection;

/// Explains `outcome` in `locale`. Returns `None` for a success.
pub fn describe_failure(outcome: &Outcome, locale: Locale) -> Option<String> {
    if outcome.is_success() {
        return None;
    }
    let rejection = Rejection::from_outcome(outcome);
    Some(match (outcome, locale) {
        (&Outcome::Response(status, _) | &Outcome::Rejected(status, ..), Locale::En) => {
            let explanation = rejection.map_or(describe_status_in_english(status), describe_rejection_in_english);
            format!("The receiver answered HTTP {status}: {explanation}")
        }
        (&Outcome::Response(status, _) | &Outcome::Rejected(status, ..), Locale::Ja) => {
            let explanation = rejection.map_or(describe_status_in_japanese(status), describe_rejection_in_japanese);
            format!("送信先が HTTP {status} を返しました。{explanation}")
        }
        (Outcome::NoToken(request), _) => token::describe_failure(request, locale),
        (&Outcome::NoResponse(error), Locale::En) => describe_error_in_english(error).to_owned(),
        (&Outcome::NoResponse(error), Locale::Ja) => describe_error_in_japanese(error).to_owned(),
    })
}

fn describe_rejection_in_english(rejection: Rejection) -> &'static str {
    match rejection {
        Rejection::WebhookRemoved => {
            "the chat service no longer has this webhook. Create another there, and save its URL."
        }
        Rejection::ChannelNotFound => {
            "the channel no longer exists. Create a webhook for another channel, and save its URL."
        }
        Rejection::ChannelArchived => {
            "the channel is archived. Unarchive it, or save the URL of another channel's webhook."
        }
        Rejection::ForumNeedsThread => {
            "this is a Discord forum channel, which takes messages only inside a post. Create a post there, and add \
             ?thread_id= and that post's ID to the URL."
        }
        Rejection::Challenge => {
            "this was a firewall's challenge for browsers, so the event did not get through. Exempt this URL from bot \
             protection."
        }
        Rejection::NotPosted => "but the chat service said that it did not post the message. Its answer says why.",
        Rejection::SignIn => {
            "a redirect to Google's sign-in, so the script did not run. Deploy the web app with access for anyone."
        }
    }
}

fn describe_rejection_in_japanese(rejection: Rejection) -> &'static str {
    match rejection {
        Rejection::WebhookRemoved => {
            "チャットサービス側でこの Webhook が削除されています。作成し直して、新しい URL を設定してください。"
        }
        Rejection::ChannelNotFound => {
            "チャンネルが存在しません。別のチャンネルで Webhook を作成し、その URL を設定してください。"
        }
        Rejection::ChannelArchived => {
            "チャンネルがアーカイブされています。アーカイブを解除するか、別のチャンネルの URL を設定してください。"
        }
        Rejection::ForumNeedsThread => {
            "Discord のフォーラムチャンネルには、投稿の中にしかメッセージを送れません。\
             投稿を作成し、URL の末尾に ?thread_id= とその投稿の ID を追加してください。"
        }
        Rejection::Challenge => {
            "これはファイアウォールによるブラウザー向けの確認で、イベントは届いていません。この URL をボット対策の対象から外してください。"
        }
        Rejection::NotPosted => {
            "ただし、チャットサービスはメッセージを投稿しなかったと応答しています。理由は応答の内容を確認してください。"
        }
        Rejection::SignIn => {
            "Google のログインページへのリダイレクトのため、スクリプトは実行されていません。\
             アクセスできるユーザーを「全員」にしてウェブアプリをデプロイしてください。"
        }
    }
}

fn describe_status_in_english(status: u16) -> &'static str {
    match status {
        300..400 => "a redirect, which is never followed. The webhook needs the final URL.",
        400 => "it rejected the request as malformed.",
        401 => "it did not accept the credentials or the signature.",
        403 => "it denied access. A signature check or a firewall may be the cause.",
        404 => "it has nothing at this URL.",
        405 => "it does not accept POST at this URL.",
        408 => "it gave up waiting for the request.",
        410 => "this URL has been removed for good.",
        413 => "the payload is larger than it accepts.",
        415 => "it does not accept JSON.",
        422 => "it could not process the payload.",
        429 => "it is getting more requests than it allows.",
        402..500 => "it rejected the request.",
        500 => "it had an internal error.",
        502 => "its gateway got no valid answer from the server behind it.",
        503 => "it is overloaded or down for maintenance.",
        504 => "its gateway timed out waiting for the server behind it.",
        501..600 => "it had a server error.",
        _ => "only a status from 200 to 299 counts as success.",
    }
}

fn describe_status_in_japanese(status: u16) -> &'static str {
    match status {
        300..400 => "リダイレクトには従わないため、転送先の URL を直接設定する必要があります。",
        400 => "リクエストの形式が正しくないと判断されました。",
        401 => "認証情報または署名が受け付けられませんでした。",
        403 => "アクセスが拒否されました。署名の検証やファイアウォールが原因の可能性があります。",
        404 => "この URL は送信先に存在しません。",
        405 => "この URL は POST を受け付けていません。",
        408 => "送信先がリクエストの受信を待ちきれずに打ち切りました。",
        410 => "この URL は廃止されています。",
        413 => "ペイロードが送信先の上限サイズを超えています。",
        415 => "送信先が JSON を受け付けていません。",
        422 => "送信先がペイロードの内容を処理できませんでした。",
        429 => "リクエスト数が送信先の上限を超えています。",
        402..500 => "リクエストが拒否されました。",
        500 => "送信先で内部エラーが発生しました。",
        502 => "送信先のゲートウェイが、背後のサーバーから正しい応答を得られませんでした。",
        503 => "送信先が過負荷またはメンテナンス中です。",
        504 => "送信先のゲートウェイが、背後のサーバーの応答を待つ間にタイムアウトしました。",
        501..600 => "送信先でサーバーエラーが発生しました。",
        _ => "成功とみなされるのは 200〜299 のステータスだけです。",
    }
}

fn describe_error_in_english(error: TransportError) -> &'static str {
    match error {
        TransportError::Timeout => "The receiver did not answer in time.",
        TransportError::NameNotFound => "The receiver's host name could not be found in DNS.",
        TransportError::BlockedAddress => "The receiver's address is private or reserved, so nothing was sent to it.",
        TransportError::ConnectionRefused => "The receiver refused the connection: nothing is listening on that port.",
        TransportError::Unreachable => "The receiver could not be reached over the network.",
        TransportError::ConnectionClosed => "The receiver closed the connection without answering.",
        TransportError::InvalidResponse => "The receiver's answer was not valid HTTP.",
        TransportError::CertificateExpired => "The receiver's TLS certificate has expired, or is not valid yet.",
        TransportError::CertificateWrongName => "The receiver's TLS certificate is for a different host name.",
        TransportError::CertificateUntrusted => {
            "The receiver's TLS certificate is not trusted: it may be self-signed, or lack an intermediate certificate. \
             For a private authority, add its certificate to the webhook."
        }
        TransportError::TlsNoCommonCipher => {
            "The receiver accepted none of the ciphers that were offered. It needs TLS 1.3, or TLS 1.2 with ECDHE and \
             AES-GCM or ChaCha20, for this host name: CBC ciphers are not offered."
        }
        TransportError::TlsClientCertificateRequired => {
            "The receiver asked for a TLS client certificate, and ended the connection. Give the webhook one that it \
             accepts and that has not expired."
        }
        TransportError::TlsRenegotiation => {
            "The receiver asked for TLS renegotiation, which is not supported. Have it ask for the client certificate in \
             the first handshake, for the whole host rather than for one path. In IIS, enable Negotiate Client \
             Certificate on the binding. In Apache, set SSLVerifyClient on the virtual host."
        }
        TransportError::TlsHandshake => {
            "The TLS handshake with the receiver failed: that port may not be serving HTTPS."
        }
        TransportError::Rejected => "The receiver said that it did not take the event.",
        TransportError::Oauth => "No OAuth token could be obtained.",
        TransportError::Template => {
            "The template made a body of over 1 MiB for this event, so nothing was sent. Put less of the event in it."
        }
    }
}

fn describe_error_in_japanese(error: TransportError) -> &'static str {
    match error {
        TransportError::Timeout => "制限時間内に送信先から応答がありませんでした。",
        TransportError::NameNotFound => "送信先のホスト名が DNS で見つかりませんでした。",
        TransportError::BlockedAddress => {
            "送信先がプライベートまたは予約済みの IP アドレスのため、送信しませんでした。"
        }
        TransportError::ConnectionRefused => {
            "送信先に接続を拒否されました。そのポートで待ち受けているサーバーがありません。"
        }
        TransportError::Unreachable => "送信先にネットワーク経由で到達できませんでした。",
        TransportError::ConnectionClosed => "送信先が応答を返さないまま接続を閉じました。",
        TransportError::InvalidResponse => "送信先の応答が正しい HTTP ではありませんでした。",
        TransportError::CertificateExpired => "送信先の TLS 証明書が期限切れか、まだ有効になっていません。",
        TransportError::CertificateWrongName => "送信先の TLS 証明書が、別のホスト名に対して発行されています。",
        TransportError::CertificateUntrusted => {
            "送信先の TLS 証明書を信頼できません。自己署名であるか、中間証明書が不足している可能性があります。\
             プライベート認証局の場合は、その証明書を Webhook に追加してください。"
        }
        TransportError::TlsNoCommonCipher => {
            "送信先と共通の TLS 暗号スイートがありません。このホスト名で TLS 1.3、または ECDHE と AES-GCM か ChaCha20 を使う \
             TLS 1.2 を有効にしてください。CBC 方式には対応していません。"
        }
        TransportError::TlsClientCertificateRequired => {
            "送信先が TLS クライアント証明書を要求し、接続を終了しました。\
             送信先が受け付ける有効期限内のクライアント証明書を Webhook に設定してください。"
        }
        TransportError::TlsRenegotiation => {
            "送信先が TLS の再ネゴシエーションを要求しましたが、これには対応していません。\
             クライアント証明書は、パス単位ではなくホスト全体で、最初のハンドシェイクで要求するように設定してください。\
             IIS ではバインドの Negotiate Client Certificate を有効にし、Apache では SSLVerifyClient をバーチャルホストに設定します。"
        }
        TransportError::TlsHandshake => {
            "送信先との TLS ハンドシェイクに失敗しました。そのポートが HTTPS に対応していない可能性があります。"
        }
        TransportError::Rejected => "送信先がイベントを受け付けなかったと応答しました。",
        TransportError::Oauth => "OAuth のトークンを取得できませんでした。",
        TransportError::Template => {
            "テンプレートから作られた本文が 1 MiB を超えたため、送信しませんでした。本文に含める内容を減らしてください。"
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const TRANSPORT_ERRORS: [TransportError; 15] = [
        TransportError::Timeout,
        TransportError::NameNotFound,
        TransportError::BlockedAddress,
        TransportError::ConnectionRefused,
        TransportError::Unreachable,
        TransportError::ConnectionClosed,
        TransportError::InvalidResponse,
        TransportError::CertificateExpired,
        TransportError::CertificateWrongName,
        TransportError::CertificateUntrusted,
        TransportError::TlsNoCommonCipher,
        TransportError::TlsClientCertificateRequired,
        TransportError::TlsRenegotiation,
        TransportError::TlsHandshake,
        TransportError::Template,
    ];

    #[test]
    fn success_has_no_description() {
        assert_eq!(describe_failure(&Outcome::Response(204, String::new()), Locale::En), None);
    }

    #[test]
    fn each_error_and_common_status_has_distinct_description() {
        let statuses = [101, 301, 400, 401, 403, 404, 405, 408, 410, 413, 415, 418, 422, 429, 500, 502, 503, 504, 599];
        let responses = statuses.map(|status| Outcome::Response(status, String::new()));
        let rejections = [Rejection::Challenge, Rejection::NotPosted, Rejection::SignIn];
        let rejections = rejections.map(|rejection| Outcome::Rejected(200, String::new(), rejection));
        let errors = ["invalid_client", "unauthorized_client", "invalid_scope", "invalid_request", "other"];
        let errors = errors.map(|error| Outcome::Response(400, format!(r#"{{"error":"{error}"}}"#)));
        let others = [200, 302, 503].map(|status| Outcome::Response(status, String::new()));
        let token_requests = [errors.as_slice(), &others, &TRANSPORT_ERRORS.map(Outcome::NoResponse)].concat();
        let no_tokens: Vec<_> = token_requests.into_iter().map(|request| Outcome::NoToken(request.into())).collect();
        let outcomes =
            [responses.as_slice(), &rejections, &no_tokens, &TRANSPORT_ERRORS.map(Outcome::NoResponse)].concat();
        for locale in [Locale::En, Locale::Ja] {
            let without_digits = |outcome| describe_failure(outcome, locale).unwrap().replace(char::is_numeric, "");
            assert_eq!(outcomes.iter().map(without_digits).collect::<BTreeSet<_>>().len(), outcomes.len());
        }
    }

    #[test]
    fn description_includes_status_but_not_body() {
        let description = describe_failure(&Outcome::Response(404, "no such hook".into()), Locale::En).unwrap();
        assert_eq!(description, "The receiver answered HTTP 404: it has nothing at this URL.");
    }

    #[test]
    fn forum_channel_description_includes_fix() {
        let response = Outcome::Response(400, r#"{"message": "see evil.example", "code": 220001}"#.into());
        for locale in [Locale::En, Locale::Ja] {
            let description = describe_failure(&response, locale).unwrap();
            assert!(description.contains("?thread_id=") && !description.contains("evil"), "{description}");
        }
    }
}
