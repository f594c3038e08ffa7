//! Runs the suite on the real adapters, and tests `Backlog`, which the fakes do not implement.

mod on_aws;
mod on_postgres;

use taskhook_rules::time::HOUR;
use taskhook_services::ports::{Attribute, Backlog, HiddenMessage, Message, Queue};

use super::messaging::build_message;
use super::wait_until;

async fn assert_backlog_hides_received_messages_until_released(queue: &(impl Queue + Backlog)) {
    let letter = |number| Message {
        attributes: [("reason".into(), Attribute::from_text("理由"))].into(),
        ..build_message(&format!("{number:02}"))
    };
    let receive_all = async || {
        let mut received = Vec::<HiddenMessage>::new();
        while let batch @ [_, ..] = &queue.receive_messages(HOUR).await.unwrap()[..] {
            received.extend_from_slice(batch);
        }
        received.sort_by(|a, b| a.message.body.cmp(&b.message.body));
        received
    };
    let get_contents = |message: &Message| (message.body.clone(), message.attributes.clone());
    let messages = Vec::from_iter((0..13).map(letter));
    for batch in messages.chunks(10) {
        assert!(queue.send_batch(batch.into()).await.unwrap().is_empty());
    }

    let received = receive_all().await;
    assert!(
        received.iter().map(|hidden| get_contents(&hidden.message)).eq(messages.iter().map(get_contents)),
        "{received:?}"
    );
    queue.delete_message(&received[0].receipt).await.unwrap();
    wait_until("the count", async || (queue.count_messages().await.unwrap() == 12).then_some(())).await;
    queue.release_messages(&Vec::from_iter(received[2..].iter().map(|hidden| hidden.receipt.as_str()))).await.unwrap();
    assert!(receive_all().await.iter().map(|hidden| &hidden.id).eq(received[2..].iter().map(|hidden| &hidden.id)));
}
