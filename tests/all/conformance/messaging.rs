//! Behaviour required of every `Queue`, `Scheduler` and `Mailer`.

use taskhook_rules::time::{DAY, SECOND};
use taskhook_services::ports::{Attribute, Message, RealSystem, System};
use taskhook_tests::fakes::Mail;

use super::{Backend, generate_unique_name, wait_until};

pub async fn messages_arrive_unchanged(backend: &impl Backend) {
    let full = Message {
        group: Some("tenant".into()),
        attributes: [("reason".into(), Attribute::from_text("理由"))].into(),
        ..build_message("a\r\n\t\"😀\u{2028}<&>")
    };
    let batch = vec![full, build_message("b")];
    assert!(backend.queue().send_batch(batch.clone()).await.unwrap().is_empty());
    assert_eq!(wait_for_messages(backend, 2).await, batch);
}

pub async fn schedule_fires_when_due(backend: &impl Backend) {
    let (scheduler, name, now) = (backend.scheduler(), generate_unique_name(), RealSystem.now());
    scheduler.create_schedule(&generate_unique_name(), now + DAY, "tomorrow").await.unwrap();
    scheduler.create_schedule(&name, now + 10 * SECOND, "soon").await.unwrap();
    scheduler.create_schedule(&name, now + DAY, "the same name again").await.unwrap();
    assert_eq!(wait_for_messages(backend, 1).await, [build_message("soon")]);
}

pub async fn mail_arrives_unchanged(backend: &impl Backend) {
    let mail = Mail {
        to: format!("{}@example.com", generate_unique_name()),
        subject: "停止".into(),
        text: "一行目\n<b> & 二".into(),
    };
    backend.mailer().send_mail(&mail.to, &mail.subject, &mail.text).await.unwrap();
    assert_eq!(backend.list_mail_to(&mail.to).await, [mail]);
}

pub fn build_message(body: &str) -> Message {
    Message { body: body.into(), ..Message::default() }
}

/// Waits for at least `count` messages. Returns them sorted by body, because a queue guarantees no order.
pub async fn wait_for_messages(backend: &impl Backend, count: usize) -> Vec<Message> {
    let mut received = Vec::new();
    wait_until("messages", async || {
        received.extend(backend.receive_messages().await);
        (received.len() >= count).then_some(())
    })
    .await;
    received.sort_by(|a, b| a.body.cmp(&b.body));
    received
}
