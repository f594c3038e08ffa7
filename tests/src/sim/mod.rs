//! The fault simulation: generates a random scenario from a seed, runs it with injected faults, and checks the
//! invariants.

mod checks;
mod scenario;
mod statistics;
mod timeline;

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};

pub use self::statistics::Statistics;
use crate::environment::InjectedBug;

#[derive(Debug)]
pub struct Violation {
    pub seed: u64,
    pub message: String,
}

pub fn run_seed(seed: u64, injected_bug: Option<InjectedBug>) -> Result<Statistics, Violation> {
    let simulate = || run_on_virtual_clock(run_and_check_scenario(seed, injected_bug));
    catch_unwind(simulate)
        .unwrap_or_else(|_| Err("the simulation panicked".into()))
        .map_err(|message| Violation { seed, message })
}

/// Runs `seeds` on every CPU core, and passes each result to `on_result`. Returns the summed statistics of the seeds
/// that passed.
pub fn run_seeds(seeds: Range<u64>, on_result: impl Fn(u64, Option<&Violation>) + Sync) -> Statistics {
    let next = AtomicU64::new(seeds.start);
    let work = || -> Statistics {
        let claimed_seeds =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < seeds.end);
        let run_one = |seed| {
            let result = run_seed(seed, None);
            on_result(seed, result.as_ref().err());
            result.ok()
        };
        claimed_seeds.filter_map(run_one).sum()
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    })
}

/// Prints the timeline of the scenario for `seed`.
pub fn print_timeline(seed: u64) {
    run_on_virtual_clock(async {
        timeline::print_journal(&scenario::run_scenario(seed, None).await.env.infra.journal.lock().unwrap())
    })
}

fn run_on_virtual_clock<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

async fn run_and_check_scenario(seed: u64, injected_bug: Option<InjectedBug>) -> Result<Statistics, String> {
    let scenario = scenario::run_scenario(seed, injected_bug).await;
    let journal = scenario.env.infra.journal.lock().unwrap();
    checks::check_scenario(&scenario, &journal)?;
    Ok(Statistics::from_journal(&scenario, &journal))
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\nReplay it with `make simulate SEED={}`.", self.message, self.seed)
    }
}
