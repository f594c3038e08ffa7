//! `dead-letters`. Receiving hides a queue's messages, so all tests but one create a separate stack that has only
//! queues.

use aws_sdk_cloudformation::types::StackStatus;
use aws_sdk_sqs::types::MessageAttributeValue;
use serde_json::{Map, Value, json};
use taskhook_rules::ids::{ProjectId, TenantId, WebhookId, WebhookKey};
use taskhook_services::jobs::{Job, Task};
use uuid::Uuid;

use super::{parse_json_lines, write_stack_file};
use crate::cli::{CapturedOutput, TempFile, assert_contains, run_taskhook};
use crate::e2e::harness::{Emulator, Project, Receiver, expect_single, expect_str, sort_strings, wait_until};

#[tokio::test]
async fn list_shows_reasons_without_consuming_messages() {
    let queues = QueueStack::create().await;
    queues.send_message("EventsDeadLetter", "bad \u{9b}2J", &[("reason", "the message is not JSON")]).await;
    queues.send_message("DeliveriesDeadLetter", &"長".repeat(1000), &[]).await;
    queues
        .send_message("SchedulerDeadLetter", "late", &[("ERROR_CODE", "AccessDenied"), ("ERROR_MESSAGE", "no entry")])
        .await;

    let listed = queues.run_dead_letters(&[]).await.unwrap();
    for expected in ["not JSON", r"bad \u{9b}2J", "dispatcher function failed", "長…", "AccessDenied: no entry"] {
        assert_contains(&listed, expected);
    }
    let again = queues.run_dead_letters(&["--json", "--queue", "deliveries"]).await.unwrap();
    assert_eq!(serde_json::from_str::<Value>(&again).unwrap()["body"], "長".repeat(1000));
}

#[tokio::test]
async fn redrive_moves_selected_messages_with_attributes_and_enqueue_time() {
    let queues = QueueStack::create().await;
    for number in 0..25 {
        queues.send_message("EventsDeadLetter", &format!("other {number}"), &[]).await;
    }
    let id = queues.send_message("EventsDeadLetter", "mine\r\n", &[("reason", "why"), ("idempotency_key", "k")]).await;

    let listed = queues.run_dead_letters(&["--json", "--queue=events", "--containing=mine"]).await.unwrap();
    let queued_at = serde_json::from_str::<Value>(&listed).unwrap()["queued_at"].take();

    let stdout = queues.run_dead_letters(&["redrive", "--queue=events", "--containing=mine"]).await.unwrap();
    let moved = expect_single(queues.emulator.peek_messages(&queues.get_queue_url("EventsQueue")).await);
    assert_eq!((stdout.as_str(), moved.body.as_str()), ("events: 1 redriven\n", "mine\r\n"));
    let text = |value| json!({"DataType": "String", "StringValue": value});
    assert_eq!(
        moved.message_attributes,
        json!({"idempotency_key": text(json!("k")), "taskhook_queued_at": text(queued_at), "taskhook_message_id": text(json!(id))})
    );
    assert_contains(&queues.run_dead_letters(&["--queue=events"]).await.unwrap(), "events: 25 found");
}

#[tokio::test]
async fn redriven_jobs_use_tenant_message_group() {
    let queues = QueueStack::create().await;
    let tenant = TenantId(Uuid::new_v4());
    let webhook = WebhookKey { tenant, project: Some(ProjectId(Uuid::new_v4())), id: WebhookId(Uuid::new_v4()) };
    let job = Job::new(Task::PurgeWebhook(webhook)).encode();
    queues.send_message("DeliveriesDeadLetter", &job, &[]).await;
    for body in [job.clone(), json!({"MessageBody": job, "QueueUrl": "any"}).to_string()] {
        queues
            .send_message("SchedulerDeadLetter", &body, &[("ERROR_CODE", "AccessDenied"), ("EXECUTION_ID", "1")])
            .await;
    }

    queues.run_dead_letters(&["redrive", "--all"]).await.unwrap();
    let moved = queues.emulator.peek_messages(&queues.get_queue_url("DeliveriesQueue")).await;
    let moved: Vec<_> =
        moved.into_iter().map(|message| (message.body, message.message_group_id, message.message_attributes)).collect();
    assert_eq!(moved, vec![(job, Some(tenant.to_string()), json!({})); 3]);
    assert_eq!(queues.run_dead_letters(&["--json"]).await.unwrap(), "");
}

#[tokio::test]
async fn redrives_slow_jobs_to_slow_queue() {
    let queues = QueueStack::create().await;
    let job = Job::new(Task::Probe(Uuid::new_v4())).encode();
    queues.send_message("SlowDeliveriesDeadLetter", &job, &[]).await;
    assert_contains(&queues.run_dead_letters(&["redrive", "--all"]).await.unwrap(), "slow: 1 redriven");
    assert_eq!(
        expect_single(queues.emulator.peek_messages(&queues.get_queue_url("SlowDeliveriesQueue")).await).body,
        job
    );
}

