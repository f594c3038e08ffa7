//! A scenario for the features built on the event log: projects move between two tenants and are deleted, while each
//! scope's administrator cancels, erases and replays events. Every scope has one webhook from the start.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use taskhook_rules::ids::{DeliveryId, Scope, TenantId};
use taskhook_rules::time::{MINUTE, SECOND, Time};
use tokio::time::sleep;
use uuid::Uuid;

use super::{MAX_DUPLICATES_PER_ACTION, Scenario};
use crate::environment::{Project, START};

/// The indexes of the tenant scopes. Lower indexes are projects.
const TENANT_INDEXES: [usize; 2] = [3, 4];

pub struct ScopeScenario {
    pub scopes: Vec<SimulatedScope>,
    pub events: Vec<ScopedEvent>,
}

pub struct SimulatedScope {
    pub id: Uuid,
    pub webhook: String,
    pub host: String,
    pub is_deleted: bool,
    /// The tenants that this project has been moved to.
    pub moved_to: BTreeSet<usize>,
    /// The number of each event that was erased in this scope, with the time of the first successful response.
    pub erased: BTreeMap<usize, Time>,
    /// Each delivery that was cancelled in this scope, with its event number and the time of the response.
    pub cancelled: Vec<(DeliveryId, usize, Time)>,
    /// The numbers of the events in the scope's log at the end.
    pub logged: Vec<usize>,
    is_tenant: bool,
    admin: Project,
}

pub struct ScopedEvent {
    pub project: usize,
    /// The index of the tenant in the message's `tenant_id` attribute.
    pub tenant: Option<usize>,
    /// A substring of `body` that is unique to this event.
    pub text: String,
    pub published_at: Time,
    body: String,
    key: Option<String>,
}

impl Scenario {
    pub(super) async fn run_scope_scenario(&mut self) -> ScopeScenario {
        let mut scope_scenario = ScopeScenario { scopes: self.set_up_scopes().await, events: Vec::new() };
        self.set_random_fault_profile();
        for _ in 0..self.rng.usize(10..24) {
            self.env.infra.faults.lock().unwrap().remaining_duplicates = MAX_DUPLICATES_PER_ACTION;
            self.perform_random_scope_action(&mut scope_scenario).await;
            let max_delay = self.choose_random([SECOND / 10, SECOND, 5 * SECOND, 40 * SECOND, 6 * MINUTE]);
            sleep(max_delay.mul_f64(self.rng.f64())).await;
        }
        self.redrive_until_idle().await;
        for scope in scope_scenario.scopes.iter_mut().filter(|scope| !scope.is_deleted) {
            self.env.set_response_status(&scope.host, 200);
            scope.post_action("toggle", json!({"is_active": true})).await;
            for (action, body) in [("recover", Value::Null), ("replay", build_replay_body(true))] {
                scope.post_action(action, body).await;
                self.redrive_until_idle().await;
            }
            scope.logged =
                scope.admin.list_all_items("/events?limit=100").await.iter().map(parse_event_number).collect();
        }
        scope_scenario
    }

    async fn set_up_scopes(&mut self) -> Vec<SimulatedScope> {
        let [first_project, second_project] = self.projects.clone();
        // The third project has the id of the other tenant.
        let colliding_project = self.env.create_project_with_ids(first_project.tenant, second_project.tenant);
        let (tenants, projects) = (
            [first_project.as_tenant(), second_project.as_tenant()],
            [first_project, second_project, colliding_project],
        );
        let mut scopes = Vec::new();
        for (index, admin) in projects.into_iter().chain(tenants).enumerate() {
            let (host, limits) = (format!("scope{index}.test"), self.generate_limits());
            self.set_up_random_receiver(&host);
            scopes.push(SimulatedScope {
                id: if TENANT_INDEXES.contains(&index) { admin.tenant } else { admin.id },
                webhook: admin.create_webhook(&host, limits).await,
                host,
                is_deleted: false,
                moved_to: BTreeSet::new(),
                erased: BTreeMap::new(),
                cancelled: Vec::new(),
                logged: Vec::new(),
                is_tenant: TENANT_INDEXES.contains(&index),
                admin,
            });
        }
        scopes
    }

