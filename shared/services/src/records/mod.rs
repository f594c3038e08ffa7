//! The stored formats. The rules' types may be renamed and restructured freely, but the serialized names in these
//! records are permanent.
//!
//! A record is the JSON in an item's `doc`. A field that a release adds has a default, and is omitted while it has that
//! value. Most records are serde `remote` definitions, so the compiler checks that each covers its type.

mod bulk_redelivery;
pub(crate) mod delivery;
mod log;
pub(crate) mod outcome;
mod packing;
pub(crate) mod purge;
mod sealed;
mod tracker;
mod webhook;
pub(crate) mod webhook_queue;

use std::sync::Arc;

use taskhook_rules::time::Time;

pub use self::delivery::{DeliveryRecord, RecordPayload};
pub use self::packing::Contents;
pub use self::tracker::AddedNames;
use crate::ports::Key;

/// A value that is stored as its own item.
pub trait Record: Clone + PartialEq + Sized {
    /// Whether items of this type are compressed, which is worthwhile only for those that carry a payload.
    const IS_PACKED: bool = false;

    fn to_doc(&self) -> String;

    /// Returns `None` if `contents` is corrupt, or has a value from a later release that this release does not know.
    fn from_contents(key: &Key, contents: &Contents) -> Option<Self>;

    /// An event's body, which is stored outside `doc` to avoid JSON escaping.
    fn get_payload(&self) -> Option<Arc<str>> {
        None
    }

    /// The index partition that lists the item, if any.
    fn get_index_partition(&self) -> Option<String> {
        None
    }
}

/// Makes a type a [`Record`] whose `doc` is what `$format` writes: the type itself, or a `remote` definition of it.
/// `index` gives the index partition that lists a value. With `via`, the value is converted to and from the format.
macro_rules! record {
    ($value:ty, via $format:ty) => {
        impl $crate::records::Record for $value {
            fn to_doc(&self) -> String {
                $crate::records::to_json(&<$format>::from(self.clone()))
            }

            fn from_contents(_: &$crate::ports::Key, contents: &$crate::records::Contents) -> Option<Self> {
                serde_json::from_str::<$format>(contents.get_known_doc()?).ok().map(Self::from)
            }
        }
    };
    ($value:ty, $format:ty $(, index = $index:expr)?) => {
        impl $crate::records::Record for $value {
            fn to_doc(&self) -> String {
                #[allow(unused_imports, reason = "a remote definition has its own `serialize`")]
                use serde::Serialize as _;
                let mut doc = Vec::new();
                <$format>::serialize(self, &mut serde_json::Serializer::new(&mut doc)).expect("records serialise");
                String::from_utf8(doc).expect("JSON is UTF-8")
            }

            fn from_contents(_: &$crate::ports::Key, contents: &$crate::records::Contents) -> Option<Self> {
                #[allow(unused_imports, reason = "a remote definition has its own `deserialize`")]
                use serde::Deserialize as _;
                <$format>::deserialize(&mut serde_json::Deserializer::from_str(contents.get_known_doc()?)).ok()
            }

            $(fn get_index_partition(&self) -> Option<String> {
                Some($index(self))
            })?
        }
    };
}
pub(crate) use record;

// Markers, the sealing key's fingerprint, and items that consist only of a key.
record!(Time, Time);
record!(String, String);
record!((), ());

/// Whether `doc` has a field that only releases 1 to 3 wrote. Such a document has no field of a later release to
/// preserve, and a preserved retired field would override its replacement.
pub(crate) fn has_retired_field(doc: &str) -> bool {
    [r#""slow":true"#, r#""next_step_at":"#, r#""previous_shift":"#].iter().any(|field| doc.contains(field))
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn to_json(record: &impl serde::Serialize) -> String {
    serde_json::to_string(record).expect("records serialise")
}
