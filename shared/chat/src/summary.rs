//! The service-independent content of a message about an event.

use taskhook_rules::event::{EventName, catalog};
use taskhook_rules::json::{Json, Object};

use crate::detail::Detail;
use crate::localizer::Localizer;
use crate::payload::{DisplayFields, extract_text};
use crate::text::{Escape, sanitize_text};
use crate::{Event, RenderContext};

/// Slack's limit for a header block.
const MAX_HEADING_LENGTH: usize = 150;
// Together with the limits of a `Detail`, these keep a message under Discord's 4,096 characters, the lowest limit of
// any service.
const MAX_SUBJECT_LENGTH: usize = 300;
const MAX_EXCERPT_LENGTH: usize = 1000;
const MAX_CHANGES: usize = 10;

/// Fields with user-supplied text are private, so that a renderer can only get them escaped and truncated.
pub struct Summary<'a> {
    pub project_url: &'a str,
    pub link_label: &'static str,
    pub details: Vec<Detail>,
    /// A closing line of fixed text, which needs no escaping.
    pub footer: Option<String>,
    heading: &'a str,
    /// The task, pull request or sprint.
    subject: Option<String>,
    /// A comment's body or a sprint's goal.
    excerpt: Option<String>,
    localizer: Localizer<'a>,
}

impl<'a> Summary<'a> {
    pub fn from_event(event: &Event<'a>, context: &RenderContext<'a>) -> Self {
        let payload = Json::from_validated(event.payload).to_object();
        let localizer = Localizer { locale: context.locale, time_zone: context.time_zone };
        let mut summary = Self {
            project_url: context.project_url,
            link_label: localizer.get_project_link_label(),
            details: Vec::new(),
            footer: None,
            heading: localizer.get_heading(event),
            subject: format_task_name(&payload),
            excerpt: None,
            localizer,
        };
        match event.name.as_str().split_once('.') {
            Some(("task", "created")) => {
                summary.add_fields(&payload.get_object("task"), &["status", "priority", "assignees", "hard_deadline"]);
            }
            Some(("task", "updated")) => summary.add_changes(&payload),
            Some(("comment", _)) => summary.excerpt = payload.get_object("comment").get_text("body"),
            Some(("github", _)) => summary.add_pull_request(&payload.get_object("pull_request")),
            Some(("sprint", _)) => summary.add_sprint(&payload.get_object("sprint")),
            Some(_) => {}
            None => summary.footer = Some(localizer.get_ping_text().into()),
        }
        summary.add_users(event.name, &payload);
        summary
    }

    pub fn render_heading(&self, escape: Escape) -> String {
        sanitize_text(self.heading, MAX_HEADING_LENGTH, escape)
    }

    pub fn render_subject(&self, escape: Escape) -> Option<String> {
        self.subject.as_deref().map(|subject| sanitize_text(subject, MAX_SUBJECT_LENGTH, escape))
    }

    pub fn render_excerpt(&self, escape: Escape) -> Option<String> {
        self.excerpt.as_deref().map(|excerpt| sanitize_text(excerpt, MAX_EXCERPT_LENGTH, escape))
    }

    /// Renders one line for each of `details`, followed by `footer`. Returns `None` if there are no lines.
    pub fn render_details(&self, escape: Escape) -> Option<String> {
        let details = self
            .details
            .iter()
            .map(|detail| format!("{}: {}", detail.render_label(escape), detail.render_value(escape)));
        let lines: Vec<_> = details.chain(self.footer.clone()).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Renders the single line that a push notification shows.
    pub fn render_notification(&self, escape: Escape) -> String {
        match self.render_subject(escape) {
            Some(subject) => format!("{}: {subject}", self.render_heading(escape)),
            None => self.render_heading(escape),
        }
    }

    fn add_fields(&mut self, object: &Object, fields: &[&str]) {
        self.details.extend(fields.iter().filter_map(|field| Detail::from_field(object, field, self.localizer)));
    }

    fn add_changes(&mut self, payload: &Object) {
        let changes = payload.get_items("changes");
        let mut details = changes.iter().filter_map(|change| Detail::from_change(&change.to_object(), self.localizer));
        self.details.extend(details.by_ref().take(MAX_CHANGES));
        let omitted_count = details.count();
        self.footer = (omitted_count > 0).then(|| self.localizer.format_omitted_change_count(omitted_count));
    }

    fn add_pull_request(&mut self, pull_request: &Object) {
        self.add_fields(pull_request, &["repository"]);
        self.set_subject(format_numbered_title(pull_request.get_text("number"), pull_request.get_text("title")));
    }

    fn add_sprint(&mut self, sprint: &Object) {
        self.set_subject(sprint.get_display_name().or_else(|| sprint.get_text("id")));
        self.excerpt = sprint.get_text("goal");
        self.add_fields(sprint, &["starts_at", "ends_at", "completed_task_count", "remaining_task_count"]);
    }

    /// Replaces the subject, and moves the previous subject (the task) to `details`.
    fn set_subject(&mut self, subject: Option<String>) {
        let Some(subject) = subject else { return };
        let task = self.subject.replace(subject);
        self.details.extend(task.map(|task| Detail::new(self.localizer.get_field_label("task"), task)));
    }

    /// Adds the users that the payload gives a name for. A bare user id is meaningless to a reader, and is omitted.
    fn add_users(&mut self, event: &EventName, payload: &Object) {
        let mut actor = find_actor_by_verb(event, payload);
        // The fields of a custom event type are unknown, so accept any field that names a user.
        if !catalog::is_built_in(event) {
            actor = actor.or_else(|| find_any_actor(payload));
            self.details.extend(
                find_user_name(payload, "user").map(|name| Detail::new(self.localizer.get_field_label("user"), name)),
            );
        }
        self.details.extend(actor.map(|name| Detail::new(self.localizer.get_actor_label(), name)));
    }
}

/// Most events contain only the task's id, but the publisher may add its title as `task.title` or `task_title`.
fn format_task_name(payload: &Object) -> Option<String> {
    let task = payload.get_object("task");
    let field = |name: &str| task.get_text(name).or_else(|| payload.get_text(&format!("task_{name}")));
    format_numbered_title(field("seq_id"), field("title")).or_else(|| field("id").map(|id| format!("ID {id}")))
}

fn format_numbered_title(number: Option<String>, title: Option<String>) -> Option<String> {
    match (number, title) {
        (Some(number), Some(title)) => Some(format!("#{number} {title}")),
        (Some(number), None) => Some(format!("#{number}")),
        (None, title) => title,
    }
}

/// Finds the actor in the field named after the event's verb, such as `merged_by` for `github.pr_merged`, at the top
/// level or in the subject's object.
fn find_actor_by_verb(event: &EventName, payload: &Object) -> Option<String> {
    let (subject, _) = event.as_str().split_once('.')?;
    let verb = event.as_str().rsplit(['.', '_']).next()?;
    let field = format!("{verb}_by");
    find_user_name(payload, &field).or_else(|| find_user_name(&payload.get_object(subject), &field))
}

fn find_any_actor(payload: &Object) -> Option<String> {
    let is_actor = |field: &str| field == "actor" || field.ends_with("_by");
    payload.iter_members().find_map(|(field, value)| match field.strip_suffix("_name") {
        Some(field) if is_actor(field) => extract_text(value),
        None if is_actor(field) => value.to_object().get_display_name(),
        _ => None,
    })
}

/// Returns the display name of the object at `field`, or else the text of `<field>_name`.
fn find_user_name(parent: &Object, field: &str) -> Option<String> {
    parent.get_object(field).get_display_name().or_else(|| parent.get_text(&format!("{field}_name")))
}
