//! Reads a file as a message body with minimal changes, since receivers get exactly these bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;
use taskhook_rules::event::incoming::MAX_BYTES;
use taskhook_rules::ids::ProjectId;

/// Large enough for a maximum-size event encoded as UTF-16.
const MAX_FILE_BYTES: usize = 4 * MAX_BYTES;

/// Returns the text of the file at `path`, or of standard input for `-`, without a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "it is far over the limit of 256 KiB");
    decode_text(&bytes)
}

/// Decodes `bytes` as UTF-8, or as UTF-16 if they have its byte order mark.
pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "it is not UTF-8: save it again in that encoding");
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text.into_owned())
}

/// Replaces the value of the top-level `project_id`, and nothing else.
pub fn replace_project_id(json: &str, project: ProjectId) -> Result<String> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Event<'a> {
        #[serde(borrow)]
        project_id: &'a RawValue,
    }

    let Event { project_id } = serde_json::from_str(json).context("--project found no `project_id` to replace")?;
    // The raw value borrows from `json`, so its address gives its offset.
    let start = project_id.get().as_ptr().addr() - json.as_ptr().addr();
    Ok(format!("{}\"{project}\"{}", &json[..start], &json[start + project_id.get().len()..]))
}
