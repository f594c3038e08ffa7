//! An in-memory fake of SES.

use std::sync::Mutex;

use async_trait::async_trait;
use taskhook_services::ports::{Mailer, Unavailable};

use super::require_valid_request;

#[derive(Default)]
pub struct MemoryMailer(Mutex<Vec<Mail>>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mail {
    pub to: String,
    pub subject: String,
    pub text: String,
}

impl MemoryMailer {
    pub fn list_sent_mails(&self) -> Vec<Mail> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl Mailer for MemoryMailer {
    async fn send_mail(&self, to: &str, subject: &str, text: &str) -> Result<(), Unavailable> {
        require_valid_request(to.is_ascii() && to.contains('@'), "SendEmail", "an address is ASCII and has a domain")?;
        require_valid_request(!subject.contains(['\r', '\n']), "SendEmail", "a subject is one line")?;
        self.0.lock().unwrap().push(Mail { to: to.into(), subject: subject.into(), text: text.into() });
        Ok(())
    }
}
