//! Child processes of the benchmark, and their resource usage from /proc.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

/// The unit of the times in /proc, on every Linux.
const TICK: Duration = Duration::from_millis(10);

/// A child process that is killed on drop.
pub struct Process(Child);

impl Process {
    /// Spawns `command`. The process logs as usual, but its standard output is discarded.
    pub fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(
            command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?,
        ))
    }

    pub fn read_cpu_time(&self) -> Result<Duration> {
        read_process_cpu_time(self.0.id())
    }

    pub fn read_peak_rss_mb(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        Ok(peak.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
    }

    pub fn stop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

pub fn read_process_tree_cpu_time(pid: u32) -> Result<Duration> {
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
    // A child that has just exited is included in the parent's time, which is read last.
    let children_cpu_time: Duration =
        children.split_whitespace().filter_map(|child| read_process_cpu_time(child.parse().ok()?).ok()).sum();
    Ok(children_cpu_time + read_process_cpu_time(pid)?)
}

/// Returns the CPU time of process `pid` and of its exited children.
fn read_process_cpu_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit_once(')').context("the process has no name")?.1;
    Ok(TICK * after_name.split_whitespace().skip(11).take(4).map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}
