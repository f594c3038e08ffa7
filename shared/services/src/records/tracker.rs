//! Items that belong to no single webhook: data from the tracker, and state that a project's webhooks share.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use taskhook_rules::event::EventName;
use taskhook_rules::event::catalog::{CustomEventType, Label};
use taskhook_rules::event::incoming::{Owner, ProjectMove};
use taskhook_rules::ids::TenantId;
use taskhook_rules::locale::{Locale, Zone};
use taskhook_rules::time::Time;
use taskhook_rules::webhook::mail::{UrlGoneMail, UrlGoneMails};

use super::{Contents, Record, record, to_json};
use crate::keys;
use crate::ports::Key;

record!(Owner, OwnerRecord);
// The index lets the operator find a project that has moved to a tenant, even if it has no webhook.
record!(ProjectMove, MoveRecord, index = |latest: &ProjectMove| keys::build_tenant_index_partition(latest.tenant));
record!(CustomEventType, AddedTypeRecord);
record!(AddedNames, AddedNames);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Owner")]
struct OwnerRecord {
    as_of: DateTime<Utc>,
    email: Option<String>,
    locale: Option<Locale>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_zone: Option<Zone>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ProjectMove")]
struct MoveRecord {
    as_of: DateTime<Utc>,
    tenant: TenantId,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CustomEventType")]
struct AddedTypeRecord {
    as_of: DateTime<Utc>,
    name: EventName,
    description: Label,
    schema: Option<String>,
    example: Option<String>,
}

/// The names of all added event types. A single item enforces the limit on their number even under concurrent
/// additions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddedNames {
    pub names: BTreeSet<EventName>,
}

#[derive(Serialize, Deserialize)]
struct GoneMailsRecord {
    /// Each mail's time, and its webhook's slot and last activation time.
    mails: Vec<(Time, u16, Option<Time>)>,
}

impl Record for UrlGoneMails {
    fn to_doc(&self) -> String {
        to_json(&GoneMailsRecord { mails: self.0.iter().map(|mail| (mail.at, mail.slot, mail.activated_at)).collect() })
    }

    fn from_contents(_: &Key, contents: &Contents) -> Option<Self> {
        let GoneMailsRecord { mails } = serde_json::from_str(contents.get_known_doc()?).ok()?;
        Some(Self(mails.into_iter().map(|(at, slot, activated_at)| UrlGoneMail { at, slot, activated_at }).collect()))
    }
}
