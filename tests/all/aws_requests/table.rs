//! DynamoDB.

use std::error::Error;
use std::time::Duration;

use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use serde_json::{Value, json};
use taskhook_services::ports::{Expect, Item, Key, Order, Put, Query, Write};
use taskhook_tests::receiver::Reply;

use super::{FakeAws, build_error_reply, build_ok_reply};

fn build_key(sort: impl ToString) -> Key {
    Key { partition: "p".into(), sort: sort.to_string() }
}

fn build_wire_key(sort: &str) -> Value {
    json!({ "pk": { "S": "p" }, "sk": { "S": sort } })
}

fn build_item(sort: &str) -> Item {
    Item {
        key: build_key(sort),
        version: 1,
        revision: 7,
        doc: "{}".into(),
        payload: None,
        packed: None,
        index: None,
        expires: None,
    }
}

fn build_wire_item(sort: &str) -> Value {
    json!({ "pk": { "S": "p" }, "sk": { "S": sort }, "v": { "N": "1" }, "rev": { "N": "7" }, "doc": { "S": "{}" } })
}

fn build_condition_failed_reply(existing_item: Value) -> Reply {
    Reply::http(400, &[], json!({ "__type": "ConditionalCheckFailedException", "Item": existing_item }).to_string())
}

fn build_partition_query() -> Query {
    Query { partition: "p".into(), range: None, order: Order::Ascending, limit: 1 }
}

#[tokio::test]
async fn put_is_conditional_and_requests_conflicting_item() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({}))]).await;
    let full =
        Item { payload: Some("x".into()), index: Some("i".into()), expires: Some(1_800_000_000), ..build_item("a") };
    assert_eq!(fake.aws.build_ports().table.put_item(full, Expect::Absent).await.unwrap(), Put::Done);

    let expected = json!({
        "TableName": "table",
        "Item": {
            "pk": { "S": "p" }, "sk": { "S": "a" }, "v": { "N": "1" }, "rev": { "N": "7" }, "doc": { "S": "{}" },
            "payload": { "S": "x" }, "ix": { "S": "i" }, "ttl": { "N": "1800000000" },
        },
        "ConditionExpression": "attribute_not_exists(pk)",
        "ReturnValuesOnConditionCheckFailure": "ALL_OLD",
    });
    assert_eq!(fake.list_request_bodies(), [expected]);
}

#[tokio::test]
async fn retried_put_succeeds_on_conflict_with_own_write() {
    let fake = FakeAws::with_replies([
        build_error_reply(500, "InternalServerError"),
        build_condition_failed_reply(build_wire_item("a")),
    ])
    .await;
    assert_eq!(fake.aws.build_ports().table.put_item(build_item("a"), Expect::Revision(6)).await.unwrap(), Put::Done);
    assert_eq!(fake.list_requests().len(), 2);
}

#[tokio::test]
async fn transaction_is_conditional_and_retried_with_identical_request() {
    let fake = FakeAws::with_replies([build_error_reply(500, "InternalServerError"), build_ok_reply(json!({}))]).await;
    let writes = vec![Write::Put(build_item("a"), Expect::Absent), Write::Delete(build_key("b"), 6)];
    assert!(fake.aws.build_ports().table.transact_writes(writes).await.unwrap());

    let [first, retry] = &fake.list_request_bodies()[..] else { panic!("expected exactly 2 requests") };
    assert!(first["ClientRequestToken"].is_string() && first == retry);
    let expected = json!([
        { "Put": { "TableName": "table", "Item": build_wire_item("a"), "ConditionExpression": "attribute_not_exists(pk)" } },
        { "Delete": {
            "TableName": "table", "Key": build_wire_key("b"),
            "ConditionExpression": "rev = :rev", "ExpressionAttributeValues": { ":rev": { "N": "6" } },
        } },
    ]);
    assert_eq!(first["TransactItems"], expected);
}

#[tokio::test]
async fn classifies_cancelled_transaction_by_reason() {
    for (reason, expected) in [
        ("ConditionalCheckFailed", Ok(false)),
        ("TransactionConflict", Ok(false)),
        ("ThrottlingError", Err(true)),
        ("ValidationError", Err(false)),
    ] {
        let reasons = json!([{ "Code": "None" }, { "Code": reason }]);
        let body = json!({ "__type": "TransactionCanceledException", "CancellationReasons": reasons });
        let fake = FakeAws::with_replies([Reply::http(400, &[], body.to_string())]).await;
        let result =
            fake.aws.build_ports().table.transact_writes(vec![Write::Put(build_item("a"), Expect::Absent)]).await;
        assert_eq!(result.map_err(|failure| failure.is_throttled), expected, "{reason}");
    }
}

