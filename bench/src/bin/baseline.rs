//! The baseline, a minimal conventional sender: one POST and one `PutItem` for each record.

use std::env;

use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use futures_util::future::try_join_all;
use lambda_runtime::{Error, LambdaEvent, service_fn};

struct Sender {
    http: reqwest::Client,
    dynamodb: aws_sdk_dynamodb::Client,
    url: String,
    table: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let sender = &Sender {
        http: reqwest::Client::new(),
        dynamodb: aws_sdk_dynamodb::Client::new(&aws_config::load_from_env().await),
        url: env::var("RECEIVER_URL")?,
        table: env::var("TABLE_NAME")?,
    };
    lambda_runtime::run(service_fn(|event: LambdaEvent<SqsEvent>| async move {
        try_join_all(event.payload.records.into_iter().map(|record| sender.deliver_message(record))).await.map(drop)
    }))
    .await
}

impl Sender {
    async fn deliver_message(&self, record: SqsMessage) -> Result<(), Error> {
        let body = record.body.unwrap_or_default();
        let request = self.http.post(&self.url).header("Content-Type", "application/json").body(body.clone());
        let status = request.send().await?.status();
        self.dynamodb
            .put_item()
            .table_name(&self.table)
            .item("pk", S("deliveries".into()))
            .item("sk", S(record.message_id.unwrap_or_default()))
            .item("status", N(status.as_u16().to_string()))
            .item("payload", S(body))
            .send()
            .await?;
        Ok(())
    }
}
