//! Failures that affect more than one project. Each test needs exclusive use of the stack:
//! `cargo test --workspace --test all e2e::outages -- --ignored --test-threads 1`.

mod on_aws;
mod runbook;
