//! Progress bars on standard error. They show only on a terminal, and are cleared on drop.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use taskhook_services::ports::Progress;

const TICK_INTERVAL: Duration = Duration::from_millis(100);

/// Shows one progress bar at a time, for work with several stages.
pub struct StageProgress(Mutex<ProgressBar>);

impl StageProgress {
    pub fn new() -> Self {
        Self(Mutex::new(ProgressBar::hidden()))
    }

    /// Hides the progress bar while `write` prints to the terminal.
    pub fn suspend_bar<T>(&self, write: impl FnOnce() -> T) -> T {
        self.lock_bar().suspend(write)
    }

    pub fn finish_stage(&self) {
        *self.lock_bar() = ProgressBar::hidden();
    }

    fn lock_bar(&self) -> MutexGuard<'_, ProgressBar> {
        self.0.lock().expect("the mutex is not poisoned")
    }
}

impl Progress for StageProgress {
    fn begin_stage(&self, stage: &str, steps: Option<usize>) {
        self.finish_stage();
        *self.lock_bar() = steps.map_or_else(|| create_spinner(stage), |steps| create_bar(stage, steps));
    }

    fn advance_steps(&self, steps: usize) {
        let current = self.lock_bar();
        current.inc(steps as u64);
        if current.length().is_none() {
            current.set_message(format!("({})", current.position()));
        }
    }
}

/// Creates a progress bar for a known number of `steps`.
pub fn create_bar(label: &str, steps: usize) -> ProgressBar {
    apply_style(ProgressBar::new(steps as u64), "{prefix} {wide_bar} {pos}/{len}, {eta} left {msg}", label)
}

/// Creates a spinner for work of unknown size. Its message can show the progress so far.
pub fn create_spinner(label: &str) -> ProgressBar {
    let spinner = apply_style(ProgressBar::new_spinner(), "{spinner} {prefix} {msg}", label);
    spinner.enable_steady_tick(TICK_INTERVAL);
    spinner
}

fn apply_style(progress: ProgressBar, template: &str, label: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    progress.with_style(style).with_prefix(label.to_owned()).with_finish(ProgressFinish::AndClear)
}
