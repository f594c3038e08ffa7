//! A newtype for each kind of id, and the derivation of the ids that Taskhook generates.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;
use uuid::{Builder, Uuid};

use crate::time::Time;

macro_rules! id_types {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl From<$name> for Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )*};
}

id_types!(TenantId, ProjectId, UserId, WebhookId, EventId, DeliveryId, AuditId, LogId);

/// The owner of webhooks, an event log and an audit trail, and what a token grants access to. A tenant's id may equal a
/// project's, so an id alone does not identify a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Project(ProjectId),
    Tenant(TenantId),
}

/// The ids needed to address one webhook and its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WebhookKey {
    pub tenant: TenantId,
    /// `None` for a tenant-level webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<ProjectId>,
    pub id: WebhookId,
}

impl Scope {
    pub fn project(self) -> Option<ProjectId> {
        match self {
            Self::Project(project) => Some(project),
            Self::Tenant(_) => None,
        }
    }
}

impl From<ProjectId> for Scope {
    fn from(project: ProjectId) -> Self {
        Self::Project(project)
    }
}

impl From<Scope> for Uuid {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::Project(project) => project.0,
            Scope::Tenant(tenant) => tenant.0,
        }
    }
}

/// This format is used in table keys, so it must not change.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(project) => project.fmt(f),
            Self::Tenant(tenant) => write!(f, "tenant:{tenant}"),
        }
    }
}

impl WebhookKey {
    pub fn scope(self) -> Scope {
        self.project.map_or(Scope::Tenant(self.tenant), Scope::Project)
    }
}

/// A random id, generated for each new job. It distinguishes a redelivered message from a second message for the same
/// work, and unlike a message id it survives a redrive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub u32);

impl JobId {
    /// Shared by all leases of a queue worker, so that any lease can finish what another began.
    pub const WORKER: Self = Self(0);
    /// The `previous_lease_id` of a watchdog job, which no real lease has.
    pub const WATCHDOG: Self = Self(u32::MAX);

    pub fn from_random(random: [u8; 4]) -> Self {
        Self(u32::from_le_bytes(random).clamp(Self::WORKER.0 + 1, Self::WATCHDOG.0 - 1))
    }
}

impl WebhookId {
    /// A webhook is stored in one of its project's numbered slots, so that concurrent creations cannot exceed the
    /// limit. The id's last two bytes encode `slot`.
    pub fn from_slot(slot: u16, mut random: [u8; 16]) -> Self {
        random[14..].copy_from_slice(&slot.to_be_bytes());
        Self(Builder::from_random_bytes(random).into_uuid())
    }

    pub fn slot(self) -> u16 {
        let [.., high, low] = *self.0.as_bytes();
        u16::from_be_bytes([high, low])
    }
}

impl EventId {
    pub fn from_idempotency_key(project: ProjectId, event_name: &str, idempotency_key: &str) -> Self {
        Self(Uuid::new_v5(&project.0, format!("{event_name}:{idempotency_key}").as_bytes()))
    }

    pub fn from_message_id(scope: impl Into<Scope>, message_id: &str) -> Self {
        Self(Uuid::new_v5(&scope.into().into(), format!("message:{message_id}").as_bytes()))
    }
}

/// Implements each id type as a UUIDv7 whose timestamp is its `created_at`, so that table keys sort chronologically.
macro_rules! sorted_by_time {
    ($($name:ident),*) => {$(
        impl $name {
            pub const ALL: RangeInclusive<Self> = Self(Uuid::nil())..=Self(Uuid::max());

            pub fn new(created_at: Time, tail: [u8; 10]) -> Self {
                Self(Builder::from_unix_timestamp_millis(created_at.millis().max(0) as u64, &tail).into_uuid())
            }

            /// Returns a bound that sorts after every id created before `time`, and before all other ids.
            pub fn first_at(time: Time) -> Self {
                Self(Uuid::from_u128((time.millis().max(0) as u128) << 80))
            }

            /// Returns a bound that sorts after every id created at or before `time`, and before all other ids.
            pub fn last_at(time: Time) -> Self {
                Self::first_at(Time::from_millis(time.millis() + 1)).decrement()
            }

            /// Returns the next greater id, as a range bound.
            pub fn increment(self) -> Self {
                Self(Uuid::from_u128(self.0.as_u128().saturating_add(1)))
            }

            /// Returns the next smaller id, as a range bound.
            pub fn decrement(self) -> Self {
                Self(Uuid::from_u128(self.0.as_u128().saturating_sub(1)))
            }

            pub fn created_at(self) -> Time {
                Time::from_millis((self.0.as_u128() >> 80) as i64)
            }
        }
    )*};
}

sorted_by_time!(DeliveryId, LogId);

impl DeliveryId {
    /// Deterministic, so an event that is received again gets the same id.
    pub fn from_event(sent_at: Time, event: EventId, webhook: WebhookId) -> Self {
        let digest = Sha256::new().chain_update(event.0).chain_update(webhook.0).finalize();
        Self::new(sent_at, std::array::from_fn(|index| digest[index]))
    }
}

impl LogId {
    /// Deterministic, so an event that is received again gets the same id.
    pub fn from_event(sent_at: Time, event: EventId) -> Self {
        Self::new(sent_at, std::array::from_fn(|index| event.0.as_bytes()[6 + index]))
    }
}

/// An audit entry's id is a UUIDv7 like a delivery's, so that table keys sort chronologically.
impl AuditId {
    pub const MAX: Self = Self(Uuid::max());

    /// Ids with the same millisecond sort by `rank`.
    pub fn new(at: Time, rank: u8, mut tail: [u8; 10]) -> Self {
        tail[..2].copy_from_slice(&[0, rank]);
        Self(DeliveryId::new(at, tail).0)
    }

    pub fn first_at(time: Time) -> Self {
        Self(DeliveryId::first_at(time).0)
    }

    pub fn decrement(self) -> Self {
        Self(DeliveryId(self.0).decrement().0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn event_id_from_idempotency_key_is_documented_uuid_v5() {
        let project = "6ba7b810-9dad-11d1-80b4-00c04fd430c8".parse().unwrap();
        let id = EventId::from_idempotency_key(project, "task.created", "outbox-1");
        assert_eq!(id.to_string(), "1c383c04-8394-5ca8-bec4-7018661796d6");
    }

    #[test]
    fn delivery_id_encodes_and_sorts_by_creation_time() {
        let time = Time::from_millis(1_780_000_000_123);
        let id = DeliveryId::new(time, [0xff; 10]);
        assert_eq!(id.created_at(), time);
        assert!(DeliveryId::first_at(time) < DeliveryId::new(time, [0; 10]));
        assert!(id < DeliveryId::first_at(Time::from_millis(time.millis() + 1)));
    }

    #[test]
    fn project_and_tenant_with_same_id_are_different_scopes() {
        let id = Uuid::max();
        let project_key = WebhookKey { tenant: TenantId(id), project: Some(ProjectId(id)), id: WebhookId(id) };
        let tenant_key = WebhookKey { project: None, ..project_key };
        assert_eq!(
            [project_key, tenant_key].map(|key| key.scope().to_string()),
            [format!("{id}"), format!("tenant:{id}")]
        );
        let stored_json = format!(r#"{{"tenant":"{id}","project":"{id}","id":"{id}"}}"#);
        assert_eq!(serde_json::to_string(&project_key).unwrap(), stored_json);
    }

    #[test]
    fn webhook_id_encodes_slot() {
        assert_eq!(WebhookId::from_slot(49, [0xff; 16]).slot(), 49);
    }
}
