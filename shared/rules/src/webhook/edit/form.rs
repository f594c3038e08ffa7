//! Parses a JSON object field by field, and collects the validation errors.

use std::cell::RefCell;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::Body;
use crate::json::Json;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct FieldError {
    pub field: String,
    /// The invalid entry within the field, if any, such as a header's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub key: Option<String>,
    pub code: FieldCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldCode {
    Required,
    UnknownField,
    WrongType,
    TooLong,
    TooMany,
    Empty,
    OutOfRange,
    InvalidUrl,
    BlockedAddress,
    MaskedValue,
    UnknownEvent,
    InvalidFilter,
    InvalidHeader,
    ReservedHeader,
    AuthorizationConflict,
    InvalidValue,
    InvalidTemplate,
    InvalidCertificate,
    InvalidKey,
    NotPem,
    EncryptedKey,
    KeyMismatch,
}

/// Why a value is invalid. `message` is phrased to follow the field's name.
pub struct ValidationError {
    code: FieldCode,
    key: Option<String>,
    message: String,
}

impl FieldCode {
    pub(super) fn with_message(self, message: impl Into<String>) -> ValidationError {
        ValidationError { code: self, key: None, message: message.into() }
    }
}

impl ValidationError {
    /// Converts an error about member `name` into an error about the object that contains it.
    pub fn with_member(self, name: &str) -> Self {
        Self { message: format!("has {name:?}, which {}", self.message), ..self }.with_key(name)
    }

    pub fn with_key(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    pub fn into_field_error(self, field: &str) -> FieldError {
        FieldError { key: self.key, ..FieldError::new(field, self.code, format!("`{field}` {}.", self.message)) }
    }
}

impl FieldError {
    pub fn new(field: &str, code: FieldCode, message: String) -> Self {
        Self { field: field.to_owned(), key: None, code, message }
    }
}

/// Defines a request body once, for both its parser and its OpenAPI schema.
///
/// The declared types, attributes and doc comments make up the schema. In the generated struct each member is a
/// [`Field`] that the parser validates, so that one response can report every invalid field. A member that the parser
/// never reads causes a `dead_code` warning. utoipa recognises `BTreeMap`, `DateTime` and `Value` without an import.
macro_rules! define_request_body {
    (
        $(#[$($attribute:tt)*])*
        pub struct $name:ident { $($(#[$($field_attribute:tt)*])* $field:ident: $schema_type:ty,)* }
    ) => {
        #[derive(utoipa::ToSchema)]
        $(#[$($attribute)*])*
        pub struct $name<'a> {
            $(
                $(#[$($field_attribute)*])*
                #[schema(value_type = $schema_type)]
                pub(super) $field: super::form::Field<'a>,
            )*
        }

        impl<'a> $name<'a> {
            pub(super) fn new(form: &'a super::form::Form<'a>) -> Self {
                Self { $($field: form.declare_field(stringify!($field))),* }
            }
        }
    };
}
pub(super) use define_request_body;

/// A request body and its validation errors, in the order in which they were found.
pub struct Form<'a> {
    body: &'a Body,
    declared_fields: RefCell<Vec<&'static str>>,
    errors: RefCell<Vec<FieldError>>,
}

impl<'a> Form<'a> {
    pub fn new(body: &'a Body) -> Self {
        Self { body, declared_fields: RefCell::default(), errors: RefCell::default() }
    }

    pub fn declare_field(&self, name: &'static str) -> Field<'_> {
        self.declared_fields.borrow_mut().push(name);
        Field { name, form: self }
    }

    /// Rejects each field that was not declared and is not in `ignored`, and returns `value` if there are no errors.
    /// `value` may be `None` only if a field that it depends on was rejected.
    pub fn finish<T>(self, ignored: &[&str], value: Option<T>) -> Result<T, Vec<FieldError>> {
        let (declared, mut errors) = (self.declared_fields.into_inner(), self.errors.into_inner());
        for field in self.body.keys() {
            if !declared.contains(&field.as_str()) && !ignored.contains(&field.as_str()) {
                errors.push(FieldCode::UnknownField.with_message("is not a known field").into_field_error(field));
            }
        }
        value.filter(|_| errors.is_empty()).ok_or(errors)
    }
}

/// One field of a [`Form`], which may be absent. Its errors are recorded in the form.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    name: &'static str,
    form: &'a Form<'a>,
}

impl Field<'_> {
    pub fn is_present(self) -> bool {
        self.form.body.contains_key(self.name)
    }

    pub fn require(self) {
        if !self.is_present() {
            self.reject(FieldCode::Required.with_message("is required"));
        }
    }

    /// Returns the result of `parse`, or `None` if the field is absent or invalid.
    pub fn read<T>(self, parse: impl FnOnce(&Value) -> Result<T, ValidationError>) -> Option<T> {
        self.read_or_absent(|value| value.map(parse).transpose()).flatten()
    }

    /// Like `read`, but also calls `parse` if the field is absent, since a change to another field can invalidate its
    /// stored value.
    pub fn read_or_absent<T>(self, parse: impl FnOnce(Option<&Value>) -> Result<T, ValidationError>) -> Option<T> {
        let result = match self.form.body.get(self.name).map(|raw| raw.get().parse::<Value>()).transpose() {
            Ok(value) => parse(value.as_ref()),
            Err(error) => Err(FieldCode::InvalidValue.with_message(format!("cannot be read: {error}"))),
        };
        result.map_err(|error| self.reject(error)).ok()
    }

    /// Like `read`, but passes the source JSON, so that numbers keep their digits.
    pub fn read_raw<T>(self, parse: impl FnOnce(Json) -> Result<T, ValidationError>) -> Option<T> {
        let raw_value = self.form.body.get(self.name)?;
        parse(Json::from(&**raw_value)).map_err(|error| self.reject(error)).ok()
    }

    pub fn reject(self, error: ValidationError) {
        self.form.errors.borrow_mut().push(error.into_field_error(self.name));
    }
}
