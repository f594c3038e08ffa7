//! The whole service in one process: the functions' real logic on the fakes, driven as SQS, Scheduler and Lambda would
//! drive it within the template's limits. It runs on tokio's paused clock, so simulated hours take no real time and
//! each seed is deterministic.

mod bus;
mod capacity;
mod client;
mod cpu;
mod driver;
mod fairness;
mod faults;
mod invocation;
mod journal;
mod limits;
mod manual_faults;
mod operator;
mod ports;
mod queue;
mod receivers;
mod table;

use std::sync::{Arc, Mutex, Weak};

use axum::Router;
use taskhook_api::App;
use taskhook_api::auth::Verifier;
use taskhook_dispatcher::sender::Sender;
use taskhook_dispatcher::{Dispatcher, Limits};
use taskhook_ingest::Ingest;
use taskhook_rules::sealing::SealingKey;
use taskhook_rules::time::{MINUTE, Time};
use taskhook_services::Services;
use taskhook_services::config::Config;
use taskhook_services::ports::{Ports, System};
use tokio::sync::Notify;

pub use self::bus::Bus;
pub use self::capacity::Capacity;
pub use self::client::{ApiResponse, Project};
pub use self::faults::{FaultInjector, InjectedBug};
use self::invocation::{Invocation, WorkerSystem};
pub use self::journal::{
    InvocationOutcome, InvocationRecord, JobChannel, Journal, PostedJob, ReceivedRequest, SentMail,
};
pub use self::limits::QueueName;
use self::ports::{FaultyAdapter, JobQueue};
pub use self::queue::{QueuedMessage, SqsQueue};
use self::receivers::Receivers;
pub use self::receivers::{REQUEST_TIMEOUT, Responder};
use crate::fakes::{MemoryMailer, MemoryQueue, MemoryScheduler, MemoryTable, MemoryVault, VirtualSystem};

pub const START: Time = Time::from_millis(1_780_000_000_000);
pub const SEALING_KEY: &str = "the sealing key";
pub const TOKEN_SECRET: &str = "the token secret, which is at least as long as a hash";
pub const OPERATOR_EMAIL: &str = "operator@tracker.test";

/// The simulated services and receivers that the functions call.
pub struct Infrastructure {
    pub system: Arc<VirtualSystem>,
    pub table: MemoryTable,
    pub scheduler: MemoryScheduler,
    pub mailer: MemoryMailer,
    pub vault: MemoryVault,
    /// The messages that `ingest` rejected. Messages that exceeded their maximum receive count are in `bus`.
    pub dead_letters: Arc<MemoryQueue>,
    pub notices: Arc<MemoryQueue>,
    pub bus: Mutex<Bus>,
    pub capacity: Mutex<Capacity>,
    pub journal: Mutex<Journal>,
    pub faults: Mutex<FaultInjector>,
    receivers: Mutex<Receivers>,
    running: Mutex<Vec<Weak<Invocation>>>,
    /// Wakes the driver.
    wake_up: Notify,
}

pub struct Functions {
    pub api: Router,
    pub ingest: Ingest,
    pub dispatcher: Dispatcher,
}

pub struct TestEnvironment {
    pub infra: Arc<Infrastructure>,
    functions: Mutex<Arc<Functions>>,
}

impl TestEnvironment {
    /// Creates an environment with seed 0 and no faults. Requires a paused tokio clock.
    pub fn without_faults() -> Arc<Self> {
        Self::new(0)
    }

    pub fn new(seed: u64) -> Arc<Self> {
        let system = Arc::new(VirtualSystem::new(START, seed));
        let infra = Arc::new(Infrastructure {
            table: MemoryTable::new(system.clone()),
            system,
            scheduler: MemoryScheduler::default(),
            mailer: MemoryMailer::default(),
            vault: MemoryVault::new(SEALING_KEY, TOKEN_SECRET),
            dead_letters: Arc::default(),
            notices: Arc::default(),
            bus: Mutex::default(),
            capacity: Mutex::default(),
            journal: Mutex::default(),
            faults: Mutex::new(FaultInjector::without_faults(seed)),
            receivers: Mutex::default(),
            running: Mutex::default(),
            wake_up: Notify::new(),
        });
        let env = Arc::new(Self { functions: Mutex::new(Arc::new(Functions::new(&infra, SEALING_KEY))), infra });
        tokio::spawn(env.clone().run_event_loop());
        env
    }

    pub fn now(&self) -> Time {
        self.infra.system.now()
    }

    pub fn get_functions(&self) -> Arc<Functions> {
        self.functions.lock().unwrap().clone()
    }

    pub fn restart_with_key(&self, key: &str) {
        *self.infra.vault.sealing_keys.lock().unwrap() = key.into();
        *self.functions.lock().unwrap() = Arc::new(Functions::new(&self.infra, key));
    }

    /// Waits until no message or schedule remains, ignoring dead letters.
    pub async fn wait_until_idle(&self) {
        let mut wait = MINUTE;
        while !self.infra.bus.lock().unwrap().is_idle() || self.infra.scheduler.get_next_due_time().is_some() {
            assert!(wait < 10_000 * MINUTE, "the queues are still not empty at a polling interval of {wait:?}");
            tokio::time::sleep(wait).await;
            wait *= 2;
        }
    }
}

impl Infrastructure {
    fn build_ports(self: &Arc<Self>) -> Ports {
        let queue = |name| Arc::new(JobQueue { infra: self.clone(), name });
        Ports {
            table: Arc::new(FaultyAdapter(self.clone())),
            deliveries: queue(QueueName::Deliveries),
            slow_deliveries: queue(QueueName::Slow),
            vault: Arc::new(FaultyAdapter(self.clone())),
            system: Arc::new(WorkerSystem(self.system.clone())),
        }
    }
}

impl Functions {
    fn new(infra: &Arc<Infrastructure>, key: &str) -> Self {
        let faulty = Arc::new(FaultyAdapter(infra.clone()));
        let services = || Services::new(infra.build_ports(), build_default_config());
        let verifier = Verifier::from_shared_secrets(faulty.clone());
        let dispatcher_key = SealingKey::from_material(key);
        Self {
            api: taskhook_api::build_router(App {
                services: services(),
                key: SealingKey::from_material(key),
                verifier,
            }),
            ingest: Ingest {
                services: services(),
                dead_letters: infra.dead_letters.clone(),
                ordered_dead_letters: infra.dead_letters.clone(),
            },
            dispatcher: Dispatcher {
                services: services(),
                sender: Sender::new(faulty.clone(), &services(), &dispatcher_key, Limits::LAMBDA),
                key: dispatcher_key,
                scheduler: faulty.clone(),
                mailer: faulty,
                notices: infra.notices.clone(),
            },
        }
    }
}

/// Returns the configuration with the template's defaults.
pub fn build_default_config() -> Config {
    let settings = [
        ("APP_URL", "https://tracker.test"),
        ("PUBLIC_API_URL", "https://webhooks.test"),
        ("OPERATOR_EMAIL", OPERATOR_EMAIL),
        ("DEFAULT_LOCALE", "en"),
        ("RETRY_DELAYS", "30,300,1800,7200"),
        ("MAX_QUEUE_DELAY", "900"),
        ("REQUEST_TIMEOUT", "15"),
        ("RETENTION_DAYS", "90"),
        ("EVENT_LOG_DAYS", "30"),
        ("ORDERED_EVENTS", "true"),
    ];
    Config::from_variables(&|name| settings.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into()))
        .unwrap()
}