#[tokio::test]
async fn retries_call_after_timeout_or_connection_reset() {
    let fake = FakeAws::with_replies([Reply::Hang, Reply::Reset, build_ok_reply(json!({}))]).await;
    assert_eq!(fake.aws.build_ports().table.put_item(build_item("a"), Expect::Absent).await.unwrap(), Put::Done);
    assert_eq!(fake.list_requests().len(), 3);
}

#[tokio::test]
async fn hanging_call_times_out_before_function_deadline() {
    let fake = FakeAws::with_replies([Reply::Hang]).await;
    let table = fake.aws.build_ports().table;
    let result = tokio::time::timeout(Duration::from_secs(9), table.get_items(vec![build_key("a")])).await;
    assert_eq!(result.expect("the operation should time out within 9 s").unwrap_err().operation, "BatchGetItem");
}

#[tokio::test]
async fn preserves_sdk_error_as_source() {
    let fake = FakeAws::with_replies([build_error_reply(400, "ResourceNotFoundException")]).await;
    let failure = fake.aws.build_ports().table.put_item(build_item("a"), Expect::Absent).await.unwrap_err();
    let source = failure.source().unwrap().downcast_ref::<SdkError<PutItemError>>().unwrap();
    assert!(source.as_service_error().unwrap().is_resource_not_found_exception());
}

#[tokio::test]
async fn reads_are_consistent_deduplicated_and_batched_by_100() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({}))]).await;
    fake.aws.build_ports().table.get_items((0..130).chain(0..130).map(build_key).collect()).await.unwrap();
    let bodies = fake.list_request_bodies();
    let batches = bodies.iter().map(|body| &body["RequestItems"]["table"]);
    let batch_summaries =
        batches.map(|batch| (batch["Keys"].as_array().unwrap().len(), batch["ConsistentRead"] == true));
    assert_eq!(Vec::from_iter(batch_summaries), [(100, true), (30, true)]);
}

#[tokio::test]
async fn retries_unprocessed_keys() {
    let unprocessed = json!({ "table": { "Keys": [build_wire_key("b")], "ConsistentRead": true } });
    let fake = FakeAws::with_replies([
        build_ok_reply(json!({ "Responses": { "table": [build_wire_item("a")] }, "UnprocessedKeys": unprocessed })),
        build_ok_reply(json!({ "Responses": { "table": [build_wire_item("b")] }, "UnprocessedKeys": {} })),
    ])
    .await;
    assert_eq!(
        fake.aws.build_ports().table.get_items(vec![build_key("a"), build_key("b")]).await.unwrap(),
        [build_item("a"), build_item("b")]
    );
    assert_eq!(fake.list_request_bodies()[1]["RequestItems"], unprocessed);
}

#[tokio::test]
async fn get_fails_when_keys_remain_unprocessed() {
    let fake = FakeAws::with_replies([build_ok_reply(
        json!({ "UnprocessedKeys": { "table": { "Keys": [build_wire_key("a")] } } }),
    )])
    .await;
    assert!(fake.aws.build_ports().table.get_items(vec![build_key("a")]).await.is_err());
    let requests = fake.list_requests();
    assert_eq!(requests.len(), 7);
    assert!(requests[6].arrived_at - requests[5].arrived_at >= Duration::from_millis(800));
}

#[tokio::test]
async fn purge_batches_by_25_and_retries_unprocessed_items() {
    let unprocessed = json!({ "table": [{ "DeleteRequest": { "Key": build_wire_key("3") } }] });
    let fake =
        FakeAws::with_replies([build_ok_reply(json!({ "UnprocessedItems": unprocessed })), build_ok_reply(json!({}))])
            .await;
    fake.aws.build_ports().table.delete_items((0..30).map(build_key).collect()).await.unwrap();
    let bodies = fake.list_request_bodies();
    let sizes = bodies.iter().map(|body| body["RequestItems"]["table"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [25, 1, 5]);
    assert_eq!(bodies[1]["RequestItems"], unprocessed);
}

#[tokio::test]
async fn all_reads_except_index_are_strongly_consistent() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({}))]).await;
    let table = fake.aws.build_ports().table;
    table.query_items(build_partition_query()).await.unwrap();
    table.query_keys(build_partition_query()).await.unwrap();
    table.query_index(build_partition_query()).await.unwrap();
    let bodies = fake.list_request_bodies();
    let reads = bodies.iter().map(|body| (body["IndexName"].as_str(), body["ConsistentRead"].as_bool()));
    assert_eq!(Vec::from_iter(reads), [(None, Some(true)), (None, Some(true)), (Some("unfinished"), None)]);
}

