//! The `tls` field.

use std::sync::Arc;

use serde_json::Value;

use super::{Members, build_masked_value_error};
use crate::request::tls::pem::{self, PemError};
use crate::request::tls::{Certificate, MAX_BYTES, Tls};
use crate::secret::MASK;
use crate::webhook::edit::form::{FieldCode, ValidationError};

const MEMBERS: [&str; 3] = ["ca_certificates", "client_certificate", "client_key"];

/// `can_reuse_key` is whether the stored key would still be used only with the hosts that it was entered for.
pub fn parse_tls(
    value: Option<&Value>,
    stored: Option<&Arc<Tls>>,
    can_reuse_key: bool,
) -> Result<Option<Arc<Tls>>, ValidationError> {
    let stored_key = stored.and_then(|stored| stored.client_key.as_ref());
    let members = match value {
        None if stored_key.is_some() && !can_reuse_key => {
            return Err(build_masked_value_error().with_member("client_key"));
        }
        None => return Ok(stored.cloned()),
        Some(Value::Null) => return Ok(None),
        Some(value) => Members::from_value(value, &MEMBERS)?,
    };
    check_size(members.0.values().filter_map(Value::as_str).map(str::len).sum())?;

    let authorities = members.parse_optional("ca_certificates", parse_certificates)?;
    let mut tls = Tls { ca_certificates: authorities.as_deref().map(pem::write_certificates), ..Tls::default() };
    let chain = members.parse_optional("client_certificate", parse_certificates)?;
    let key = members.parse_optional("client_key", |text| match text {
        MASK => stored_key.filter(|_| can_reuse_key).map(|key| key.expose()).ok_or_else(build_masked_value_error),
        text => Ok(text),
    })?;
    match (chain, key) {
        (Some(chain), Some(key)) => tls
            .set_identity(chain, key)
            .map_err(|parse_error| to_validation_error(parse_error, FieldCode::InvalidKey).with_member("client_key"))?,
        (None, None) => {}
        (chain, _) => {
            let error =
                FieldCode::Required.with_message(r#"must have both "client_certificate" and "client_key", or neither"#);
            return Err(error.with_key(if chain.is_none() { "client_certificate" } else { "client_key" }));
        }
    }
    // Check the size again, since the stored key is longer than its mask.
    check_size(tls.count_bytes())?;
    Ok((tls != Tls::default()).then(|| Arc::new(tls)))
}

fn check_size(bytes: usize) -> Result<(), ValidationError> {
    if bytes > MAX_BYTES { Err(FieldCode::TooLong.with_message("must be at most 16 KiB in all")) } else { Ok(()) }
}

fn parse_certificates(text: &str) -> Result<Vec<Certificate>, ValidationError> {
    pem::read_certificates(text).map_err(|parse_error| to_validation_error(parse_error, FieldCode::InvalidCertificate))
}

fn to_validation_error(parse_error: PemError, default_code: FieldCode) -> ValidationError {
    let code = match parse_error {
        PemError::NotPem => FieldCode::NotPem,
        PemError::Encrypted => FieldCode::EncryptedKey,
        PemError::KeyMismatch => FieldCode::KeyMismatch,
        _ => default_code,
    };
    code.with_message(parse_error.to_string())
}
