//! `taskhook rekey`: a new sealing key for all that is stored.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use taskhook_rules::ids::WebhookId;
use taskhook_services::admin::{Discarded, MissingKey};

use super::{Session, select_mode, write_json_line};
use crate::stack::{ServerStack, StackOptions};

#[derive(Args)]
pub struct Options {
    /// Rotate the key. Without this, only show what would be done
    #[arg(long)]
    yes: bool,
    /// For a lost key: delete all that opens with none of the current keys, webhooks included, and make no new key
    #[arg(long)]
    discard_unreadable: bool,
    /// Print the report as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Report {
    is_done: bool,
    /// Whether the rotation resumes with a key that is already in the key ring, instead of generating one.
    is_continuation: bool,
    resealed: usize,
    left_out: Vec<WebhookId>,
    unreadable_items: usize,
    old_keys_needed_until: Option<String>,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let session = Session::open(stack).await?;
    if options.discard_unreadable {
        return discard_unreadable(&options, &session, out).await;
    }
    let key = session.load_sealing_key().await?;
    let mut report = Report { is_continuation: session.find_pending_key(&key).await?.is_some(), ..Report::default() };
    if let Some(server) = session.stack.downcast_ref::<ServerStack>() {
        ensure!(report.is_continuation, "add a new key to the end of SEALING_KEYS first, here and on every server");
        server.check_servers_have_newest_key().await?;
    }
    if options.yes {
        let rekeying = session.rotate_key(&key).await.context("the rekey is unfinished, and safe to run again")?;
        session.progress.finish_stage();
        report.is_done = true;
        report.resealed = rekeying.resealed_count;
        report.left_out = rekeying.skipped.iter().map(|webhook| webhook.id).collect();
        report.unreadable_items = rekeying.unreadable_item_count;
        report.old_keys_needed_until = Some(rekeying.old_keys_needed_until.to_utc().date_naive().to_string());
    }
    if options.json { write_json_line(out, &report) } else { report.write_text(out) }?;
    ensure!(report.left_out.is_empty(), "{} webhooks cannot be read, and keep their old key", report.left_out.len());
    ensure!(
        report.unreadable_items == 0,
        "{} items need a missing key. {}",
        report.unreadable_items,
        MissingKey::REMEDY
    );
    Ok(())
}

async fn discard_unreadable(options: &Options, session: &Session, out: &mut dyn Write) -> Result<()> {
    let key = session.services.load_key().await?;
    if let Some(server) = session.stack.downcast_ref::<ServerStack>() {
        server.check_servers_have_newest_key().await?;
    }
    let discarded = session.discard_unreadable(&key, select_mode(options.yes)).await;
    session.progress.finish_stage();
    let Discarded { webhook_count, other_item_count } = discarded.context("it is unfinished, and safe to run again")?;
    if options.json {
        let report = json!({"is_done": options.yes, "webhooks": webhook_count, "other_items": other_item_count});
        return write_json_line(out, &report);
    }
    let verb = if options.yes { "Deleted" } else { "Would delete" };
    writeln!(
        out,
        "{verb} {webhook_count} webhooks with their history, and the unreadable values of {other_item_count} other items."
    )?;
    if !options.yes {
        writeln!(out, "Nothing was changed. Add --yes to do it.")?;
    }
    Ok(())
}

impl Report {
    fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        let key = if self.is_continuation { "the newest key in the ring" } else { "a new sealing key" };
        let Some(date) = &self.old_keys_needed_until else {
            writeln!(
                out,
                "Would reseal all that is stored with {key}, in about four minutes and a second for each 100 items."
            )?;
            writeln!(out, "Deliveries continue meanwhile.")?;
            return Ok(writeln!(out, "Nothing was changed. Add --yes to do it.")?);
        };
        writeln!(out, "Moved {} webhooks to {key}.", self.resealed)?;
        for webhook in &self.left_out {
            writeln!(out, "{webhook}  skipped: it is corrupt, or a later release wrote it")?;
        }
        if self.left_out.is_empty() && self.unreadable_items == 0 {
            writeln!(out, "Nothing that is stored needs the old keys, but the backups made until now do.")?;
            writeln!(out, "They may be dropped after {date}, unless you keep an older backup of your own.")?;
        }
        Ok(())
    }
}
