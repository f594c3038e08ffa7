//! Killed functions and failing services.

use std::{collections::HashSet, panic::AssertUnwindSafe, time::Duration};

use aws_sdk_sqs::types::QueueAttributeName::VisibilityTimeout;
use futures_util::FutureExt;
use serde_json::json;

use crate::e2e::harness::{processes::kill_dispatchers, *};

#[tokio::test]
#[ignore = "kills the dispatcher, so `make test` runs it separately"]
async fn repeated_dispatcher_kills_lose_none_of_1000_deliveries() {
    let project = Project::new();
    let emulator = Emulator::connect();
    let stack = &emulator.stack;
    // A slow response widens the window in which a request has been sent but its outcome is not yet recorded.
    let receiver = Receiver::with_reply(Reply::After(Duration::from_millis(200), Box::new(200.into()))).await;
    let mut webhooks = Vec::new();
    for _ in 0..5 {
        webhooks.push(project.create_webhook(&receiver.url()).await);
    }

    with_short_visibility_timeout(&emulator, async {
        let kill_future = async {
            for request_count in (50..1000).step_by(150) {
                receiver.wait_for_requests(request_count).await;
                wait_until("a dispatcher is there to kill", async || kill_dispatchers(stack).await > 0).await;
            }
        };
        tokio::join!(project.publish_tasks(200), kill_future);
        project.wait_until_idle().await;
    })
    .await;

    let requests = receiver.list_requests();
    let arrived: HashSet<_> = requests.iter().map(|request| request.get_header("x-task-delivery")).collect();
    let dead_letters = emulator.peek_messages(&stack.deliveries_dead_letter_url).await;
    assert_eq!(dead_letters.iter().filter(|dead_letter| dead_letter.body.contains(&project.id)).count(), 0);
    assert_eq!(arrived.len(), 1000);
    assert!(requests.len() > 1000, "no kill interrupted an attempt, so this run is inconclusive");
    for webhook in webhooks {
        let history = webhook.list_deliveries().await;
        assert_eq!(pluck_field(&history, "status"), json!(vec!["succeeded"; 200]));
        assert!(history.iter().all(|delivery| arrived.contains(expect_str(&delivery["id"]))));
    }
}

#[tokio::test]
#[ignore = "stops all mail for a while, so `make test` runs it separately"]
async fn mail_rejected_by_ses_is_sent_once_after_recovery() {
    let (project, receiver) = (Project::new(), Receiver::with_reply(500).await);
    let (emulator, stack) = (&Emulator::connect(), &project.stack);
    let webhook = project.create_webhook(&receiver.url()).await;
    let ses = aws_sdk_ses::Client::new(&emulator.stack.build_sdk_config());

    let (_, domain) = stack.mail_from.split_once('@').unwrap();
    for identity in [stack.mail_from.as_str(), domain] {
        ses.delete_identity().identity(identity).send().await.unwrap();
    }
    let while_rejected = async {
        project.publish_task().await;
        wait_until("two rejections are logged", async || {
            emulator
                .find_log_lines_containing(&webhook.id)
                .iter()
                .filter(|line| line.contains("MessageRejected"))
                .count()
                >= 2
        })
        .await;
        assert_eq!(webhook.get_settings().await["is_active"], false);
        assert_eq!(project.list_mail().await.len(), 0);
    };
    run_with_cleanup(while_rejected, async { ses.verify_domain_dkim().domain(domain).send().await.unwrap() }).await;
    project.wait_until_idle().await;

    assert_eq!(expect_single(project.list_mail().await).to, [stack.operator_email.as_str()]);
    assert_eq!(receiver.list_requests().len(), 5);
}

/// Runs `test` with the deliveries queue's visibility timeout reduced from minutes to 10 s.
async fn with_short_visibility_timeout(emulator: &Emulator, test: impl Future<Output = ()>) {
    let (sqs, queue) = (&emulator.sqs, &emulator.stack.deliveries_queue_url);
    let set = async |seconds: &str| {
        sqs.set_queue_attributes().queue_url(queue).attributes(VisibilityTimeout, seconds).send().await.unwrap()
    };
    let original = sqs.get_queue_attributes().queue_url(queue).attribute_names(VisibilityTimeout).send().await.unwrap();
    set("10").await;
    run_with_cleanup(test, set(&original.attributes().unwrap()[&VisibilityTimeout])).await;
}

/// Runs `test`, then runs `restore` even if `test` panics.
async fn run_with_cleanup(test: impl Future<Output = ()>, restore: impl Future) {
    let outcome = AssertUnwindSafe(test).catch_unwind().await;
    restore.await;
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
}
