//! The table `taskhook.notices`, which the publisher consumes.

use async_trait::async_trait;
use taskhook_services::ports::{Message, Queue, Unavailable};

use crate::Database;

pub struct Notices(pub Database);

#[async_trait]
impl Queue for Notices {
    async fn send_batch(&self, batch: Vec<Message>) -> Result<Vec<usize>, Unavailable> {
        let bodies: Vec<_> = batch.into_iter().map(|message| message.body).collect();
        self.0.query("INSERT INTO taskhook.notices (body) SELECT unnest($1::text[]::json[])", &[&bodies]).await?;
        Ok(Vec::new())
    }
}
