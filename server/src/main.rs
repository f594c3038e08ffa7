use std::process::ExitCode;

use clap::Parser;
use mimalloc::MiMalloc;
use taskhook_server::Settings;
use taskhook_services::logging;

/// glibc's allocator used a quarter of the server's CPU time, because threads free memory that other threads allocated.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const HELP: &str = "\
Runs Taskhook on PostgreSQL until it gets SIGTERM. It is configured by environment variables, not by arguments.

Required:
  DATABASE_URL     postgres://user:password@host/database
  SEALING_KEYS     what `openssl rand -hex 32` prints; keep it, since it opens the webhooks' secrets
  TOKEN_SECRET     signs the tracker's tokens, unless JWKS_URL is set
  APP_URL          the tracker's origin, such as https://tasks.example.com
  SMTP_URL         smtps://user:password@host, or smtp://user:password@host:587 for STARTTLS
  MAIL_FROM        the address that mail comes from
  OPERATOR_EMAIL   gets the mail of tenants with no known owner

It listens at LISTEN (127.0.0.1:8080) and METRICS_LISTEN (127.0.0.1:9464). docs/server.md has the other settings.";

#[derive(Parser)]
#[command(name = "taskhook-server", version, override_help = HELP)]
struct Arguments {}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = Arguments::try_parse() {
        if !error.use_stderr() {
            error.exit();
        }
        // clap's message quotes the unexpected argument, which may be a secret.
        println!("{HELP}");
        return ExitCode::from(2);
    }
    logging::init();
    // Each request in flight takes a file descriptor, and the usual soft limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "cannot raise the soft limit on open files");
    }
    match async { taskhook_server::run_server(Settings::from_env()?).await }.await {
        // Dropping the runtime would wait for any DNS lookup that is stalled.
        Ok(()) => std::process::exit(0),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
