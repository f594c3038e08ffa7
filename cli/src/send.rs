//! `taskhook send`: queues a message as a publisher would.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use taskhook_rules::event::catalog;
use taskhook_rules::event::incoming::{self, IncomingMessage, InvalidMessage, attribute};
use taskhook_rules::ids::{EventId, ProjectId, TenantId};
use taskhook_services::ports::Attribute;

use crate::event_file;
use crate::stack::{Stack, StackOptions};

#[derive(Args)]
pub struct Options {
    /// One event or control message as JSON, such as events/examples/task.created.json; `-` reads standard input
    file: PathBuf,
    /// Send the event to this project instead of the file's `project_id`
    #[arg(long, value_name = "UUID")]
    project: Option<ProjectId>,
    /// The project's tenant, whose own webhooks then get the event too
    #[arg(long, value_name = "UUID")]
    tenant: Option<TenantId>,
    /// Messages with the same key, event name and project are one event for 24 hours
    #[arg(long, value_name = "KEY", value_parser = parse_idempotency_key)]
    idempotency_key: Option<String>,
    /// The event's sequence number, which receivers get as X-Task-Sequence
    #[arg(long, value_name = "N", value_parser = parse_sequence)]
    sequence: Option<u64>,
}

pub async fn run_command(options: Options, stack_options: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let error_context = || format!("cannot send {}", options.file.display());
    let (body, incoming) = read_message(&options).with_context(error_context)?;
    let stack = stack_options.open_stack().await?;
    validate_event_type(&incoming, &stack).await.with_context(error_context)?;
    let key = options.idempotency_key.as_deref();
    let message_id = stack.publish_message(&body, &get_message_group(&incoming), &build_attributes(&options)).await?;
    match incoming {
        IncomingMessage::Event { name, project } => {
            let id = match key {
                Some(key) => EventId::from_idempotency_key(project, name.as_str(), key),
                None => EventId::from_message_id(project, &message_id),
            };
            writeln!(out, "Queued {name} for project {project} as event {id}")?;
        }
        IncomingMessage::TenantUpdated { tenant, .. } => writeln!(out, "Queued tenant.updated for tenant {tenant}")?,
        IncomingMessage::TenantDeleted { tenant } => writeln!(out, "Queued tenant.deleted for tenant {tenant}")?,
        IncomingMessage::ProjectDeleted { project } => writeln!(out, "Queued project.deleted for project {project}")?,
        IncomingMessage::ProjectMoved { project, .. } => writeln!(out, "Queued project.moved for project {project}")?,
        IncomingMessage::EventTypeUpdated(custom_types) => {
            writeln!(out, "Queued event_type.updated for {}", custom_types.name)?
        }
    }
    Ok(())
}

/// Reads and parses the message. Rejects one that `ingest` would dead-letter regardless of the stack's state.
fn read_message(options: &Options) -> Result<(String, IncomingMessage)> {
    let mut body = event_file::read_text(&options.file)?;
    if let Some(project) = options.project {
        body = event_file::replace_project_id(&body, project)?;
    }
    let incoming = incoming::parse(&body)?;
    Ok((body, incoming))
}

/// Rejects an event whose type is not registered, and a new type that would exceed the limit on custom types.
async fn validate_event_type(incoming: &IncomingMessage, stack: &Stack) -> Result<()> {
    match incoming {
        IncomingMessage::Event { name, .. } if !catalog::is_built_in(name) => {
            let custom_types = stack.build_store()?.event_types.list_added_names().await?;
            ensure!(custom_types.contains(name), InvalidMessage::unknown_event(name.as_str()));
        }
        IncomingMessage::EventTypeUpdated(update) => {
            let custom_types = stack.build_store()?.event_types.list_added_names().await?;
            let has_capacity = custom_types.len() < catalog::MAX_CUSTOM_TYPES || custom_types.contains(&update.name);
            ensure!(
                has_capacity,
                "the stack already has {} added event types, which is the limit",
                catalog::MAX_CUSTOM_TYPES
            );
        }
        _ => {}
    }
    Ok(())
}

fn build_attributes(options: &Options) -> BTreeMap<String, Attribute> {
    let key = options.idempotency_key.clone().map(|key| (attribute::IDEMPOTENCY_KEY, key));
    let sequence = options.sequence.map(|number| (attribute::SEQUENCE, number.to_string()));
    let tenant = options.tenant.map(|tenant| (attribute::TENANT_ID, tenant.to_string()));
    [key, sequence, tenant]
        .into_iter()
        .flatten()
        .map(|(name, text)| (name.to_owned(), Attribute::from_text(text)))
        .collect()
}

fn get_message_group(incoming: &IncomingMessage) -> String {
    match incoming {
        IncomingMessage::Event { project, .. }
        | IncomingMessage::ProjectDeleted { project }
        | IncomingMessage::ProjectMoved { project, .. } => project.to_string(),
        IncomingMessage::TenantUpdated { tenant, .. } | IncomingMessage::TenantDeleted { tenant } => tenant.to_string(),
        IncomingMessage::EventTypeUpdated(_) => "event-types".into(),
    }
}

fn parse_idempotency_key(text: &str) -> Result<String, InvalidMessage> {
    incoming::validate_idempotency_key(text).map(String::from)
}

fn parse_sequence(text: &str) -> Result<u64, &'static str> {
    incoming::parse_sequence(text).ok_or("it must be a whole number from 0 to 2^53")
}
