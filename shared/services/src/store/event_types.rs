//! The event types that the tracker has added.

use std::sync::Arc;

use taskhook_rules::event::EventName;
use taskhook_rules::event::catalog::{self, CustomEventType, EventType};
use taskhook_rules::event::incoming::is_reserved;

use super::TypedTable;
use crate::records::AddedNames;
use crate::{Result, keys};

/// The built-in event types, and those that the tracker has added.
#[derive(Clone)]
pub struct EventTypeRepository {
    pub(super) table: Arc<TypedTable>,
}

impl EventTypeRepository {
    /// Does nothing if a later version of `added` is stored. Returns `false` if the type is new and `MAX_CUSTOM_TYPES` types
    /// already exist.
    pub async fn add(&self, added: &CustomEventType) -> Result<bool> {
        let reserve_name = |known: &mut AddedNames| {
            if known.names.len() < catalog::MAX_CUSTOM_TYPES {
                known.names.insert(added.name.clone());
            }
        };
        // Store the name first, so that events of a type are accepted by the time that the type is listed.
        let known = self.table.upsert_value(keys::build_added_names_key(), |_| None, reserve_name).await?;
        if !known.names.contains(&added.name) {
            return Ok(false);
        }
        self.table.save_value_if_greater(keys::build_event_type_key(&added.name), added).await?;
        Ok(true)
    }

    pub async fn list_added_names(&self) -> Result<Vec<EventName>> {
        let known = self.table.get_value::<AddedNames>(keys::build_added_names_key()).await?;
        Ok(known.into_iter().flat_map(|known| known.value.names).collect())
    }

    /// Returns the built-in event types, followed by the custom event types.
    pub async fn list(&self) -> Result<Vec<EventType>> {
        let mut types = catalog::list_built_in().to_vec();
        self.table
            .for_each_item(keys::EVENT_TYPES.to_owned(), |item| {
                // A later release may have reserved the name of a type that the tracker had added.
                let added =
                    self.table.decode_item_or_report::<CustomEventType>(item).filter(|added| !is_reserved(&added.name));
                types.extend(added.map(|added| added.value.into()));
            })
            .await?;
        Ok(types)
    }

    /// A built-in type or a ping needs no table read.
    pub async fn get(&self, name: &EventName) -> Result<Option<EventType>> {
        if name.is_ping() || is_reserved(name) {
            return Ok(catalog::find_built_in(name).cloned());
        }
        Ok(self
            .table
            .get_value::<CustomEventType>(keys::build_event_type_key(name))
            .await?
            .map(|added| added.value.into()))
    }
}
