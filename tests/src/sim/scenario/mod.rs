//! A scenario: the actions of the tracker, its users and their receivers for one seed.

mod actions;
mod actors;
mod calls;
mod fault_profile;
mod final_phase;
mod gateway;
mod monitor;
mod order;
mod overload;
mod rare_actions;
mod scopes;

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::Value;
use taskhook_rules::ids::DeliveryId;
use taskhook_rules::time::{HOUR, MINUTE, SECOND, Time};
use taskhook_services::ports::Item;
use tokio::time::sleep;

pub use self::actions::{NEW_SECRET, ROTATION_OVERLAP};
pub use self::actors::{Event, SimulatedWebhook};
pub use self::fault_profile::FaultProfile;
pub use self::scopes::{ScopeScenario, SimulatedScope};
use crate::environment::{InjectedBug, Project, START, TestEnvironment};

/// The owner of the first project's tenant. The second tenant has none.
pub const OWNER: &str = "owner@tenant.test";

/// Limits duplicate messages, since a job that re-enqueues itself would multiply without bound if every hop could be
/// duplicated.
const MAX_DUPLICATES_PER_ACTION: u32 = 12;

pub struct Scenario {
    pub env: Arc<TestEnvironment>,
    pub fault_profile: FaultProfile,
    pub projects: [Project; 2],
    pub deleted_projects: BTreeSet<usize>,
    pub hooks: Vec<SimulatedWebhook>,
    pub events: Vec<Event>,
    /// The audit entries of the projects that still exist at the end.
    pub audit_entries: Vec<Value>,
    /// The deliveries that were found in a webhook queue without a worker, with the time of detection.
    pub orphaned_deliveries: Vec<(Time, DeliveryId)>,
    /// The deliveries whose record or payload was temporarily unreadable.
    pub corrupted_deliveries: BTreeSet<DeliveryId>,
    /// The original versions of the corrupted items, to restore in the final phase.
    items_to_restore: Vec<Item>,
    /// `Some` only for a scope scenario, in which case `hooks` and `events` are empty.
    pub scope_scenario: Option<ScopeScenario>,
    /// `false` if the scenario exceeded the invocation limit without terminating.
    pub has_ended: bool,
    uses_ordered_queue: bool,
    rng: Rng,
}

pub async fn run_scenario(seed: u64, injected_bug: Option<InjectedBug>) -> Scenario {
    let mut scenario = Scenario::new(seed);
    let env = scenario.env.clone();
    env.infra.faults.lock().unwrap().injected_bug = injected_bug;
    scenario.has_ended = tokio::select! {
        biased;
        () = scenario.run_phases(seed) => true,
        () = monitor::wait_for_invocation_limit(&env) => false,
    };
    scenario
}

impl Scenario {
    fn new(seed: u64) -> Self {
        let env = TestEnvironment::new(seed);
        Self {
            projects: [env.create_project(), env.create_project()],
            env,
            fault_profile: FaultProfile::FAULT_FREE,
            deleted_projects: BTreeSet::new(),
            hooks: Vec::new(),
            events: Vec::new(),
            audit_entries: Vec::new(),
            orphaned_deliveries: Vec::new(),
            corrupted_deliveries: BTreeSet::new(),
            items_to_restore: Vec::new(),
            scope_scenario: None,
            uses_ordered_queue: false,
            has_ended: false,
            rng: Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
        }
    }

    async fn run_phases(&mut self, seed: u64) {
        if seed % 8 == 7 {
            self.scope_scenario = Some(self.run_scope_scenario().await);
            return;
        }
        self.projects[0].set_owner(Some(OWNER), &START.to_string());
        self.env.wait_until_idle().await;
        // An overload scenario costs as much to run as a dozen other scenarios.
        if self.rng.u8(..64) == 0 {
            self.run_overload_scenario().await;
        } else {
            self.run_fault_scenario(seed % 8 == 3).await;
        }
        self.run_final_phase().await;
    }

    /// Performs a few random events and edits over several hours, under a random fault profile.
    async fn run_fault_scenario(&mut self, has_stalls: bool) {
        self.set_random_fault_profile();
        if has_stalls && !self.fault_profile.is_fault_free {
            self.env.infra.faults.lock().unwrap().stalls = 0.02;
        }
        if self.rng.u8(..5) == 0 {
            self.add_ordered_and_unordered_webhooks().await;
        } else {
            for project in [0, 1, 0].into_iter().take(self.rng.usize(2..=3)) {
                self.add_random_webhook(project).await;
            }
        }
        for _ in 0..self.rng.usize(4..14) {
            self.env.infra.faults.lock().unwrap().remaining_duplicates = MAX_DUPLICATES_PER_ACTION;
            self.perform_random_action().await;
            let max_delay = self.choose_random([SECOND, 40 * SECOND, 6 * MINUTE, HOUR, 3 * HOUR]);
            sleep(max_delay.mul_f64(self.rng.f64())).await;
            self.detect_orphaned_deliveries();
        }
    }

    fn choose_random<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).expect("`choices` is not empty")
    }
}
