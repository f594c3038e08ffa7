//! Authentication. A handler that takes a [`Caller`] cannot run without a token that authorises its request.

mod claims;
mod key_set;
mod shared_secrets;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::FromRequestParts;
use axum::http::Method;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use taskhook_rules::time::Time;
use taskhook_services::ports::{Unavailable, Vault};

use self::claims::Claims;
pub use self::claims::{Access, Caller};
use self::key_set::KeySet;
use self::shared_secrets::SharedSecrets;
use crate::App;
use crate::problem::Problem;

const AUDIENCE: &str = "webhooks";

pub struct Verifier {
    keys: KeySource,
    required_issuer: Option<String>,
}

enum KeySource {
    Shared(SharedSecrets),
    Published(KeySet),
}

#[derive(Debug)]
pub enum AuthError {
    InvalidToken(&'static str),
    KeysUnavailable(Unavailable),
}

/// A request extension that is set when the request's credentials prove valid. Its clones share one state.
#[derive(Clone, Default)]
pub struct AuthenticationFlag(Arc<AtomicBool>);

impl AuthenticationFlag {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn set_on(request: &Parts) {
        if let Some(flag) = request.extensions.get::<Self>() {
            flag.0.store(true, Ordering::Relaxed);
        }
    }
}

impl Verifier {
    pub fn from_shared_secrets(vault: Arc<dyn Vault>) -> Self {
        Self { keys: KeySource::Shared(SharedSecrets::new(vault)), required_issuer: None }
    }

    pub fn from_key_set_url(url: &str) -> reqwest::Result<Self> {
        Ok(Self { keys: KeySource::Published(KeySet::new(url)?), required_issuer: None })
    }

    pub fn with_required_issuer(self, required_issuer: Option<String>) -> Self {
        Self { required_issuer, ..self }
    }

    /// Fetches the shared secrets before the first request, so that a cold start loads all its secrets concurrently.
    pub async fn prefetch_keys(&self, now: Time) -> Result<(), Unavailable> {
        match &self.keys {
            KeySource::Shared(secrets) => secrets.get_candidate_keys(now).await.map(drop),
            KeySource::Published(_) => Ok(()),
        }
    }

    pub async fn verify_token(&self, token: &str, now: Time) -> Result<Caller, AuthError> {
        let header =
            jsonwebtoken::decode_header(token).or(Err(AuthError::InvalidToken("The token is not a signed JWT.")))?;
        let keys = match (&self.keys, header.alg) {
            (KeySource::Shared(secrets), Algorithm::HS256) => secrets.get_candidate_keys(now).await,
            (KeySource::Published(keys), Algorithm::RS256 | Algorithm::ES256) => {
                keys.get_candidate_keys(header.kid.as_deref(), now).await
            }
            _ => {
                return Err(AuthError::InvalidToken(
                    "The token is signed with an algorithm that this stack does not take.",
                ));
            }
        };
        let keys = keys.map_err(AuthError::KeysUnavailable)?;
        let claims = keys.iter().find_map(|key| decode_claims(token, key, header.alg).transpose());
        let claims = claims.unwrap_or(Err("The token's signature is wrong.")).map_err(AuthError::InvalidToken)?;
        claims.into_caller(self.required_issuer.as_deref(), now).map_err(AuthError::InvalidToken)
    }
}

/// Returns the claims of `token`, or `None` if `key` did not sign it.
fn decode_claims(token: &str, key: &DecodingKey, algorithm: Algorithm) -> Result<Option<Claims>, &'static str> {
    let mut validation = Validation::new(algorithm);
    validation.validate_exp = false;
    validation.set_audience(&[AUDIENCE]);
    validation.set_required_spec_claims(&["aud"]);
    match jsonwebtoken::decode(token, key, &validation).map_err(|error| error.into_kind()) {
        Ok(token) => Ok(Some(token.claims)),
        Err(ErrorKind::InvalidAudience | ErrorKind::MissingRequiredClaim(_)) => {
            Err("The token's `aud` must be `webhooks`.")
        }
        Err(ErrorKind::Json(_)) => Err("The token needs `exp`, and UUIDs as `sub`, `tenant_id` and `project_id`."),
        Err(_) => Ok(None),
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let token = get_bearer_token(parts).ok_or(Problem::Unauthorized("Send a token as `Authorization: Bearer`."))?;
        let caller =
            app.verifier.verify_token(token, app.services.now()).await.map_err(|auth_error| match auth_error {
                AuthError::InvalidToken(reason) => Problem::Unauthorized(reason),
                AuthError::KeysUnavailable(error) => Problem::Failed(error.into()),
            })?;
        AuthenticationFlag::set_on(parts);
        if caller.access == Access::Read && !is_read_only(parts) {
            return Err(Problem::ReadOnly);
        }
        Ok(caller)
    }
}

/// Whether `request` changes nothing. A preview is a `POST` only because it has a body.
fn is_read_only(request: &Parts) -> bool {
    request.method.is_safe() || (request.method == Method::POST && request.uri.path().ends_with("/preview"))
}

/// Returns the bearer token in the `Authorization` header.
pub(crate) fn get_bearer_token(parts: &Parts) -> Option<&str> {
    let (scheme, credentials) = parts.headers.get(AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| credentials.trim())
}
