//! Replaces the `aws` module in a build without the `aws` feature.

use anyhow::{Result, bail};

use super::Stack;

const REMEDY: &str = "this build of taskhook lacks the Cargo feature `aws`: rebuild it without --no-default-features";

pub type EmulatorConfig = serde::de::IgnoredAny;

pub async fn open_deployed(name: &str, _region: Option<&str>, _profile: Option<&str>) -> Result<Stack> {
    bail!("cannot open --stack {name}, since {REMEDY}")
}

pub async fn open_local(_config: EmulatorConfig, _unreachable_error: String) -> Result<Stack> {
    bail!("the local stack is not on PostgreSQL, and {REMEDY}")
}
