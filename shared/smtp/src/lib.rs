//! Mail by SMTP.

mod relay_url;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use lettre::message::header::ContentType;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use taskhook_services::ports::{Mailer, Unavailable};
use tokio::time::timeout;
use uuid::Uuid;

const TIMEOUT: Duration = Duration::from_secs(20);

pub struct SmtpMailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Address,
}

impl SmtpMailer {
    pub fn new(url: &str, from: &str) -> Result<Self> {
        let from: Address = from.parse()?;
        let url = relay_url::apply_defaults(url, from.domain())?;
        Ok(Self { transport: AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str())?.build(), from })
    }

    /// Connects and authenticates as sending does, and sends no mail.
    pub async fn check_connection(&self) -> Result<()> {
        let is_connected =
            timeout(TIMEOUT, self.transport.test_connection()).await.context("the relay timed out")??;
        ensure!(is_connected, "the relay closed the connection");
        Ok(())
    }

    async fn send_message(&self, to: &str, subject: &str, text: &str) -> Result<()> {
        let message = Message::builder()
            .from(self.from.clone().into())
            .to(to.parse::<Address>()?.into())
            .subject(subject)
            .message_id(Some(format!("<{}@{}>", Uuid::new_v4(), self.from.domain())))
            .header(ContentType::TEXT_PLAIN)
            .body(text.to_owned())?;
        timeout(TIMEOUT, self.transport.send(message)).await??;
        Ok(())
    }
}

#[async_trait]
impl Mailer for SmtpMailer {
    async fn send_mail(&self, to: &str, subject: &str, text: &str) -> Result<(), Unavailable> {
        self.send_message(to, subject, text).await.map_err(|error| Unavailable::new("sending mail", error))
    }
}
