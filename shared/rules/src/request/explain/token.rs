//! Explains why an OAuth token request failed, and suggests a fix.

use super::{describe_error_in_english, describe_error_in_japanese};
use crate::locale::Locale;
use crate::request::attempt::{Outcome, TransportError};
use crate::request::oauth::TokenError;

pub fn describe_failure(request: &Outcome, locale: Locale) -> String {
    let Some(status) = request.status_code() else {
        return describe_transport_error(request.transport_error().unwrap_or(TransportError::Oauth), locale);
    };
    let (english, japanese) = get_advice(status, request.body().and_then(TokenError::from_body));
    match locale {
        Locale::En => format!("No OAuth token could be obtained. The token endpoint answered HTTP {status}: {english}"),
        Locale::Ja => {
            format!(
                "OAuth のトークンを取得できませんでした。トークンエンドポイントが HTTP {status} を返しました。{japanese}"
            )
        }
    }
}

/// A token endpoint has the same transport errors as a receiver, so their descriptions are reused.
fn describe_transport_error(transport_error: TransportError, locale: Locale) -> String {
    match locale {
        Locale::En => {
            let description = describe_error_in_english(transport_error).replace("receiver", "token endpoint");
            format!("No OAuth token could be obtained. {description} Check the token URL, and that its service is up.")
        }
        Locale::Ja => {
            let description = describe_error_in_japanese(transport_error).replace("送信先", "トークンエンドポイント");
            format!(
                "OAuth のトークンを取得できませんでした。{description}トークン URL と、その稼働状況を確認してください。"
            )
        }
    }
}

fn get_advice(status: u16, error: Option<TokenError>) -> (&'static str, &'static str) {
    match (error, status) {
        // Auth0 returns `access_denied` for both a wrong secret and a wrong audience, but status 401 only for a wrong
        // secret.
        (Some(TokenError::InvalidClient), _) | (None | Some(TokenError::InvalidScope), 401) => (
            "it did not accept the client's ID and secret. Check that the secret is current, or try sending them the \
             other way: in the body, or as Basic authentication.",
            "クライアント ID またはシークレットが受け付けられませんでした。シークレットの有効期限を確認するか、\
             送り方（本文または Basic 認証）を切り替えてください。",
        ),
        (Some(TokenError::UnauthorizedClient), _) => (
            "this client may not use the client credentials grant. Allow that grant for it, and check its secret.",
            "このクライアントにはクライアントクレデンシャルズの利用が許可されていません。許可したうえで、シークレットも確認してください。",
        ),
        (Some(TokenError::InvalidScope), _) => (
            "it did not grant the scope or the audience. Check their spelling, and that this client has been given them.",
            "スコープまたはオーディエンスが認められませんでした。つづりと、クライアントに付与されているかを確認してください。",
        ),
        (Some(TokenError::InvalidRequest), _) => (
            "it wants something else in the request, such as a scope or an audience. Its answer says what.",
            "スコープやオーディエンスなど、必要な項目が足りない可能性があります。応答の内容を確認してください。",
        ),
        (None, 200..=299) => (
            "but not with a bearer token in JSON. Check that the token URL is the token endpoint, and not a sign-in page.",
            "ただし、JSON の Bearer トークンが含まれていません。トークン URL がログインページなどでないか確認してください。",
        ),
        (None, 300..=399) => (
            "a redirect, which is never followed. Save the final token URL.",
            "リダイレクトには従わないため、転送先のトークン URL を直接設定してください。",
        ),
        (None, 429 | 500..) => (
            "it is overloaded or has a fault of its own. Check its status if this goes on.",
            "過負荷または障害が発生しています。続く場合は稼働状況を確認してください。",
        ),
        (None, _) => (
            "it rejected the request. Check the token URL, and read its answer.",
            "リクエストが拒否されました。トークン URL と応答の内容を確認してください。",
        ),
    }
}
