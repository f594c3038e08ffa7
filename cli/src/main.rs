use std::io::{self, ErrorKind};
use std::process::ExitCode;

use clap::Parser;
use taskhook_cli::Cli;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match Cli::parse().run(&mut io::stdout()).await {
        Ok(()) => ExitCode::SUCCESS,
        // The reader closed the pipe, as in `taskhook dead-letters | head`, so no message is needed.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