#[tokio::test]
async fn query_skips_empty_page_with_continuation_key() {
    let empty = build_ok_reply(json!({ "Items": [], "LastEvaluatedKey": build_wire_key("a") }));
    let fake = FakeAws::with_replies([empty, build_ok_reply(json!({ "Items": [build_wire_item("b")] }))]).await;
    let page = fake.aws.build_ports().table.query_items(build_partition_query()).await.unwrap();
    assert_eq!((page.items, page.has_more), (vec![build_item("b")], false));
    assert_eq!(fake.list_request_bodies()[1]["ExclusiveStartKey"], build_wire_key("a"));
}

#[tokio::test]
async fn returns_malformed_item_as_empty_without_failing_batch() {
    let fake = FakeAws::with_replies([build_ok_reply(
        json!({ "Responses": { "table": [build_wire_key("a"), build_wire_item("b")] } }),
    )])
    .await;
    let empty = Item { version: 0, revision: 0, doc: String::new(), ..build_item("a") };
    assert_eq!(
        fake.aws.build_ports().table.get_items(vec![build_key("a"), build_key("b")]).await.unwrap(),
        [empty, build_item("b")]
    );
}

#[tokio::test]
async fn distinguishes_throttling_from_other_errors() {
    for (kind, is_throttled) in [
        ("ProvisionedThroughputExceededException", true),
        ("ThrottlingException", true),
        ("RequestLimitExceeded", true),
        ("AccessDeniedException", false),
    ] {
        let fake = FakeAws::with_replies([build_error_reply(400, kind)]).await;
        let failure = fake.aws.build_ports().table.put_item(build_item("a"), Expect::Absent).await.unwrap_err();
        assert_eq!(failure.is_throttled, is_throttled, "{kind}");
    }
}

#[tokio::test]
async fn insert_uses_parameterized_statement() {
    let fake = FakeAws::with_replies([build_ok_reply(json!({ "Responses": [{}] }))]).await;
    let packed = Item { doc: String::new(), packed: Some(vec![1, 2, 3]), expires: Some(9), ..build_item("a'") };
    assert_eq!(fake.aws.build_ports().table.insert_items(vec![packed]).await.written, [true]);
    let expected = json!({
        "Statement": "INSERT INTO \"table\" VALUE {'pk':?,'sk':?,'v':?,'rev':?,'z':?,'ttl':?}",
        "Parameters": [{ "S": "p" }, { "S": "a'" }, { "N": "1" }, { "N": "7" }, { "B": "AQID" }, { "N": "9" }],
    });
    assert_eq!(fake.list_request_bodies(), [json!({ "Statements": [expected] })]);
}

#[tokio::test]
async fn insert_batches_by_25_and_reports_written_items() {
    let mut responses = vec![json!({}); 25];
    responses[1] = json!({ "Error": { "Code": "DuplicateItem" } });
    responses[2] = json!({ "Error": { "Code": "ThrottlingError" } });
    let fake = FakeAws::with_replies([
        build_ok_reply(json!({ "Responses": responses })),
        build_error_reply(400, "AccessDeniedException"),
    ])
    .await;
    let written =
        fake.aws.build_ports().table.insert_items((0..27).map(|n| build_item(&n.to_string())).collect()).await.written;
    assert_eq!(Vec::from_iter((0..27).filter(|n| !written[*n])), [1, 2, 25, 26]);
    assert_eq!(
        Vec::from_iter(fake.list_request_bodies().iter().map(|body| body["Statements"].as_array().unwrap().len())),
        [25, 2]
    );
}

#[tokio::test]
async fn insert_reports_access_denied_but_not_duplicates_or_throttling() {
    let build_statement_error = |code: &str| build_ok_reply(json!({ "Responses": [{ "Error": { "Code": code } }] }));
    for (response, expects_error) in [
        (build_statement_error("AccessDenied"), true),
        (build_error_reply(400, "AccessDeniedException"), true),
        (build_statement_error("DuplicateItem"), false),
        (build_statement_error("ThrottlingError"), false),
    ] {
        let fake = FakeAws::with_replies([response]).await;
        let insertion = fake.aws.build_ports().table.insert_items(vec![build_item("a")]).await;
        assert_eq!((insertion.written, insertion.error.is_some()), (vec![false], expects_error));
    }
}