#[tokio::test]
async fn discard_by_project_keeps_other_projects_and_erasure_messages() {
    let queues = QueueStack::create().await;
    let project = Project::new();
    let job = json!({"v": 1, "task": {"attempt": {"webhook": {"project": project.id}}}}).to_string();
    let to_discard = [
        ("EventsDeadLetter", project.build_task_event("mine").replace(&project.id, &project.id.to_uppercase())),
        ("EventsDeadLetter", project.build_task_event("cut short").trim_end_matches('}').to_owned()),
        ("DeliveriesDeadLetter", job.clone()),
        ("SlowDeliveriesDeadLetter", job),
    ];
    let other_project_event = Project::new().build_task_event(&format!("Moved here from {}", project.id));
    let to_keep = [
        ("EventsDeadLetter", other_project_event.clone()),
        ("EventsDeadLetter", project.build_event("project.deleted", json!({}))),
        ("DeliveriesDeadLetter", format!("{{}}\n{other_project_event}")),
        ("DeliveriesDeadLetter", Job::new(Task::PurgeProject(project.id.parse().unwrap())).encode()),
    ];
    for (queue, body) in to_discard.iter().chain(&to_keep) {
        queues.send_message(queue, body, &[]).await;
    }

    let stdout = queues.run_dead_letters(&["discard", "--project", &project.id]).await.unwrap();
    assert_contains(&stdout, "deliveries: 1 kept that would erase");
    let remaining = parse_json_lines(&queues.run_dead_letters(&["--json"]).await.unwrap());
    assert_eq!(
        sort_strings(remaining.iter().map(|dead_letter| expect_str(&dead_letter["body"]))),
        sort_strings(to_keep.map(|(_, body)| body))
    );
}

#[tokio::test]
async fn keeps_dead_letter_when_redrive_fails() {
    let queues = QueueStack::create().await;
    queues.send_message("EventsDeadLetter", "precious", &[]).await;
    queues.emulator.sqs.delete_queue().queue_url(queues.get_queue_url("EventsQueue")).send().await.unwrap();
    assert_contains(&queues.run_dead_letters(&["redrive", "--all"]).await.unwrap_err(), "1 could not be redriven");
    assert_contains(&queues.run_dead_letters(&["--queue=events"]).await.unwrap(), "precious");
}

#[tokio::test]
async fn discards_by_id_or_up_to_limit() {
    let queues = QueueStack::create().await;
    let id = queues.send_message("EventsDeadLetter", "first", &[]).await;
    for _ in 0..3 {
        queues.send_message("EventsDeadLetter", "later", &[]).await;
    }
    let by_id = ["discard", "--queue=events", "--id", &id];
    assert_eq!(queues.run_dead_letters(&by_id).await.unwrap(), "events: 1 discarded\n");
    assert_contains(&queues.run_dead_letters(&by_id).await.unwrap_err(), "found no dead letter");
    queues.run_dead_letters(&["discard", "--queue=events", "--all", "--limit=2"]).await.unwrap();
    assert_eq!(
        expect_single(queues.emulator.peek_messages(&queues.get_queue_url("EventsDeadLetter")).await).body,
        "later"
    );
}

#[tokio::test]
async fn fifo_redrive_preserves_order_across_batches_of_ten() {
    let queues = QueueStack::create().await;
    let bodies = Vec::from_iter((0..23).rev().map(|number| number.to_string()));
    queues.emulator.send_in_order(&queues.get_queue_url("OrderedEventsDeadLetter"), "busy", &bodies).await;
    queues.emulator.send_in_order(&queues.get_queue_url("OrderedEventsDeadLetter"), "quiet", &bodies[..2]).await;
    let output = CapturedOutput::default();
    let listing = output.run_command(&["dead-letters", "--local", queues.file.path(), "--queue=ordered"]).await;
    assert_contains(&listing.unwrap_err(), "SQS hides part of the ordered queue");
    assert_contains(&output.get_text(), "ordered: 12 found");

    let redrive = ["redrive", "--queue=ordered", "--all"];
    assert_eq!(
        queues.run_dead_letters(&[&redrive[..], &["--limit=13"]].concat()).await.unwrap(),
        "ordered: 13 redriven\n"
    );
    assert_eq!(queues.run_dead_letters(&redrive).await.unwrap(), "ordered: 12 redriven\n");
    let moved = queues.emulator.peek_messages(&queues.get_queue_url("OrderedEventsQueue")).await;
    let busy = moved.into_iter().filter(|message| message.message_group_id.as_deref() == Some("busy"));
    assert_eq!(Vec::from_iter(busy.map(|message| message.body)), bodies);
}

