//! The cost model that converts measured units to USD, at us-east-1 list prices with no free tier.

use serde::Serialize;

use crate::usage::{Unit, Usage};

// USD per million.
const QUEUE_REQUESTS: f64 = 0.40;
const FAIR_QUEUING: f64 = 0.10;
const SCHEDULES: f64 = 1.00;
const MAILS: f64 = 100.00;
const INVOCATIONS: f64 = 0.20;
const WRITE_UNITS: f64 = 0.625;
const READ_UNITS: f64 = 0.125;
// USD per unit.
const ARM_GB_SECOND: f64 = 0.000_013_3;
const STORAGE_GB_MONTH: f64 = 0.25;
const BACKUP_GB_MONTH: f64 = 0.20;
const LOG_GB: f64 = 0.50;
const EGRESS_GB: f64 = 0.09;
const SECRET_MONTH: f64 = 0.40;
const ALARM_MONTH: f64 = 0.10;
const DASHBOARD_MONTH: f64 = 3.00;

const INGEST_MB: f64 = 512.0;
const DISPATCHER_MB: f64 = 128.0;
/// Lambda allocates one full vCPU at this memory size, and a proportional share below it.
const MB_PER_CORE: f64 = 1769.0;
const RECEIVER_MS: f64 = 200.0;
/// Sequential round trips to AWS, of 10 ms each.
const INGEST_WAIT_MS: f64 = 40.0;
const DISPATCHER_WAIT_MS: f64 = 30.0;
/// The log lines that Lambda itself writes for each invocation.
const PLATFORM_LOG_BYTES: f64 = 300.0;
/// An event source mapping keeps five long polls of 20 s open on an empty queue.
const IDLE_POLLS_PER_MONTH: f64 = 5.0 * 3.0 * 60.0 * 730.0;

#[derive(Serialize)]
pub struct Bill {
    pub queues: f64,
    pub functions: f64,
    pub table: f64,
    pub storage: f64,
    pub logs: f64,
    pub egress: f64,
    pub mail: f64,
    /// Point-in-time recovery, which is reported separately from the total.
    pub backups: f64,
}

impl Bill {
    pub fn compute_per_million(per_delivery: &Usage) -> Self {
        let gb = |bytes_each: f64| bytes_each * 1e6 / f64::from(1 << 30);
        let invocations = per_delivery[Unit::IngestInvocations] + per_delivery[Unit::DispatcherInvocations];
        // A batch's requests run concurrently, and some invocations send none.
        let receiver_waits = per_delivery[Unit::DispatcherInvocations].min(per_delivery[Unit::ReceiverRequests]);
        let dispatcher_wait_ms =
            per_delivery[Unit::DispatcherInvocations] * DISPATCHER_WAIT_MS + receiver_waits * RECEIVER_MS;
        // CPU scales with memory, so more memory raises only the cost of time spent waiting.
        let mb_ms = per_delivery[Unit::CpuMs] * MB_PER_CORE
            + per_delivery[Unit::IngestInvocations] * INGEST_WAIT_MS * INGEST_MB
            + dispatcher_wait_ms * DISPATCHER_MB;
        let queue_requests = per_delivery[Unit::EventsQueueRequests] + per_delivery[Unit::DeliveriesQueueRequests];
        let gb_months = gb(per_delivery[Unit::StoredByteMonths]);
        Self {
            queues: queue_requests * (QUEUE_REQUESTS + FAIR_QUEUING) + per_delivery[Unit::Schedules] * SCHEDULES,
            functions: invocations * INVOCATIONS + 1e6 * (mb_ms / 1024.0 / 1000.0) * ARM_GB_SECOND,
            table: per_delivery[Unit::WriteUnits] * WRITE_UNITS + per_delivery[Unit::ReadUnits] * READ_UNITS,
            storage: gb_months * STORAGE_GB_MONTH,
            logs: gb(per_delivery[Unit::LogBytes] + invocations * PLATFORM_LOG_BYTES) * LOG_GB,
            egress: gb(per_delivery[Unit::EgressBytes]) * EGRESS_GB,
            mail: per_delivery[Unit::Mails] * MAILS,
            backups: gb_months * BACKUP_GB_MONTH,
        }
    }

    pub fn list_items(&self) -> [(&'static str, f64); 7] {
        [
            ("Queues", self.queues),
            ("Functions", self.functions),
            ("Table", self.table),
            ("Storage", self.storage),
            ("Logs", self.logs),
            ("Egress", self.egress),
            ("Mail", self.mail),
        ]
    }

    pub fn compute_total(&self) -> f64 {
        self.list_items().iter().map(|(_, usd)| usd).sum()
    }
}

/// Returns the monthly cost of the template's resources with default parameters and no events.
pub fn compute_idle_monthly_costs() -> [(&'static str, f64); 4] {
    let template = include_str!("../../template.yaml");
    let count = |kind: &str| {
        let resource_bodies =
            template.split(&format!(" Type: {kind}\n")).skip(1).map(str::trim_start).collect::<Vec<_>>();
        resource_bodies.iter().filter(|rest| !rest.starts_with("Condition: HasOrderedEvents")).count() as f64
    };
    [
        ("Polling empty queues", count("SQS") * IDLE_POLLS_PER_MONTH / 1e6 * QUEUE_REQUESTS),
        ("Secrets", count("AWS::SecretsManager::Secret") * SECRET_MONTH),
        ("Alarms", count("AWS::CloudWatch::Alarm") * ALARM_MONTH),
        ("Dashboard", count("AWS::CloudWatch::Dashboard") * DASHBOARD_MONTH),
    ]
}
