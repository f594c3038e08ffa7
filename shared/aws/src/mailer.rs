//! Mail through SES.

use async_trait::async_trait;
use aws_sdk_ses::types::{Body, Content, Destination, Message};
use aws_sdk_ses::{Client, Config};
use aws_smithy_types::retry::RetryConfig;
use taskhook_services::ports::{Mailer, Unavailable};

use crate::Lazy;

pub struct SesMailer {
    client: Lazy<Client>,
    from: String,
}

impl SesMailer {
    pub fn new(client: impl Into<Lazy<Client>>, from: impl Into<String>) -> Self {
        Self { client: client.into(), from: from.into() }
    }
}

#[async_trait]
impl Mailer for SesMailer {
    async fn send_mail(&self, to: &str, subject: &str, text: &str) -> Result<(), Unavailable> {
        let message = Message::builder()
            .subject(build_utf8_content(subject))
            .body(Body::builder().text(build_utf8_content(text)).build());
        self.client
            .send_email()
            .source(&self.from)
            .destination(Destination::builder().to_addresses(to).build())
            .message(message.build())
            .customize()
            .config_override(Config::builder().retry_config(RetryConfig::disabled()))
            .send()
            .await
            .map(drop)
            .map_err(|error| Unavailable::new("SendEmail", error))
    }
}

fn build_utf8_content(text: &str) -> Content {
    Content::builder().data(text).charset("UTF-8").build().expect("the data is set")
}
