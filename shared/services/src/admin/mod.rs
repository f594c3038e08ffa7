//! Operator commands that span scopes. Each can be interrupted and rerun, and keeps in memory only the scope ids and
//! the webhooks of a few scopes.

mod cancel;
mod import;
mod key_check;
mod redact;
mod rekey;
mod selection;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{Stream, TryStreamExt, stream};
use taskhook_rules::ids::WebhookKey;
use taskhook_rules::webhook::Webhook;
use tokio::time::{Instant, sleep_until};

pub use self::cancel::{Cancellation, CancellationFilter};
pub use self::import::{Effect, Import, ImportedLine, InvalidLine};
pub use self::key_check::{Discarded, MissingKey};
pub use self::redact::Redaction;
pub use self::rekey::{RekeyError, RekeyReport};
pub use self::selection::{Selection, Selector};
use crate::ports::{Directory, Progress};
use crate::{Result, Services};

/// Number of scopes or webhooks that are processed concurrently.
pub const OPERATOR_CONCURRENCY: usize = 8;
/// 100 changes per second use a fraction of a new table's write capacity, and leave the rest for deliveries.
const CHANGE_INTERVAL: Duration = Duration::from_millis(10);
/// A page is also bounded in bytes, so memory does not grow with the history.
const PAGE_SIZE: usize = 100;

pub struct Operator {
    pub services: Services,
    directory: Arc<dyn Directory>,
    progress: Arc<dyn Progress>,
    next_permit_at: Mutex<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Report what would change, without writing.
    DryRun,
    Commit,
}

impl Operator {
    pub fn new(services: Services, directory: Arc<dyn Directory>, progress: Arc<dyn Progress>) -> Self {
        Self { services, directory, progress, next_permit_at: Mutex::new(Instant::now()) }
    }

    /// Applies `change` to each webhook that `selector` matches, and yields each result. A failure for one webhook does
    /// not stop the others.
    pub async fn change_webhooks<T>(
        &self,
        stage: &str,
        selector: Selector,
        change: &impl AsyncFn(&Webhook) -> Result<T>,
    ) -> Result<impl Stream<Item = Result<(WebhookKey, Result<T>)>>> {
        let selections = self.stream_selections(stage, selector).await?;
        let webhooks = selections.map_ok(|selection| stream::iter(selection.webhooks.into_iter().map(Ok)));
        let changes = webhooks.try_flatten().map_ok(move |webhook: Webhook| async move {
            self.acquire_permit().await;
            Ok((webhook.key, change(&webhook).await))
        });
        Ok(changes.try_buffered(OPERATOR_CONCURRENCY))
    }

    /// Waits until `CHANGE_INTERVAL` after the previous permit. Idle time does not accumulate permits.
    async fn acquire_permit(&self) {
        let permit_at = {
            let mut next_permit_at = self.next_permit_at.lock().expect("the mutex is not poisoned");
            let permit_at = Instant::now().max(*next_permit_at);
            *next_permit_at = permit_at + CHANGE_INTERVAL;
            permit_at
        };
        sleep_until(permit_at).await;
    }
}
