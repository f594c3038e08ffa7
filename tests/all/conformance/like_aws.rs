//! Behaviour required of DynamoDB, SQS and their fakes, but not of PostgreSQL.

use taskhook_services::ports::{Attribute, AttributeValue, Expect, Item, Message};

use super::messaging::{build_message, wait_for_messages};
use super::table::build_item;
use super::{Backend, generate_unique_name};

pub async fn rejects_oversized_item_or_invalid_key(backend: &impl Backend) {
    let (table, partition) = (backend.table(), generate_unique_name());
    let oversized = Item { doc: "x".repeat(400 * 1024), ..build_item(&partition, "a", 1) };
    for invalid_item in [oversized, build_item(&partition, "", 1), build_item(&partition, "x".repeat(1025), 1)] {
        assert!(table.put_item(invalid_item, Expect::Absent).await.is_err());
    }
}

pub async fn rejects_entire_batch_outside_limits(backend: &impl Backend) {
    for batch in [vec![], vec![build_message("a"); 11], vec![build_message(&"x".repeat(600_000)); 2]] {
        let entry_count = batch.len();
        assert!(backend.queue().send_batch(batch).await.is_err(), "{entry_count} entries");
    }
    assert_eq!(backend.receive_messages().await, []);
}

pub async fn rejects_only_messages_with_forbidden_characters(backend: &impl Backend) {
    let batch = ["a", "\u{ffff}", "\u{1}", "b", "\u{fffe}"].map(build_message);
    assert_eq!(backend.queue().send_batch(batch.into()).await.unwrap(), [1, 2, 4]);
    assert_eq!(wait_for_messages(backend, 2).await, [build_message("a"), build_message("b")]);
}

pub async fn binary_attribute_arrives_unchanged(backend: &impl Backend) {
    let binary = Attribute { data_type: "Binary".into(), value: AttributeValue::Binary(vec![0, 255]) };
    let batch = vec![Message { attributes: [("trace".into(), binary)].into(), ..build_message("a") }];
    assert!(backend.queue().send_batch(batch.clone()).await.unwrap().is_empty());
    assert_eq!(wait_for_messages(backend, 1).await, batch);
}
