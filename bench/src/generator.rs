//! A seeded event generator. Events have the shapes of `events/examples`, with random ids, times and text.

use chrono::{DateTime, SecondsFormat};
use fastrand::Rng;
use serde_json::{Value, json};
use uuid::{Builder, Uuid};

use crate::prose::{self, choose_word, sample_log_uniform};

pub const PRIORITIES: &str = "low medium high urgent";
const STATUSES: &str = "Backlog Todo Doing Review Done 未着手 対応中 完了";
/// The repeating sequence of event types. Only `task.created` has a `task.priority`.
const EVENT_MIX: [&str; 10] = [
    "task.created",
    "task.updated",
    "comment.created",
    "task.updated",
    "github.pr_linked",
    "task.updated",
    "comment.created",
    "task.updated",
    "task.archived",
    "task.updated",
];

pub struct EventGenerator {
    rng: Rng,
    generated_count: usize,
}

impl Default for EventGenerator {
    fn default() -> Self {
        Self { rng: Rng::with_seed(1), generated_count: 0 }
    }
}

impl EventGenerator {
    /// Generates the next event of `EVENT_MIX`.
    pub fn generate_event(&mut self, project: Uuid) -> String {
        let name = EVENT_MIX[self.generated_count % EVENT_MIX.len()];
        self.generated_count += 1;
        let specific_fields = match name {
            "task.created" => json!({ "task": self.generate_task() }),
            "task.updated" => json!({ "updated_by": self.generate_id(), "changes": self.generate_changes() }),
            "comment.created" => json!({ "comment": self.generate_comment(20, 1_000) }),
            "github.pr_linked" => {
                json!({ "linked_by": self.generate_id(), "pull_request": self.generate_pull_request() })
            }
            _ => json!({ "archived_by": self.generate_id() }),
        };
        self.add_common_fields(name, project, specific_fields)
    }

    pub fn generate_events(&mut self, project: Uuid, count: usize) -> Vec<String> {
        (0..count).map(|_| self.generate_event(project)).collect()
    }

    pub fn generate_long_comment(&mut self, project: Uuid, bytes: usize) -> String {
        let specific_fields = json!({ "comment": self.generate_comment(bytes, bytes) });
        self.add_common_fields("comment.created", project, specific_fields)
    }

    pub fn generate_task_with_title(&mut self, project: Uuid, title: &str) -> String {
        let mut task = self.generate_task();
        task["title"] = json!(title);
        self.add_common_fields("task.created", project, json!({ "task": task }))
    }

    /// Adds the fields that all events have, and the task's number and title as the manual recommends.
    fn add_common_fields(&mut self, name: &str, project: Uuid, mut event: Value) -> String {
        if name != "task.created" {
            event["task_id"] = json!(self.generate_id());
            event["task_seq_id"] = json!(self.generate_number());
            event["task_title"] = json!(self.generate_title());
        }
        event["event"] = json!(name);
        event["timestamp"] = json!(self.generate_time());
        event["project_id"] = json!(project);
        event.to_string()
    }

    fn generate_task(&mut self) -> Value {
        let assignees: Value =
            (0..self.rng.u8(..3)).map(|_| json!({ "user_id": self.generate_id(), "role": "primary" })).collect();
        json!({
            "id": self.generate_id(), "seq_id": self.generate_number(), "title": self.generate_title(), "assignees": assignees,
            "priority": choose_word(&mut self.rng, PRIORITIES), "status": choose_word(&mut self.rng, STATUSES),
            "hard_deadline": self.rng.bool().then(|| self.generate_time()), "created_by": self.generate_id(),
        })
    }

    fn generate_changes(&mut self) -> Value {
        let mut fields = ["status", "priority", "title", "hard_deadline"];
        self.rng.shuffle(&mut fields);
        let changed = &fields[..self.rng.usize(1..=2)];
        let mut value = |field| match field {
            "status" => choose_word(&mut self.rng, STATUSES).to_owned(),
            "priority" => choose_word(&mut self.rng, PRIORITIES).to_owned(),
            "title" => self.generate_title(),
            _ => self.generate_time(),
        };
        changed
            .iter()
            .map(|field| json!({ "field": field, "old_value": value(*field), "new_value": value(*field) }))
            .collect()
    }

    fn generate_comment(&mut self, min_bytes: usize, max_bytes: usize) -> Value {
        let bytes = sample_log_uniform(&mut self.rng, min_bytes, max_bytes);
        json!({ "id": self.generate_id(), "body": prose::generate_text(&mut self.rng, bytes), "created_by": self.generate_id() })
    }

    fn generate_pull_request(&mut self) -> Value {
        let mut name = || String::from_iter((0..7).map(|_| self.rng.lowercase()));
        let (repository, number) = (format!("{}/{}", name(), name()), self.generate_number());
        let url = format!("https://github.com/{repository}/pull/{number}");
        json!({ "repository": repository, "number": number, "title": self.generate_title(), "url": url })
    }

    fn generate_title(&mut self) -> String {
        let bytes = self.rng.usize(15..90);
        prose::generate_text(&mut self.rng, bytes)
    }

    fn generate_id(&mut self) -> Uuid {
        Builder::from_random_bytes(self.rng.u128(..).to_le_bytes()).into_uuid()
    }

    fn generate_number(&mut self) -> u32 {
        self.rng.u32(1..10_000)
    }

    fn generate_time(&mut self) -> String {
        let time =
            DateTime::from_timestamp(self.rng.i64(1_780_000_000..1_810_000_000), 0).expect("the timestamp is in range");
        time.to_rfc3339_opts(SecondsFormat::Secs, true)
    }
}
