//! `taskhook listen`: a test receiver, which either listens for deliveries or pulls them.

pub mod delivery;
mod forward;
pub mod interrupt;
mod pull;
pub mod pull_client;
mod serve;

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use axum::http::StatusCode;
use clap::Args;
use reqwest::Url;

#[derive(Args)]
pub struct Options {
    /// The webhook's secret; give it twice to accept both during a rotation [default: check no signatures]
    #[arg(long = "secret", value_name = "SECRET", env = "TASKHOOK_SECRET", hide_env_values = true)]
    secrets: Vec<String>,
    /// The address to listen on
    #[arg(long, value_name = "IP", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 9000)]
    port: u16,
    /// The response status, whether or not the signatures are valid; use 500 to test retries
    #[arg(long, default_value = "200")]
    status: StatusCode,
    /// Stop after this many deliveries, and fail if any had a bad signature
    #[arg(long, value_name = "N")]
    count: Option<NonZeroUsize>,
    /// Fetch deliveries from this pull webhook's URL, instead of listening on a port
    #[arg(long, value_name = "URL", value_parser = parse_http_url, requires = "secrets")]
    #[arg(conflicts_with_all = ["host", "port", "status"])]
    pull: Option<Url>,
    /// Post each pulled delivery to this URL, and acknowledge it only after a 2xx response
    #[arg(long, value_name = "LOCAL_URL", value_parser = parse_http_url, requires = "pull")]
    forward: Option<Url>,
    /// Accept any TLS certificate at the --forward URL. The certificate of --pull is still verified
    #[arg(long, requires = "forward")]
    skip_verify: bool,
}

pub async fn run_command(options: Options, out: &mut dyn Write) -> Result<()> {
    match &options.pull {
        Some(url) => pull::run_puller(url, &options, out).await,
        None => serve::run_listener(&options, out).await,
    }
}

impl Options {
    fn get_delivery_limit(&self) -> usize {
        self.count.map_or(usize::MAX, NonZeroUsize::get)
    }
}

fn parse_http_url(text: &str) -> Result<Url> {
    let scheme = text.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    ensure!(matches!(scheme.as_deref(), Some("http" | "https")), "it must start with http:// or https://");
    Ok(text.trim().parse()?)
}
