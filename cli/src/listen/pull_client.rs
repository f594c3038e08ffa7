//! The HTTP client for a pull webhook's URL.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::{Client, Response, StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::delivery::Delivery;

/// A response can be several megabytes on a slow connection, so this limits each read and not the whole request.
const READ_TIMEOUT: Duration = Duration::from_secs(35);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct PullClient<'a> {
    client: Client,
    url: &'a Url,
    secrets: &'a [String],
}

pub struct PulledBatch {
    pub deliveries: Vec<PulledDelivery>,
    /// Whether the deliveries must be handled strictly in order.
    pub is_ordered: bool,
}

pub struct PulledDelivery {
    pub id: Uuid,
    pub delivery: Delivery,
}

pub enum PullError {
    /// A retry may succeed.
    Temporary(anyhow::Error),
    /// The command was given a wrong URL or secret.
    Permanent(anyhow::Error),
}

#[derive(Deserialize)]
struct PullResponse {
    items: Vec<PullResponseItem>,
    /// The API omits it if it is false.
    #[serde(default)]
    ordered: bool,
}

#[derive(Deserialize)]
struct PullResponseItem {
    id: Uuid,
    headers: HashMap<String, String>,
    body: String,
}

impl<'a> PullClient<'a> {
    pub fn new(url: &'a Url, secrets: &'a [String]) -> Result<Self> {
        let mut builder = Client::builder()
            .user_agent(concat!("taskhook/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT);
        // A configured proxy is needed to reach a deployed stack, but cannot reach a loopback address.
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(Self { client: builder.build()?, url, secrets })
    }

    /// Acknowledges `ack`, and returns up to `limit` of the oldest pending deliveries.
    pub async fn pull_deliveries(&self, ack: &[Uuid], limit: usize) -> Result<PulledBatch, PullError> {
        for secret in self.secrets {
            let request = self.client.post(self.url.clone()).bearer_auth(secret);
            let response = match request.json(&json!({"ack": ack, "limit": limit})).send().await {
                Ok(response) => response,
                // The secret is not a valid header value, so it cannot be the webhook's.
                Err(error) if error.is_builder() => continue,
                Err(error) => return Err(PullError::Temporary(error.without_url().into())),
            };
            return match response.status() {
                StatusCode::OK => parse_response(response).await.map_err(PullError::Temporary),
                StatusCode::UNAUTHORIZED => continue,
                status @ (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) => {
                    Err(PullError::Permanent(anyhow!("this is not a pull webhook's URL: it responded with {status}")))
                }
                StatusCode::CONFLICT => Err(PullError::Temporary(anyhow!("the webhook is switched off"))),
                status => Err(PullError::Temporary(anyhow!("the URL responded with {status}"))),
            };
        }
        Err(PullError::Permanent(anyhow!("the secret is wrong, or there is no pull webhook at this URL")))
    }
}

async fn parse_response(response: Response) -> Result<PulledBatch> {
    let body = response.json::<PullResponse>().await.map_err(reqwest::Error::without_url);
    let PullResponse { items, ordered } = body.context("the response is not a list of deliveries")?;
    let to_delivery = |item: PullResponseItem| {
        let delivery = Delivery { headers: (&item.headers).try_into()?, body: item.body.into() };
        Ok(PulledDelivery { id: item.id, delivery })
    };
    Ok(PulledBatch { deliveries: items.into_iter().map(to_delivery).collect::<Result<_>>()?, is_ordered: ordered })
}
