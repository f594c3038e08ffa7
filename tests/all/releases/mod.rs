//! Every release must handle the items and messages that earlier releases stored, and keep their API responses
//! compatible. A release's files in `fixtures` are never edited: a new format gets a new directory.

mod compatibility;
mod outcome;
mod pin;
mod pinned;
mod snapshot;
mod v1;
mod v1_in_flight;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use uuid::Uuid;

const TENANT: Uuid = Uuid::from_u128(0xa);
/// The tenant that the project has moved to.
const NEW_TENANT: Uuid = Uuid::from_u128(0xd);
const PROJECT: Uuid = Uuid::from_u128(0xb);
const DELETED_PROJECT: Uuid = Uuid::from_u128(0xc);

fn load_fixture<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_str(&std::fs::read_to_string(build_fixture_path(name)).unwrap()).unwrap()
}

fn build_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}
