//! A value with the metadata needed to write it back.

use std::ops::Deref;
use std::sync::Arc;

use taskhook_rules::unknown_fields;

use crate::ports::{Expect, Item, Key};
use crate::records::{Contents, Record, has_retired_field};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub value: T,
    /// `None` if the value is not stored yet.
    origin: Option<Arc<Origin>>,
}

/// The item that a value was read from.
#[derive(Debug)]
struct Origin {
    revision: u64,
    index: Option<String>,
    contents: Contents,
}

impl<T: Record> Stored<T> {
    pub fn new(value: T) -> Self {
        Self { value, origin: None }
    }

    /// Creates a value that overwrites `current`, or is inserted if `current` is `None`.
    pub fn new_replacement(current: Option<Self>, value: T) -> Self {
        Self { value, origin: current.and_then(|current| current.origin) }
    }

    pub fn decode_item(item: Item) -> Result<Self> {
        let key = item.key.clone();
        let origin = Origin::from_item(item);
        let unreadable = || Error::Unreadable(format!("the item {} {}", key.partition, key.sort));
        let value = T::from_contents(&key, &origin.contents).ok_or_else(unreadable)?;
        Ok(Self { value, origin: Some(origin) })
    }

    pub fn is_in_table(&self) -> bool {
        self.origin.is_some()
    }

    /// The revision of the item that the value was read from, or `None` for a new value.
    pub fn revision(&self) -> Option<u64> {
        self.origin.as_ref().map(|origin| origin.revision)
    }

    /// Whether an earlier release indexed the value under a different partition than this release would.
    pub fn has_stale_index(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.index != self.value.get_index_partition())
    }

    /// Returns the precondition for writing the value.
    pub(super) fn get_precondition(&self) -> Expect {
        self.revision().map_or(Expect::Absent, Expect::Revision)
    }

    pub(super) fn with_origin(self, item: Item) -> Self {
        Self { origin: Some(Origin::from_item(item)), ..self }
    }

    /// Encodes the value, preserving any unknown fields that a later release stored in its item.
    pub(super) fn encode_contents(&self, key: &Key) -> Contents {
        let mut doc = self.value.to_doc();
        if let Some(origin) = &self.origin
            && !has_retired_field(&origin.contents.doc)
            && let Some(as_read) = T::from_contents(key, &origin.contents)
        {
            doc = unknown_fields::preserve_unknown_fields(&origin.contents.doc, &as_read.to_doc(), &doc);
        }
        Contents { doc, payload: self.value.get_payload(), is_known_version: true }
    }
}

impl Origin {
    fn from_item(mut item: Item) -> Arc<Self> {
        Arc::new(Self { revision: item.revision, index: item.index.take(), contents: Contents::from_item(item) })
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
