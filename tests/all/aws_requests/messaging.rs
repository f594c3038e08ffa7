//! SQS, EventBridge Scheduler and SES.

use std::collections::BTreeMap;

use serde_json::json;
use taskhook_rules::time::Time;
use taskhook_services::ports::{Attribute, AttributeValue, Message};
use taskhook_tests::receiver::Reply;

use super::{FakeAws, build_error_reply, build_ok_reply};

#[tokio::test]
async fn sends_message_group_delay_and_attributes() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({ "Successful": [{ "Id": "0" }], "Failed": [] }))]).await;
    let binary = Attribute { data_type: "Binary.gzip".into(), value: AttributeValue::Binary(vec![0, 255]) };
    let attributes = [("reason".into(), Attribute::from_text("why")), ("trace".into(), binary)].into();
    let message = Message {
        body: "{}".into(),
        group: Some("tenant".into()),
        delay_seconds: 900,
        attributes,
        ..Message::default()
    };
    assert!(fake.aws.build_events_dead_letter_queue().send_batch(vec![message]).await.unwrap().is_empty());

    let entry = json!({
        "Id": "0", "MessageBody": "{}", "MessageGroupId": "tenant", "DelaySeconds": 900,
        "MessageAttributes": {
            "reason": { "DataType": "String", "StringValue": "why" },
            "trace": { "DataType": "Binary.gzip", "BinaryValue": "AP8=" },
        },
    });
    assert_eq!(fake.list_request_bodies(), [json!({ "QueueUrl": "events-dead-letter-url", "Entries": [entry] })]);
}

#[tokio::test]
async fn fifo_message_has_deduplication_id_and_no_delay() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({ "Successful": [{ "Id": "0" }], "Failed": [] }))]).await;
    let (group, deduplication_id) = (Some("project".into()), Some("first".into()));
    let message = Message { body: "{}".into(), group, deduplication_id, ..Message::default() };
    assert!(fake.aws.build_ordered_events_dead_letter_queue().send_batch(vec![message]).await.unwrap().is_empty());

    let entry =
        json!({ "Id": "0", "MessageBody": "{}", "MessageGroupId": "project", "MessageDeduplicationId": "first" });
    assert_eq!(fake.list_request_bodies(), [json!({ "QueueUrl": "ordered-dead-letter-url", "Entries": [entry] })]);
}

#[tokio::test]
async fn reports_failed_entries_in_200_response() {
    let failed = |id| json!({ "Id": id, "SenderFault": false, "Code": "InternalError" });
    let reply = json!({ "Successful": [{ "Id": "2" }, { "Id": "0" }], "Failed": [failed("3"), failed("1")] });
    let fake = FakeAws::with_replies([build_ok_reply(reply)]).await;
    let batch = vec![Message { body: "{}".into(), ..Message::default() }; 4];
    assert_eq!(fake.aws.build_ports().deliveries.send_batch(batch).await.unwrap(), [1, 3]);
    assert_eq!(fake.list_request_bodies()[0]["QueueUrl"], "deliveries-url");
}

#[tokio::test]
async fn schedule_is_one_time_exact_self_deleting_and_dead_lettered() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({ "ScheduleArn": "arn" }))]).await;
    let at = Time::parse("2027-01-02T12:04:05+09:00").unwrap();
    fake.aws.build_scheduler().create_schedule("retry-1", at, r#"{"id":1}"#).await.unwrap();

    let mut body = fake.list_request_bodies().remove(0);
    body.as_object_mut().unwrap().remove("ClientToken");
    let expected = json!({
        "GroupName": "retries",
        "ScheduleExpression": "at(2027-01-02T03:04:05)",
        "ScheduleExpressionTimezone": "UTC",
        "FlexibleTimeWindow": { "Mode": "OFF" },
        "ActionAfterCompletion": "DELETE",
        "Target": {
            "Arn": "deliveries-arn",
            "RoleArn": "role-arn",
            "DeadLetterConfig": { "Arn": "dead-letter-arn" },
            "Input": r#"{"id":1}"#,
        },
    });
    assert_eq!((&*fake.list_requests()[0].target, body), ("/schedules/retry-1", expected));
}

#[tokio::test]
async fn schedule_time_rounds_up_to_whole_second() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({ "ScheduleArn": "arn" }))]).await;
    fake.aws
        .build_scheduler()
        .create_schedule("retry-1", Time::parse("2026-12-31T23:59:59.001Z").unwrap(), "{}")
        .await
        .unwrap();
    assert_eq!(fake.list_request_bodies()[0]["ScheduleExpression"], "at(2027-01-01T00:00:00)");
}

#[tokio::test]
async fn scheduler_treats_only_conflict_error_as_success() {
    let fake = FakeAws::with_replies([
        build_error_reply(409, "ConflictException"),
        build_error_reply(400, "ValidationException"),
    ])
    .await;
    let scheduler = fake.aws.build_scheduler();
    assert!(scheduler.create_schedule("retry-1", Time::default(), "{}").await.is_ok());
    assert!(scheduler.create_schedule("retry-1", Time::default(), "{}").await.is_err());
}

#[tokio::test]
async fn mail_is_declared_as_utf8() {
    let sent = "<SendEmailResponse><SendEmailResult><MessageId>1</MessageId></SendEmailResult></SendEmailResponse>";
    let fake = FakeAws::with_replies([Reply::http(200, &[], sent)]).await;
    fake.aws.build_mailer().send_mail("owner@example.com", "停止しました", "一行目\n二行目 & <b>").await.unwrap();

    let form: BTreeMap<_, _> = url::form_urlencoded::parse(&fake.list_requests()[0].body).into_owned().collect();
    let expected = json!({
        "Action": "SendEmail",
        "Version": "2010-12-01",
        "Source": "hooks@example.com",
        "Destination.ToAddresses.member.1": "owner@example.com",
        "Message.Subject.Data": "停止しました",
        "Message.Subject.Charset": "UTF-8",
        "Message.Body.Text.Data": "一行目\n二行目 & <b>",
        "Message.Body.Text.Charset": "UTF-8",
    });
    assert_eq!(json!(form), expected);
}

#[tokio::test]
async fn sdk_does_not_retry_mail() {
    for reply in [Reply::from(503), Reply::Reset] {
        let fake = FakeAws::with_replies([reply]).await;
        assert!(fake.aws.build_mailer().send_mail("owner@example.com", "subject", "text").await.is_err());
        assert_eq!(fake.list_requests().len(), 1);
    }
}
