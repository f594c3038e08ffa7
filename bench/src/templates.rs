//! Measures the overhead of OAuth and a template on the default load.

use anyhow::{Result, ensure};
use axum::Router;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::harness::Harness;
use crate::load::{DEFAULT_LOAD, LoadMetrics, WARM_UP_BATCHES};
use crate::loopback;
use crate::usage::{Unit, Usage};

/// About as long as a signed JWT with a few claims.
const TOKEN_BYTES: usize = 1_200;

#[derive(Serialize)]
pub struct TemplateCosts {
    #[serde(rename = "figures")]
    pub metrics: LoadMetrics,
    pub cpu_vs_plain: f64,
}

impl TemplateCosts {
    /// Alternates the same batches between a plain webhook and one with OAuth and a template, so that background load
    /// affects both equally.
    pub async fn measure() -> Result<Self> {
        let project = Uuid::new_v4();
        let mut harnesses = [Harness::start(DEFAULT_LOAD.setup).await?, Harness::start(DEFAULT_LOAD.setup).await?];
        harnesses[0].add_webhook(project, json!({})).await?;
        harnesses[1].add_webhook(project, build_settings(&start_token_endpoint().await?)).await?;

        let [plain_start, start] = run_batches(&mut harnesses, project, WARM_UP_BATCHES).await?;
        let [plain_end, end] =
            run_batches(&mut harnesses, project, DEFAULT_LOAD.deliveries / DEFAULT_LOAD.batch_size).await?;
        let plain = plain_end.average_since(&plain_start, DEFAULT_LOAD.deliveries);
        let per_delivery = end.average_since(&start, DEFAULT_LOAD.deliveries);
        ensure!(
            [&plain, &per_delivery].map(|usage| usage[Unit::ReceiverRequests]) == [1.0; 2],
            "expected one request per delivery"
        );
        let cpu_vs_plain = per_delivery[Unit::CpuMs] / plain[Unit::CpuMs];
        Ok(Self { metrics: LoadMetrics::new("OAuth and a template", per_delivery, &harnesses[1])?, cpu_vs_plain })
    }
}

/// Runs `batches` batches through both harnesses, and returns the cumulative usage of each.
async fn run_batches(harnesses: &mut [Harness; 2], project: Uuid, batches: usize) -> Result<[Usage; 2]> {
    for _ in 0..batches {
        let batch = harnesses[0].generator.generate_events(project, DEFAULT_LOAD.batch_size);
        for harness in &mut *harnesses {
            harness.publish_batch(&batch).await?;
            harness.drain_queue(DEFAULT_LOAD.batch_size).await?;
        }
    }
    Ok([harnesses[0].read_usage()?, harnesses[1].read_usage()?])
}

/// Builds webhook settings whose template has paths, a secret and the whole event, like the PagerDuty starter template.
fn build_settings(token_url: &str) -> Value {
    json!({
        "oauth": { "token_url": token_url, "client_id": "bench", "client_secret": "the client's secret" },
        "format": "template",
        "template": {
            "key": "{{$secrets.key}}",
            "id": "{{$event_id}}",
            "alert": { "summary": "[{{event}}] {{task.title}}", "source": "{{project_id}}", "details": "{{$event}}" },
        },
        "template_secrets": { "key": "the template's secret" },
    })
}

async fn start_token_endpoint() -> Result<String> {
    let response = json!({ "access_token": "t".repeat(TOKEN_BYTES), "expires_in": 3600 }).to_string();
    let routes = Router::new().fallback(async move || response);
    Ok(format!("http://{}/token", loopback::serve(loopback::bind().await?, routes)?))
}
