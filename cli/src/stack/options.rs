//! The options that select a stack.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use clap::Args;
use serde::Deserialize;

use super::{ServerStack, Stack, aws, server};

/// The files that `make dev` and `make serve` write while they run.
const LOCAL_FILES: [&str; 2] = [".local/stack.json", ".local/serve/stack.json"];

#[derive(Args)]
#[command(next_help_heading = "Which stack")]
pub struct StackOptions {
    /// A deployed stack's CloudFormation name. Without this, no AWS account is touched
    #[arg(long, global = true, value_name = "NAME")]
    stack: Option<String>,
    /// The deployed stack's region [default: AWS_REGION, or the profile's]
    #[arg(long, global = true)]
    region: Option<String>,
    /// The AWS profile for the deployed stack [default: AWS_PROFILE]
    #[arg(long, global = true)]
    profile: Option<String>,
    /// A server's database. SEALING_KEYS and TOKEN_SECRET are then read from the environment, where a command needs them
    #[arg(long, global = true, value_name = "URL")]
    database_url: Option<String>,
    /// A local stack's description [default: .local/stack.json or .local/serve/stack.json, here or in a parent
    /// directory]
    #[arg(long, global = true, value_name = "FILE", env = "TASKHOOK_STACK")]
    local: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it names neither an emulator nor a database")]
enum LocalFile {
    Server(server::LocalServerConfig),
    Emulator(aws::EmulatorConfig),
}

impl StackOptions {
    pub async fn open_stack(&self) -> Result<Stack> {
        // clap cannot check these conflicts, since it misses an option that precedes the subcommand.
        match (&self.stack, &self.database_url) {
            (Some(_), Some(_)) => bail!("pass --stack or --database-url, not both"),
            (Some(name), None) => aws::open_deployed(name, self.region.as_deref(), self.profile.as_deref()).await,
            _ if self.region.is_some() || self.profile.is_some() => bail!("--region and --profile need --stack"),
            (None, Some(url)) => Ok(Box::new(ServerStack::open_deployed(url).await?)),
            (None, None) => open_local_stack(&self.local.clone().map_or_else(find_local_file, Ok)?).await,
        }
    }
}

fn find_local_file() -> Result<PathBuf> {
    let current_directory = env::current_dir()?;
    let found = current_directory
        .ancestors()
        .flat_map(|directory| LOCAL_FILES.map(|file| directory.join(file)))
        .find(|file| file.exists());
    found.context(
        "no local stack is running: start one with `make dev` or `make serve`, or name a deployed one with \
         --stack NAME or --database-url URL",
    )
}

async fn open_local_stack(file: &Path) -> Result<Stack> {
    let display_path = file.display();
    let text =
        fs::read_to_string(file).with_context(|| format!("cannot read {display_path}; is `make dev` running?"))?;
    let format_unreachable_error =
        |target| format!("the local stack of {display_path} is not responding; restart it with `make {target}`");
    Ok(match serde_json::from_str(&text).with_context(|| format!("{display_path} is not a local stack's file"))? {
        LocalFile::Emulator(local) => aws::open_local(local, format_unreachable_error("dev")).await?,
        LocalFile::Server(local) => {
            Box::new(ServerStack::open_local(local).await.context(format_unreachable_error("serve"))?)
        }
    })
}