    async fn perform_random_scope_action(&mut self, scope_scenario: &mut ScopeScenario) {
        let (index, tenant) = (self.rng.usize(..scope_scenario.scopes.len()), self.choose_random(TENANT_INDEXES));
        let (tenant_id, is_tenant) = (scope_scenario.scopes[tenant].id, scope_scenario.scopes[index].is_tenant);
        let scope = &mut scope_scenario.scopes[index];
        let id = scope.id;
        match self.rng.u8(..64) {
            0..3 => {
                scope.is_deleted = true;
                let (event, field) =
                    if is_tenant { ("tenant.deleted", "tenant_id") } else { ("project.deleted", "project_id") };
                self.publish_control_message(json!({"event": event, field: id}));
            }
            3..8 if !is_tenant => {
                scope.moved_to.insert(tenant);
                self.publish_control_message(
                    json!({"event": "project.moved", "project_id": id, "tenant_id": tenant_id}),
                );
            }
            8..12 => self.start_degradation(),
            12..17 => {
                let toggle_body = self.choose_random([
                    json!({"is_active": true}),
                    json!({"is_active": false}),
                    json!({"is_active": false, "hold": true}),
                ]);
                scope.post_action("toggle", toggle_body).await;
            }
            17..22 => scope.post_action("replay", build_replay_body(self.rng.bool())).await,
            22..24 => scope.post_action("recover", Value::Null).await,
            24..42 => self.perform_action_on_logged_event(scope).await,
            42..46 => {
                let keyed = scope_scenario.events.iter().filter(|event| event.key.is_some());
                self.rng
                    .choice(Vec::from_iter(keyed))
                    .into_iter()
                    .for_each(|event| self.enqueue_scoped_event(scope_scenario, event));
            }
            _ => (0..self.choose_random([1, 2, 4])).for_each(|_| self.publish_scoped_event(scope_scenario)),
        }
    }

    async fn perform_action_on_logged_event(&mut self, scope: &mut SimulatedScope) {
        let page = scope.admin.call_api("GET /events?limit=3", Value::Null).await.parse_json();
        let Some(entry) = page["items"].as_array().and_then(|items| self.rng.choice(items)) else { return };
        let (number, delivery) = (parse_event_number(entry), entry["webhooks"][0]["delivery_id"].as_str());
        match (self.rng.u8(..4), delivery) {
            (0, Some(id)) => scope.post_action(&format!("deliveries/{id}/redeliver"), Value::Null).await,
            (1, Some(id)) => {
                let route = format!("POST {}/deliveries/{id}/cancel", scope.webhook);
                if scope.admin.call_api(&route, Value::Null).await.status == 200 {
                    scope.cancelled.push((id.parse().unwrap(), number, self.env.now()));
                }
            }
            _ => {
                let route = format!("DELETE /events/{}", entry["id"].as_str().unwrap());
                if scope.admin.call_api(&route, Value::Null).await.status == 204 {
                    scope.erased.entry(number).or_insert(self.env.now());
                }
            }
        }
    }

    fn publish_scoped_event(&mut self, scope_scenario: &mut ScopeScenario) {
        let (number, project) = (scope_scenario.events.len(), self.rng.usize(..TENANT_INDEXES[0]));
        let text = format!("<text {number}>");
        let title = text.clone() + &self.choose_random(["", "", "poison"]).repeat(self.choose_random([1, 1, 1000]));
        // An erasure preserves the timestamp, so the timestamp encodes the event's number.
        let body = json!({
            "event": "task.created",
            "timestamp": (START + SECOND * number as u32).to_string(),
            "project_id": scope_scenario.scopes[project].id,
            "task": {"title": title},
        });
        let tenant = self.choose_random([None, Some(TENANT_INDEXES[0]), Some(TENANT_INDEXES[1])]);
        let key = self.rng.bool().then(|| number.to_string());
        scope_scenario.events.push(ScopedEvent {
            project,
            tenant,
            text,
            published_at: self.env.now(),
            body: body.to_string(),
            key,
        });
        self.enqueue_scoped_event(scope_scenario, &scope_scenario.events[number]);
    }

    fn enqueue_scoped_event(&self, scope_scenario: &ScopeScenario, event: &ScopedEvent) {
        let tenant = event.tenant.map(|tenant| scope_scenario.scopes[tenant].id);
        self.env.publish_tenant_message(tenant, &event.body, event.key.as_deref());
    }

    fn publish_control_message(&self, mut message: Value) {
        message["timestamp"] = json!(self.env.now().to_string());
        self.env.publish_message(&message.to_string(), None);
    }
}

impl SimulatedScope {
    /// Returns the scope's id as it appears in table keys.
    pub fn format_key_id(&self) -> String {
        match self.is_tenant {
            true => Scope::Tenant(TenantId(self.id)).to_string(),
            false => self.id.to_string(),
        }
    }

    async fn post_action(&self, path: &str, body: Value) {
        let response = self.admin.call_api(&format!("POST {}/{path}", self.webhook), body).await;
        assert!(response.status < 300 || [404, 409].contains(&response.status), "{path}: {response:?}");
    }
}

fn build_replay_body(only_missing: bool) -> Value {
    json!({"since": (START - MINUTE).to_string(), "only_missing": only_missing})
}

fn parse_event_number(entry: &Value) -> usize {
    Time::parse(entry["payload"]["timestamp"].as_str().unwrap()).unwrap().duration_since(START).as_secs() as usize
}
