//! The optional settings that are needed only for sending: OAuth, TLS and template.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::oauth::OAuth;
use super::template::Template;
use super::tls::Tls;
use crate::secret::Secret;

/// These can be large, so they are sealed in a separate item, which ingest never reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SendOptions {
    pub oauth: Option<OAuth>,
    pub tls: Option<Arc<Tls>>,
    pub template: Option<Template>,
    pub template_secrets: BTreeMap<String, Secret>,
}

/// Identifies one version of a webhook's options. Every change gets a new id, so a version can be cached indefinitely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct OptionsId(pub u64);

impl SendOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for OptionsId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