#[tokio::test]
async fn keeps_all_fifo_dead_letters_when_redrive_fails() {
    let queues = QueueStack::create().await;
    queues
        .emulator
        .send_in_order(&queues.get_queue_url("OrderedEventsDeadLetter"), "a", &["1".into(), "2".into()])
        .await;
    queues.emulator.sqs.delete_queue().queue_url(queues.get_queue_url("OrderedEventsQueue")).send().await.unwrap();
    let error = queues.run_dead_letters(&["redrive", "--queue=ordered", "--all"]).await.unwrap_err();
    assert_contains(&error, "1 could not be redriven");
    assert_contains(&queues.run_dead_letters(&["--queue=ordered"]).await.unwrap(), "ordered: 2 found");
}

#[tokio::test]
async fn invalid_fifo_message_blocks_nothing_and_is_redriven_once() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(200).await);
    project.create_webhook(&receiver.url()).await;
    let emulator = Emulator::connect();
    let stack = &emulator.stack;
    let bodies = [project.build_event("task.invented", json!({})), project.build_task_event("behind it")];
    emulator.send_in_order(&stack.ordered_events_queue_url, &project.id, &bodies).await;
    assert_eq!(expect_single(receiver.wait_for_requests(1).await).as_text(), bodies[1]);

    let is_dead_lettered = async || {
        emulator
            .peek_messages(&stack.ordered_events_dead_letter_url)
            .await
            .iter()
            .any(|message| message.body == bodies[0])
    };
    for (action, stdout) in [("redrive", "ordered: 1 redriven\n"), ("discard", "ordered: 1 discarded\n")] {
        wait_until("the message is a dead letter", &is_dead_lettered).await;
        let arguments = ["dead-letters", action, "--queue=ordered", "--project", &project.id];
        assert_eq!(run_taskhook(&arguments).await.unwrap(), stdout);
    }
}

#[tokio::test]
async fn send_uses_ordered_queue_with_project_as_group() {
    let (queues, project) = (QueueStack::create().await, Project::new());
    let file = TempFile::with_content(project.build_task_event("twice"));
    for _ in 0..2 {
        run_taskhook(&["send", file.path(), "--local", queues.file.path()]).await.unwrap();
    }
    let sent = queues.emulator.peek_messages(&queues.get_queue_url("OrderedEventsQueue")).await;
    assert_eq!(Vec::from_iter(sent.into_iter().map(|message| message.message_group_id)), vec![Some(project.id); 2]);
}

/// A stack with Taskhook's queues and their outputs, and no function to consume them.
struct QueueStack {
    emulator: Emulator,
    stack: aws_sdk_cloudformation::types::Stack,
    file: TempFile,
}

impl QueueStack {
    async fn create() -> Self {
        let names = [
            "EventsQueue",
            "DeliveriesQueue",
            "EventsDeadLetter",
            "DeliveriesDeadLetter",
            "SchedulerDeadLetter",
            "SlowDeliveriesQueue",
            "SlowDeliveriesDeadLetter",
            "OrderedEventsQueue",
            "OrderedEventsDeadLetter",
        ];
        let queue = |name: &str| match name.starts_with("Ordered") {
            true => json!({"Type": "AWS::SQS::Queue", "Properties": {"FifoQueue": true}}),
            false => json!({"Type": "AWS::SQS::Queue"}),
        };
        let resources = Map::from_iter(names.map(|name| (name.into(), queue(name))));
        let outputs = Map::from_iter(names.map(|name| (format!("{name}Url"), json!({"Value": {"Ref": name}}))));
        let template = json!({"Resources": resources, "Outputs": outputs}).to_string();

        let emulator = Emulator::connect();
        let cloudformation = aws_sdk_cloudformation::Client::new(&emulator.stack.build_sdk_config());
        let name = format!("queues-{}", fastrand::u32(..));
        cloudformation.create_stack().stack_name(&name).template_body(template).send().await.unwrap();
        let describe = async || {
            let response = cloudformation.describe_stacks().stack_name(&name).send().await.unwrap();
            expect_single(response.stacks.unwrap())
        };
        wait_until("the queues exist", async || describe().await.stack_status == Some(StackStatus::CreateComplete))
            .await;
        Self { stack: describe().await, file: write_stack_file(&name, &emulator.stack.aws_endpoint), emulator }
    }

    fn get_queue_url(&self, queue: &str) -> String {
        let output = self.stack.outputs().iter().find(|output| output.output_key == Some(format!("{queue}Url")));
        output.unwrap().output_value.clone().unwrap()
    }

    /// Sends `body` with `attributes` to `queue`, and returns the message id.
    async fn send_message(&self, queue: &str, body: &str, attributes: &[(&str, &str)]) -> String {
        let mut request = self.emulator.sqs.send_message().queue_url(self.get_queue_url(queue)).message_body(body);
        for (name, value) in attributes {
            let value = MessageAttributeValue::builder().data_type("String").string_value(*value).build().unwrap();
            request = request.message_attributes(*name, value);
        }
        request.send().await.unwrap().message_id.unwrap()
    }

    async fn run_dead_letters(&self, arguments: &[&str]) -> Result<String, String> {
        run_taskhook(&[&["dead-letters", "--local", self.file.path()], arguments].concat()).await
    }
}
