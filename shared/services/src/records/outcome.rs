//! The stored format of an attempt's outcome.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use taskhook_rules::request::attempt::{Outcome, TransportError};
use taskhook_rules::request::rejection::Rejection;

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome")]
pub enum OutcomeRecord {
    #[serde(rename = "http")]
    Response(u16, String),
    #[serde(rename = "fault")]
    NoResponse(TransportError),
    #[serde(rename = "refused")]
    Rejected(u16, String, Rejection),
    #[serde(rename = "no_token")]
    NoToken(#[serde(serialize_with = "OutcomeRecord::serialize", deserialize_with = "deserialize_boxed")] Box<Outcome>),
}

/// Release 3 stored some outcomes in the field `why`, which overrides the placeholder beside it.
#[derive(Deserialize)]
pub enum LegacyOutcome {
    #[serde(rename = "template_too_large")]
    TemplateTooLarge,
    #[serde(untagged, with = "OutcomeRecord")]
    Other(Outcome),
}

impl From<LegacyOutcome> for Outcome {
    fn from(legacy: LegacyOutcome) -> Self {
        match legacy {
            LegacyOutcome::TemplateTooLarge => Self::NoResponse(TransportError::Template),
            LegacyOutcome::Other(outcome) => outcome,
        }
    }
}

fn deserialize_boxed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<Outcome>, D::Error> {
    OutcomeRecord::deserialize(deserializer).map(Box::new)
}

/// The fields of a job that hold a delivery's last outcome.
#[derive(Serialize, Deserialize)]
pub struct LastOutcome {
    #[serde(with = "OutcomeRecord")]
    last_outcome: Outcome,
    #[serde(rename = "why", skip_serializing)]
    legacy_outcome: Option<LegacyOutcome>,
}

impl LastOutcome {
    pub fn serialize_outcome<S: Serializer>(outcome: &Outcome, serializer: S) -> Result<S::Ok, S::Error> {
        Self { last_outcome: outcome.clone(), legacy_outcome: None }.serialize(serializer)
    }

    pub fn deserialize_outcome<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Outcome, D::Error> {
        Self::deserialize(deserializer).map(|record| record.legacy_outcome.map_or(record.last_outcome, Into::into))
    }
}
