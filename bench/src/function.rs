//! A release binary, run as on Lambda: in its own process, invoked through the Runtime API.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc};
use tokio::time::timeout;
use uuid::Uuid;

use crate::loopback;

const TIMEOUT: Duration = Duration::from_secs(70);

pub type Environment = Vec<(&'static str, String)>;

pub struct Function {
    name: &'static str,
    process: Child,
    log: PathBuf,
    events: mpsc::Sender<String>,
    results: mpsc::Receiver<Result<String, String>>,
}

/// Returns the workspace's target directory, where `cargo lambda build` writes the functions.
pub fn get_target_directory() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("target");
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(default, PathBuf::from)
}

impl Function {
    pub async fn start(name: &'static str, environment: &Environment) -> Result<Self> {
        let ((events, waiting), (finished, results)) = (mpsc::channel(1), mpsc::channel(1));
        let runtime_api = loopback::serve(loopback::bind().await?, build_runtime_api(waiting, finished))?;
        let binary = get_target_directory().join("lambda").join(name).join("bootstrap");
        let log = get_target_directory().join(format!("bench-{}.log", runtime_api.port()));
        let process = Command::new(&binary)
            .env_clear()
            .envs(environment.iter().cloned())
            .env("AWS_LAMBDA_RUNTIME_API", runtime_api.to_string())
            .env("AWS_LAMBDA_FUNCTION_NAME", name)
            .env("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST")
            .env("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128")
            .stdout(File::create(&log)?)
            .spawn()
            .with_context(|| format!("cannot start {}, which `make bench` builds", binary.display()))?;
        Ok(Self { name, process, log, events, results })
    }

    pub async fn invoke(&mut self, event: String) -> Result<Value> {
        self.events.send(event).await?;
        let result = timeout(TIMEOUT, self.results.recv()).await.ok().flatten();
        let result = result.with_context(|| format!("{} did not respond within {TIMEOUT:?}", self.name))?;
        Ok(serde_json::from_str(&result.map_err(|error| anyhow!("{} failed: {error}", self.name))?)?)
    }

    /// Returns the user and kernel CPU time of all threads, from `schedstat`.
    pub fn read_cpu_ms(&self) -> Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            nanoseconds += parse_first_number(&fs::read_to_string(thread?.path().join("schedstat"))?)?;
        }
        Ok(nanoseconds / 1e6)
    }

    pub fn read_peak_rss_mb(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        Ok(parse_first_number(status.split_once("VmHWM:").context("the kernel reports no peak")?.1)? / 1024.0)
    }

    /// Returns the last error line of the log. The log is deleted on drop, so error messages must include the line.
    pub fn read_last_error(&self) -> Result<String> {
        let log = fs::read_to_string(&self.log)?;
        Ok(log.lines().rfind(|line| line.contains(r#""error":"#)).unwrap_or_default().into())
    }

    pub fn read_log_size(&self) -> Result<f64> {
        Ok(fs::metadata(&self.log)?.len() as f64)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        let _ = fs::remove_file(&self.log);
    }
}

fn build_runtime_api(events: mpsc::Receiver<String>, results: mpsc::Sender<Result<String, String>>) -> Router {
    let events = Arc::new(Mutex::new(events));
    let next = async move || events.lock().await.recv().await.map(build_invocation_response).ok_or(());
    let finish = |outcome: fn(String) -> Result<String, String>| {
        let results = results.clone();
        post(async move |body: String| results.send(outcome(body)).await.map_err(drop))
    };
    Router::new()
        .route("/2018-06-01/runtime/invocation/next", get(next))
        .route("/2018-06-01/runtime/invocation/{id}/response", finish(Ok))
        .route("/2018-06-01/runtime/invocation/{id}/error", finish(Err))
}

fn build_invocation_response(event: String) -> impl IntoResponse {
    let headers = [
        ("lambda-runtime-aws-request-id", Uuid::new_v4().to_string()),
        ("lambda-runtime-deadline-ms", (chrono::Utc::now() + TIMEOUT).timestamp_millis().to_string()),
        ("lambda-runtime-invoked-function-arn", "arn:aws:lambda:us-east-1:000000000000:function:bench".into()),
        ("lambda-runtime-trace-id", "Root=1-6b2e0f00-0123456789abcdef01234567;Sampled=0".into()),
    ];
    (headers, event)
}

fn parse_first_number(text: &str) -> Result<f64> {
    Ok(text.split_whitespace().next().unwrap_or_default().parse()?)
}
