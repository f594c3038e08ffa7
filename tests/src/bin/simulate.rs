use std::process::ExitCode;

use clap::Parser;
use taskhook_tests::sim::{self, Violation};

/// Runs the fault simulation on every CPU core.
#[derive(Parser)]
struct Arguments {
    /// The number of seeds to run.
    #[arg(long, default_value_t = 100_000)]
    seeds: u64,
    /// The first seed, so that a long simulation can be split into ranges.
    #[arg(long, default_value_t = 0)]
    first_seed: u64,
    /// Replay only this seed, and print its timeline and the functions' logs.
    #[arg(long)]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(seed) = arguments.seed {
        sim::print_timeline(seed);
        taskhook_services::logging::init();
    }
    let first = arguments.seed.unwrap_or(arguments.first_seed);
    let count = if arguments.seed.is_some() { 1 } else { arguments.seeds };

    let statistics = sim::run_seeds(first..first + count, |seed, violation: Option<&Violation>| {
        if let Some(violation) = violation {
            eprintln!("{violation}");
        }
        let done = seed + 1 - first;
        if done.is_multiple_of(5000) {
            eprintln!("{done} of {count}");
        }
    });
    let failed = count - statistics.scenarios as u64;
    if failed > 0 {
        eprintln!("{failed} of {count} seeds broke a check.");
        return ExitCode::FAILURE;
    }
    println!("Every check held for seeds {first} to {}. {statistics:?}", (first + count).saturating_sub(1));
    ExitCode::SUCCESS
}
