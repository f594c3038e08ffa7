//! The `template` and `template_secrets` fields.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::parse_secret;
use crate::json::Json;
use crate::request::template::{Template, TemplateError};
use crate::request::{Format, SendOptions};
use crate::secret::{MASK, Secret};
use crate::webhook::edit::WebhookPatch;
use crate::webhook::edit::draft::DraftSettings;
use crate::webhook::edit::form::{Field, FieldCode, ValidationError};

const MAX_SECRETS: usize = 10;
const MAX_NAME_CHARS: usize = 64;

pub type Secrets = BTreeMap<String, Secret>;

/// A stored template and its secrets are dropped if the new `format` does not use a template.
pub fn read_template_and_secrets(
    patch: &WebhookPatch,
    format: Format,
    stored: &SendOptions,
    are_hosts_unchanged: bool,
) -> (Option<Template>, Secrets) {
    let template = read_template(patch.template, format, stored.template.as_ref());
    // A changed template could put a secret where the receiver displays it. A rejected template counts as unchanged
    // here.
    let is_template_unchanged =
        template.as_ref().zip(stored.template.as_ref()).is_none_or(|(new, old)| new.is_equivalent_to(old));
    let get_reusable = |name: &str| {
        stored.template_secrets.get(name).filter(|_| are_hosts_unchanged && is_template_unchanged).cloned()
    };
    let secrets = patch.template_secrets.read_or_absent(|value| match value {
        Some(value) => parse_secrets(value, format, get_reusable),
        None if !format.has_template() => Ok(Secrets::new()),
        None => stored.template_secrets.keys().map(|name| parse_secret_entry(name, MASK, get_reusable)).collect(),
    });
    check_secret_names(patch.template, template.as_ref(), secrets.as_ref());
    (template, secrets.unwrap_or_default())
}

/// For a preview, which shows every secret masked.
pub fn read_draft(draft: &DraftSettings, format: Format) -> (Option<Template>, Secrets) {
    let template = read_template(draft.template, format, None);
    let secrets = draft
        .template_secrets
        .read_or_absent(|value| parse_secrets(value.unwrap_or(&Value::Null), format, |_| Some(Secret::new(MASK))));
    check_secret_names(draft.template, template.as_ref(), secrets.as_ref());
    (template, secrets.unwrap_or_default())
}

fn read_template(field: Field, format: Format, stored: Option<&Template>) -> Option<Template> {
    let provided = field.read_raw(parse_template);
    let template = if field.is_present() { provided? } else { stored.filter(|_| format.has_template()).cloned() };
    let error = match &template {
        None if format.has_template() => FieldCode::Required.with_message("is required for this format"),
        Some(_) if !format.has_template() => build_template_only_error("null"),
        Some(template) if format == Format::Form && !template.is_flat() => {
            FieldCode::InvalidTemplate.with_message("must be an object of strings, for the `form` format")
        }
        _ => return template,
    };
    field.reject(error);
    None
}

fn parse_template(json: Json) -> Result<Option<Template>, ValidationError> {
    (!json.is_null()).then(|| Template::parse(json)).transpose().map_err(|parse_error| match &parse_error {
        TemplateError::NotObjectOrArray => FieldCode::WrongType.with_message(parse_error.to_string()),
        TemplateError::TooLong | TemplateError::TooDeep => FieldCode::TooLong.with_message(parse_error.to_string()),
        TemplateError::DuplicateMember(part)
        | TemplateError::Unclosed(part)
        | TemplateError::UnknownName(part)
        | TemplateError::InvalidPath(part) => {
            FieldCode::InvalidTemplate.with_message(parse_error.to_string()).with_key(part)
        }
    })
}

/// `get_reusable` returns the stored value for a masked secret, if it may be reused.
fn parse_secrets(
    value: &Value,
    format: Format,
    get_reusable: impl Fn(&str) -> Option<Secret>,
) -> Result<Secrets, ValidationError> {
    let provided = Option::<BTreeMap<&str, &str>>::deserialize(value);
    let provided =
        provided.map_err(|_| FieldCode::WrongType.with_message("must map each name to a string"))?.unwrap_or_default();
    if provided.len() > MAX_SECRETS {
        return Err(FieldCode::TooMany.with_message("must have at most 10 entries"));
    }
    if !provided.is_empty() && !format.has_template() {
        return Err(build_template_only_error("empty"));
    }
    provided.into_iter().map(|(name, text)| parse_secret_entry(name, text, &get_reusable)).collect()
}

fn parse_secret_entry(
    name: &str,
    text: &str,
    get_reusable: impl Fn(&str) -> Option<Secret>,
) -> Result<(String, Secret), ValidationError> {
    let is_allowed = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) || !name.chars().all(is_allowed) {
        return Err(FieldCode::InvalidValue
            .with_message("must have names of 1 to 64 letters, digits, `_`, `-` and `.`")
            .with_key(name));
    }
    let value = match text.trim() {
        "" => Err(FieldCode::Empty.with_message("must not be empty")),
        text => parse_secret(text, get_reusable(name).as_ref()),
    };
    Ok((name.to_owned(), value.map_err(|error| error.with_member(name))?))
}

fn check_secret_names(field: Field, template: Option<&Template>, secrets: Option<&Secrets>) {
    let Some((template, secrets)) = template.zip(secrets) else { return };
    if let Some(unknown) = template.secret_names().find(|name| !secrets.contains_key(*name)) {
        let error = format!("uses the secret {unknown:?}, which is not in `template_secrets`");
        field.reject(FieldCode::InvalidTemplate.with_message(error).with_key(&format!("$secrets.{unknown}")));
    }
}

fn build_template_only_error(required_value: &str) -> ValidationError {
    FieldCode::InvalidValue.with_message(format!("must be {required_value} unless `format` is `template` or `form`"))
}
