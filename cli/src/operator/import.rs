//! `taskhook import`: creates or updates webhooks from a tracker's existing configuration.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use taskhook_services::admin::{Effect, Import, ImportedLine, InvalidLine, Mode};

use super::{Session, write_json_line};
use crate::stack::StackOptions;
use crate::{event_file, terminal};

#[derive(Args)]
pub struct Options {
    /// A JSON Lines file with one webhook per line, or - for standard input
    file: PathBuf,
    /// Write the webhooks. Without this, only validate them
    #[arg(long)]
    yes: bool,
    /// Print one JSON object for each line
    #[arg(long)]
    json: bool,
}

pub async fn run_command(options: Options, stack: &StackOptions, out: &mut dyn Write) -> Result<()> {
    let text = read_input(&options.file).with_context(|| format!("cannot read {}", options.file.display()))?;
    let session = Session::open(stack).await?;
    let key = session.load_sealing_key().await?;
    let mut import = async |mode| {
        let outcomes = Import { operator: &session, key: &key, mode }.import_lines(&text).await?;
        session.progress.finish_stage();
        reject_invalid_lines(outcomes, mode, options.json, out)
    };
    let mut lines = import(Mode::DryRun).await?;
    if options.yes {
        lines = import(Mode::Commit).await.context("the import is unfinished, and safe to run again")?;
    }
    if options.json {
        return lines.iter().try_for_each(|line| write_json_line(out, line));
    }
    let count = |effect| lines.iter().filter(|line| line.effect == effect).count();
    let [created, updated, unchanged] = [Effect::Created, Effect::Updated, Effect::Unchanged].map(count);
    if options.yes {
        writeln!(out, "Created {created} webhooks, updated {updated}, and left {unchanged} as they were.")?;
    } else {
        writeln!(out, "Would create {created} webhooks, update {updated}, and leave {unchanged} as they are.")?;
        writeln!(out, "Nothing was changed. Add --yes to do it.")?;
    }
    Ok(())
}

fn read_input(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    if path == "-" {
        io::stdin().read_to_end(&mut bytes)?;
    } else {
        bytes = fs::read(path)?;
    }
    event_file::decode_text(&bytes)
}

fn reject_invalid_lines(
    outcomes: Vec<Result<ImportedLine, InvalidLine>>,
    mode: Mode,
    as_json: bool,
    out: &mut dyn Write,
) -> Result<Vec<ImportedLine>> {
    let invalid_lines: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    for invalid_line in &invalid_lines {
        if as_json {
            write_json_line(out, invalid_line)?;
        } else {
            writeln!(out, "line {}: {}", invalid_line.line, terminal::escape_line(&invalid_line.error))?;
        }
    }
    if let Some(InvalidLine { line, .. }) = invalid_lines.first() {
        ensure!(
            mode == Mode::DryRun,
            "{} lines were rejected, since the stack has changed meanwhile",
            invalid_lines.len()
        );
        bail!(
            "nothing was written, since {} of the lines cannot be imported, beginning with line {line}",
            invalid_lines.len()
        );
    }
    Ok(outcomes.into_iter().flatten().collect())
}
