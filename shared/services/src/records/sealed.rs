//! An item that is encrypted whole: an audit entry, an idempotency record, a stored response or a webhook's options.

use taskhook_rules::sealing::Sealed;

use super::{Contents, Record, to_json};
use crate::ports::Key;

impl<T> Record for Sealed<T> {
    // Compression removes the base64 overhead of one third, so that the largest values fit in an item.
    const IS_PACKED: bool = true;

    fn to_doc(&self) -> String {
        to_json(self)
    }

    fn from_contents(_: &Key, contents: &Contents) -> Option<Self> {
        serde_json::from_str(contents.get_known_doc()?).ok()
    }
}
