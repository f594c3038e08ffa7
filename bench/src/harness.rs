//! The three functions, or the baseline, with their own fake AWS and receiver. The harness acts as the event source
//! mappings.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::aws::{FakeAws, NOTICES_QUEUE};
use crate::events;
use crate::function::{Environment, Function};
use crate::generator::EventGenerator;
use crate::receiver::{Receiver, Transport};
use crate::usage::{Meter, Unit, Usage};

/// The retry delays are short but, as with the defaults, the first two are SQS delays and the last two are schedules.
const SETTINGS: [(&str, &str); 27] = [
    ("AWS_REGION", "us-east-1"),
    ("AWS_ACCESS_KEY_ID", "bench"),
    ("AWS_SECRET_ACCESS_KEY", "bench"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("STACK_NAME", "taskhook"),
    ("TABLE_NAME", "bench"),
    ("DELIVERIES_QUEUE_URL", "deliveries"),
    ("SLOW_QUEUE_URL", "slow"),
    ("PUBLIC_API_URL", "https://webhooks.example.com"),
    ("DELIVERIES_QUEUE_ARN", "deliveries"),
    ("EVENTS_DEAD_LETTER_URL", "unused"),
    ("NOTICES_QUEUE_URL", NOTICES_QUEUE),
    ("SCHEDULE_GROUP", "bench"),
    ("SCHEDULER_ROLE_ARN", "unused"),
    ("SCHEDULER_DEAD_LETTER_ARN", "unused"),
    ("SEALING_KEY_ID", "sealing-key"),
    ("TOKEN_SECRET_ID", "token-secret"),
    ("MAIL_FROM", "webhooks@example.com"),
    ("OPERATOR_EMAIL", "operator@example.com"),
    ("APP_URL", "https://tracker.example.com"),
    ("DEFAULT_LOCALE", "en"),
    ("ALLOWED_NETWORKS", "127.0.0.1/32"),
    ("RETRY_DELAYS", "1,1,2,2"),
    ("MAX_QUEUE_DELAY", "1"),
    ("REQUEST_TIMEOUT", "15"),
    ("RETENTION_DAYS", "90"),
    ("JWKS_URL", ""),
];

/// The stack's configuration, and the behaviour of the publisher and the receiver.
#[derive(Clone, Copy)]
pub struct Setup {
    pub transport: Transport,
    /// Whether each event has an idempotency key, a sequence and a tenant.
    pub has_keys: bool,
    pub event_log_days: u32,
    /// Whether the events come through the FIFO queue.
    pub has_ordered_events: bool,
}

/// The setup that the manual recommends.
pub const RECOMMENDED: Setup =
    Setup { transport: Transport::Plain, has_keys: true, event_log_days: 30, has_ordered_events: false };

/// The fake external services, and the environment variables that point the functions at them.
pub struct FakeDependencies {
    pub environment: Environment,
    pub meter: Meter,
    pub aws: FakeAws,
    receiver: Receiver,
}

impl FakeDependencies {
    pub async fn start(transport: Transport) -> Result<Self> {
        let meter = Meter::default();
        let (aws, receiver) = (FakeAws::start(meter.clone()).await?, Receiver::start(transport, meter.clone()).await?);
        let mut environment: Environment = SETTINGS.map(|(name, value)| (name, value.into())).into();
        environment.extend([("AWS_ENDPOINT_URL", aws.endpoint.clone()), ("RECEIVER_URL", receiver.url.clone())]);
        environment.extend(receiver.certificate.as_ref().map(|path| ("SSL_CERT_FILE", path.display().to_string())));
        Ok(Self { environment, meter, aws, receiver })
    }
}

pub struct Harness {
    pub fakes: FakeDependencies,
    pub api: Function,
    pub ingest: Function,
    pub generator: EventGenerator,
    dispatcher: Function,
    setup: Setup,
}

impl Harness {
    pub async fn start(setup: Setup) -> Result<Self> {
        let mut fakes = FakeDependencies::start(setup.transport).await?;
        fakes.environment.push(("EVENT_LOG_DAYS", setup.event_log_days.to_string()));
        fakes.environment.push(("ORDERED_EVENTS", setup.has_ordered_events.to_string()));
        let start = |name| Function::start(name, &fakes.environment);
        let (api, ingest, dispatcher) = (start("api").await?, start("ingest").await?, start("dispatcher").await?);
        Ok(Self { fakes, api, ingest, generator: EventGenerator::default(), dispatcher, setup })
    }

    /// Returns the new webhook's id.
    pub async fn add_webhook(&mut self, project: Uuid, mut webhook: Value) -> Result<String> {
        webhook["url"] = json!(self.fakes.receiver.url);
        webhook["events"] = json!(["*"]);
        let created = self.call_api(project, "POST", "/webhooks", &webhook.to_string()).await?;
        Ok(created["id"].as_str().context("a webhook has an id")?.into())
    }

    pub async fn call_api(&mut self, project: Uuid, method: &str, target: &str, body: &str) -> Result<Value> {
        let event = events::build_http_request(project, method, target, body)?;
        Ok(serde_json::from_str(invoke_and_check(&mut self.api, event).await?["body"].as_str().unwrap_or_default())?)
    }

    /// Invokes `ingest` with `events` as one batch. Metering assumes that the publisher sends each event in its own
    /// request.
    pub async fn publish_batch(&mut self, events: &[String]) -> Result<()> {
        for event in events {
            self.fakes.meter.add_queue_request(Unit::EventsQueueRequests, event.len());
        }
        self.meter_mapping(Unit::EventsQueueRequests, Unit::IngestInvocations, events);
        let mut batch =
            if self.setup.has_keys { events::build_keyed_sqs_batch(events) } else { events::build_sqs_batch(events) };
        if self.setup.has_ordered_events {
            batch = events::to_fifo_batch(&batch);
        }
        invoke_and_check(&mut self.ingest, batch).await.map(drop)
    }

    /// Generates `count` events and publishes them as one batch.
    pub async fn publish_generated_events(&mut self, project: Uuid, count: usize) -> Result<()> {
        let batch = self.generator.generate_events(project, count);
        self.publish_batch(&batch).await
    }

    /// Runs `dispatcher` until its queue is empty, retries included.
    pub async fn drain_queue(&mut self, batch_size: usize) -> Result<()> {
        while let Some(jobs) = self.fakes.aws.receive_messages(batch_size).await {
            self.meter_mapping(Unit::DeliveriesQueueRequests, Unit::DispatcherInvocations, &jobs);
            invoke_and_check(&mut self.dispatcher, events::build_sqs_batch(&jobs)).await?;
        }
        Ok(())
    }

    /// Returns the cumulative usage. CPU time and log bytes cover `ingest` and `dispatcher` only.
    pub fn read_usage(&self) -> Result<Usage> {
        let mut usage = self.fakes.meter.read_usage();
        for function in [&self.ingest, &self.dispatcher] {
            usage.add(Unit::CpuMs, function.read_cpu_ms()?);
            usage.add(Unit::LogBytes, function.read_log_size()?);
        }
        Ok(usage)
    }

    pub fn read_peak_rss_mb(&self) -> Result<f64> {
        Ok(self.api.read_peak_rss_mb()?.max(self.ingest.read_peak_rss_mb()?).max(self.dispatcher.read_peak_rss_mb()?))
    }

    /// Meters an event source mapping, which receives `batch`, invokes the function, and deletes the batch.
    fn meter_mapping(&self, requests: Unit, invocations: Unit, batch: &[String]) {
        let meter = &self.fakes.meter;
        meter.add_queue_request(requests, batch.iter().map(String::len).sum());
        meter.add(invocations, 1.0);
        meter.add(requests, 1.0);
    }
}

/// Invokes `function`, and fails on an error status or a batch item failure, so that failures are never measured.
pub async fn invoke_and_check(function: &mut Function, event: String) -> Result<Value> {
    let response = function.invoke(event).await?;
    ensure!(
        response["statusCode"].as_u64().is_none_or(|status| status < 300),
        "the API rejected the request: {response}"
    );
    let is_finished = response["batchItemFailures"].as_array().is_none_or(Vec::is_empty);
    ensure!(is_finished, "the response has batch item failures: {}", function.read_last_error()?);
    Ok(response)
}
