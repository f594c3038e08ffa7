//! An API client for one saved webhook.

use http::Method;
use serde_json::{Value, json};

use super::{Api, ApiResponse, expect_array, expect_str};

pub const SECRET: &str = "correct horse battery staple";

pub struct Webhook {
    pub id: String,
    pub path: String,
    api: Api,
}

impl Webhook {
    pub fn new(api: &Api, created: &Value) -> Self {
        let id = expect_str(&created["id"]);
        Self { id: id.into(), path: format!("/webhooks/{id}"), api: api.clone() }
    }

    pub async fn get_settings(&self) -> Value {
        self.api.get(&self.path).await.expect_status(200).parse_json()
    }

    pub async fn update_settings(&self, fields: Value) -> Value {
        self.api.put(&self.path, fields).await.expect_status(200).parse_json()
    }

    pub async fn set_active(&self, is_active: bool) -> Value {
        self.post("toggle", json!({"is_active": is_active})).await.expect_status(200).parse_json()
    }

    pub async fn post(&self, action: &str, body: Value) -> ApiResponse {
        self.api.post(&format!("{}/{action}", self.path), body).await
    }

    pub async fn post_empty(&self, action: &str) -> ApiResponse {
        self.api.post_empty(&format!("{}/{action}", self.path)).await
    }

    pub async fn get(&self, part: &str) -> ApiResponse {
        self.api.get(&format!("{}/{part}", self.path)).await
    }

    pub async fn get_delivery(&self, id: &Value) -> Value {
        self.get(&format!("deliveries/{}", expect_str(id))).await.expect_status(200).parse_json()
    }

    pub async fn redeliver(&self, delivery: &Value) -> ApiResponse {
        self.post_empty(&format!("deliveries/{}/redeliver", expect_str(&delivery["id"]))).await
    }

    pub async fn list_deliveries(&self) -> Vec<Value> {
        self.query_deliveries("limit=100").await
    }

    /// Returns all deliveries that match `query`, following `next_cursor` through every page.
    pub async fn query_deliveries(&self, query: &str) -> Vec<Value> {
        let path = format!("{}/deliveries?{query}", self.path);
        let mut page = self.api.get(&path).await.expect_status(200).parse_json();
        let mut deliveries = expect_array(&page["items"]).to_vec();
        while let Some(cursor) = page["next_cursor"].as_str() {
            let next = self.api.send_request(Method::GET, &path, |request| request.query(&[("cursor", cursor)])).await;
            page = next.expect_status(200).parse_json();
            deliveries.extend_from_slice(expect_array(&page["items"]));
        }
        deliveries
    }
}
