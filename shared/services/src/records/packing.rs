//! The encoding of a record in an item. In version 1, `doc` and `payload` are separate attributes. In version 2, they
//! are one Zstandard frame that contains `doc` and, if there is a payload, a newline and the payload.

use std::cell::RefCell;
use std::sync::Arc;

use zstd::bulk::{Compressor, Decompressor};

use crate::ports::{Item, Key};

const PLAIN_VERSION: u8 = 1;
const PACKED_VERSION: u8 = 2;
const COMPRESSION_LEVEL: i32 = 3;
/// More than the largest event and its record.
const MAX_UNPACKED_BYTES: usize = 1024 * 1024;
/// The content that most records share, which provides most of the compression of a small record. Trained on synthetic
/// records shaped like `events/examples`. Version 2 decompresses only with these exact bytes, so another dictionary
/// needs another version.
const DICTIONARY: &[u8] = include_bytes!("version-2.dictionary");

thread_local! {
    // Creating a context costs many times more than compressing a record.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(create_compressor().expect("the dictionary is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::with_dictionary(DICTIONARY).expect("the dictionary is valid"));
}

#[derive(Clone, Debug)]
pub struct Contents {
    pub doc: String,
    pub payload: Option<Arc<str>>,
    /// False if a later release wrote the item in an unknown version, in which case `doc` must not be interpreted.
    pub is_known_version: bool,
}

impl Contents {
    /// If decompression fails, the result has an empty `doc`.
    pub fn from_item(item: Item) -> Self {
        let plain = Self { doc: item.doc, payload: item.payload, is_known_version: item.version == PLAIN_VERSION };
        item.packed
            .filter(|_| item.version == PACKED_VERSION)
            .and_then(|frame| decompress_frame(&frame))
            .unwrap_or(plain)
    }

    pub fn get_known_doc(&self) -> Option<&str> {
        self.is_known_version.then_some(&self.doc)
    }

    /// Builds an item with no index partition and no TTL.
    pub(crate) fn into_item(self, key: Key, revision: u64, is_packed: bool) -> Item {
        let empty = Item {
            key,
            version: PLAIN_VERSION,
            revision,
            doc: String::new(),
            payload: None,
            packed: None,
            index: None,
            expires: None,
        };
        if is_packed {
            Item { version: PACKED_VERSION, packed: Some(self.compress_frame()), ..empty }
        } else {
            Item { doc: self.doc, payload: self.payload, ..empty }
        }
    }

    fn compress_frame(self) -> Vec<u8> {
        let mut text = self.doc;
        if let Some(payload) = self.payload {
            text.extend(["\n", &payload]);
        }
        COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(text.as_bytes())).expect("any bytes compress")
    }
}

fn create_compressor() -> std::io::Result<Compressor<'static>> {
    let mut compressor = Compressor::with_dictionary(COMPRESSION_LEVEL, DICTIONARY)?;
    // The item's version identifies the dictionary.
    compressor.include_dictid(false)?;
    Ok(compressor)
}

fn decompress_frame(frame: &[u8]) -> Option<Contents> {
    let size = usize::try_from(zstd::zstd_safe::get_frame_content_size(frame).ok()??).ok()?;
    let bytes =
        DECOMPRESSOR.with_borrow_mut(|decompressor| decompressor.decompress(frame, size.min(MAX_UNPACKED_BYTES)));
    let text = String::from_utf8(bytes.ok()?).ok()?;
    let (doc, payload) = text.split_once('\n').map_or((text.as_str(), None), |(doc, payload)| (doc, Some(payload)));
    Some(Contents { doc: doc.to_owned(), payload: payload.map(Into::into), is_known_version: true })
}
