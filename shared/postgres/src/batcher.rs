//! Combines concurrent calls into one statement, so that they share a round trip and a commit.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::database::POOL_TIMEOUT;
use crate::transaction::RESPONSE_TIMEOUT;
use crate::{Database, Error};

const MAX_BATCH_SIZE: usize = 200;
/// After a batch of several calls, the delay that lets the next batch fill. There is no delay after a single call.
const LINGER: Duration = Duration::from_millis(3);
/// It includes the wait behind earlier statements.
const CALL_TIMEOUT: Duration = POOL_TIMEOUT.saturating_add(RESPONSE_TIMEOUT);

type Call<Request, Response> = (Request, oneshot::Sender<Result<Response, Error>>);

pub(crate) struct Batcher<Request, Response> {
    sender: mpsc::Sender<Call<Request, Response>>,
    database: Database,
}

impl<Request: Send + 'static, Response: Send + 'static> Batcher<Request, Response> {
    /// Spawns the batching task. `run` returns one response per request, in order. An error fails the whole batch, so
    /// no single request may be able to cause one.
    pub fn spawn<F>(database: &Database, run: impl Fn(Database, Vec<Request>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Response>, Error>> + Send + 'static,
    {
        let (sender, mut receiver) = mpsc::channel::<Call<Request, Response>>(MAX_BATCH_SIZE);
        let batcher = Self { sender, database: database.clone() };
        let database = database.clone();
        tokio::spawn(async move {
            let mut calls = Vec::new();
            while receiver.recv_many(&mut calls, MAX_BATCH_SIZE).await > 0 {
                let is_shared = (2..MAX_BATCH_SIZE).contains(&calls.len());
                // Drops the requests of callers that have timed out, since a late write could follow a purge.
                let (requests, callers): (Vec<_>, Vec<_>) =
                    calls.drain(..).filter(|(_, caller)| !caller.is_closed()).unzip();
                if requests.is_empty() {
                    continue;
                }
                // In a task of its own, a panic fails these calls and not all later ones.
                let result = tokio::spawn(run(database.clone(), requests)).await;
                // Send errors are ignored: they mean that the caller no longer waits for the response.
                match result.unwrap_or_else(|_| Err(Error::Rejected("the task of a shared statement panicked".into())))
                {
                    Ok(responses) => {
                        callers.into_iter().zip(responses).for_each(|(to, response)| drop(to.send(Ok(response))))
                    }
                    Err(error) => callers.into_iter().for_each(|to| drop(to.send(Err(error.clone())))),
                }
                if is_shared {
                    tokio::time::sleep(LINGER).await;
                }
            }
        });
        batcher
    }

    pub async fn submit_request(&self, request: Request) -> Result<Response, Error> {
        let (caller, response) = oneshot::channel();
        let stopped = || Error::Away("the program is stopping".into());
        let call = async {
            self.sender.send((request, caller)).await.map_err(|_| stopped())?;
            response.await.map_err(|_| stopped())?
        };
        let result = timeout(CALL_TIMEOUT, call).await;
        result.unwrap_or_else(|_| Err(self.database.record_timeout("a shared statement", CALL_TIMEOUT)))
    }
}
