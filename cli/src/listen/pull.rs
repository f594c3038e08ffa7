//! Pulls deliveries in rounds. Each pull acknowledges the deliveries handled in the previous round.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use reqwest::Url;
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::delivery::Printer;
use super::forward::{ForwardResult, LocalReceiver};
use super::pull_client::{PullClient, PullError, PulledBatch, PulledDelivery};
use super::{Options, interrupt};
use crate::terminal;

/// The delay after a round with no progress, and the minimum delay before a rejected delivery is forwarded again.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Rejected deliveries stay at the head of every response. Requesting the maximum leaves the most capacity for later
/// ones.
const MAX_PULL_SIZE: usize = 100;
/// A longer round would delay its acknowledgements, and let the remaining deliveries' signatures expire.
const MAX_ROUND_TIME: Duration = Duration::from_secs(30);
const FINAL_ACK_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn run_puller(url: &Url, options: &Options, out: &mut dyn Write) -> Result<()> {
    // A pull webhook's secret is always generated, so surrounding whitespace can only be a copy-and-paste error.
    let secrets: Vec<_> = options.secrets.iter().map(|secret| secret.trim().to_owned()).collect();
    let mut puller = Puller {
        client: PullClient::new(url, &secrets)?,
        receiver: options.forward.clone().map(|url| LocalReceiver::new(url, options.skip_verify)).transpose()?,
        printer: Printer::for_pull(&secrets),
        out,
        remaining_count: options.get_delivery_limit(),
        to_acknowledge: Vec::new(),
        printed: HashSet::new(),
        rejected_at: HashMap::new(),
        last_error: None,
    };
    let interrupted = interrupt::register_shutdown_signal()?;
    writeln!(puller.out, "Pulling from {url}")?;
    let result = tokio::select! {
        result = puller.pull_until_done() => result,
        () = interrupted => Ok(()),
    };
    puller.flush_acknowledgements().await?;
    result
}

struct Puller<'a> {
    client: PullClient<'a>,
    receiver: Option<LocalReceiver>,
    printer: Printer<'a>,
    out: &'a mut dyn Write,
    remaining_count: usize,
    /// An id stays here until a pull that acknowledges it succeeds.
    to_acknowledge: Vec<Uuid>,
    /// A delivery is in every response until it is acknowledged, but is printed only once.
    printed: HashSet<Uuid>,
    rejected_at: HashMap<Uuid, Instant>,
    /// The last reported error, so that a persistent error is not printed every round.
    last_error: Option<String>,
}

impl Puller<'_> {
    async fn pull_until_done(&mut self) -> Result<()> {
        while self.remaining_count > 0 {
            let failure = match self.client.pull_deliveries(&self.to_acknowledge, MAX_PULL_SIZE).await {
                Ok(pulled) => self.handle_round(pulled).await?,
                Err(PullError::Temporary(error)) => Some(format!("Cannot pull: {error:#}")),
                Err(PullError::Permanent(error)) => return Err(error),
            };
            let should_pause = failure.is_some() || self.to_acknowledge.is_empty();
            self.report_status_change(failure)?;
            if should_pause {
                sleep(RETRY_DELAY).await;
            }
        }
        self.printer.ensure_signatures_valid()
    }

    /// Returns the error message if an unreachable receiver ended the round early.
    async fn handle_round(
        &mut self,
        PulledBatch { deliveries: mut waiting, is_ordered }: PulledBatch,
    ) -> Result<Option<String>> {
        let acknowledged = std::mem::take(&mut self.to_acknowledge);
        waiting.retain(|item| !acknowledged.contains(&item.id));
        let ids: HashSet<_> = waiting.iter().map(|item| item.id).collect();
        self.printed.retain(|id| ids.contains(id));
        self.rejected_at.retain(|id, _| ids.contains(id));

        if !is_ordered {
            // Rejected deliveries go last, so that they cannot use up `MAX_ROUND_TIME`.
            waiting.sort_by_key(|item| self.rejected_at.get(&item.id).copied());
        }
        let started_at = Instant::now();
        for item in waiting {
            if self.remaining_count == 0 || started_at.elapsed() > MAX_ROUND_TIME {
                break;
            }
            let id = item.id;
            let is_due = self.rejected_at.get(&id).is_none_or(|time| time.elapsed() >= RETRY_DELAY);
            if is_due && let Some(failure) = self.handle_delivery(item).await? {
                return Ok(Some(failure));
            }
            if is_ordered && self.to_acknowledge.last() != Some(&id) {
                break;
            }
        }
        Ok(None)
    }

    /// Prints and forwards one delivery. Returns an error message if the local receiver is unreachable.
    async fn handle_delivery(&mut self, PulledDelivery { id, delivery }: PulledDelivery) -> Result<Option<String>> {
        if self.printed.insert(id) {
            self.printer.print_delivery(&delivery, self.out)?;
        }
        let Some(receiver) = &self.receiver else {
            self.mark_accepted(id);
            return Ok(None);
        };
        match receiver.forward_delivery(delivery).await {
            ForwardResult::Accepted(status) => {
                self.mark_accepted(id);
                writeln!(self.out, "  The receiver took {id}: it answered {status}.")?;
            }
            ForwardResult::Rejected(reason) => {
                self.rejected_at.insert(id, Instant::now());
                writeln!(self.out, "  The receiver did not take {id}: {reason}. It will be retried.")?;
            }
            ForwardResult::Unreachable(error) => return Ok(Some(format!("Cannot forward: {error:#}"))),
        }
        Ok(None)
    }

    fn mark_accepted(&mut self, id: Uuid) {
        self.to_acknowledge.push(id);
        self.remaining_count -= 1;
    }

    fn report_status_change(&mut self, failure: Option<String>) -> Result<()> {
        if failure == self.last_error {
            return Ok(());
        }
        match &failure {
            Some(failure) => writeln!(self.out, "{}. Retrying every {RETRY_DELAY:?}.", terminal::escape_line(failure))?,
            None => writeln!(self.out, "Working again.")?,
        }
        self.last_error = failure;
        Ok(())
    }

    async fn flush_acknowledgements(&mut self) -> Result<()> {
        if self.to_acknowledge.is_empty() {
            return Ok(());
        }
        let final_pull = timeout(FINAL_ACK_TIMEOUT, self.client.pull_deliveries(&self.to_acknowledge, 1)).await;
        if !matches!(final_pull, Ok(Ok(_))) {
            writeln!(
                self.out,
                "Could not acknowledge the last {}, which will be redelivered.",
                self.to_acknowledge.len()
            )?;
        }
        Ok(())
    }
}
