//! Items as the columns of `taskhook.items`.

use taskhook_services::ports::{Item, Key};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use crate::view_columns;

/// The columns that [`parse_item`] reads, in order.
pub const READ_COLUMNS: &str = "pk, sk, version, revision, doc, payload, packed, ix, expires";

/// The columns that [`Columns`] writes. `UNNEST_ROWS` builds the rows from the parameters `$1` to `$10`.
pub const WRITE_COLUMNS: &str = "pk, sk, version, revision, doc, payload, packed, ix, expires, shown";
pub const UNNEST_ROWS: &str = "unnest($1::text[], $2::text[], $3::smallint[], $4::bigint[], $5::bytea[], $6::bytea[], \
                        $7::bytea[], $8::text[], $9::bigint[], $10::text[]::json[])";

/// Any number of items, with an array for each column.
#[derive(Default)]
pub struct Columns<'a> {
    partition: Vec<&'a str>,
    sort: Vec<&'a str>,
    version: Vec<i16>,
    revision: Vec<i64>,
    doc: Vec<&'a [u8]>,
    payload: Vec<Option<&'a [u8]>>,
    packed: Vec<Option<&'a [u8]>>,
    index: Vec<Option<&'a str>>,
    expires: Vec<Option<i64>>,
    shown: Vec<Option<String>>,
}

impl<'a> Columns<'a> {
    pub fn from_items(items: impl IntoIterator<Item = &'a Item>) -> Self {
        let mut columns = Self::default();
        for item in items {
            columns.partition.push(&item.key.partition);
            columns.sort.push(&item.key.sort);
            columns.version.push(item.version.into());
            columns.revision.push(item.revision.cast_signed());
            columns.doc.push(item.doc.as_bytes());
            columns.payload.push(item.payload.as_deref().map(str::as_bytes));
            columns.packed.push(item.packed.as_deref());
            columns.index.push(item.index.as_deref());
            columns.expires.push(item.expires);
            columns.shown.push(view_columns::build_view_columns(item));
        }
        columns
    }

    pub fn to_parameters(&self) -> Vec<&(dyn ToSql + Sync)> {
        let Self { partition, sort, version, revision, doc, payload, packed, index, expires, shown } = self;
        vec![partition, sort, version, revision, doc, payload, packed, index, expires, shown]
    }
}

/// Converts `row` to an item. A corrupt row gives an item that the store reports as unreadable.
pub fn parse_item(row: &Row) -> Item {
    let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
    Item {
        key: parse_key(row),
        version: row.get::<_, i16>(2).try_into().unwrap_or_default(),
        revision: row.get::<_, i64>(3).cast_unsigned(),
        doc: text(row.get(4)).to_owned(),
        payload: row.get::<_, Option<&[u8]>>(5).and_then(|bytes| Some(str::from_utf8(bytes).ok()?.into())),
        packed: row.get(6),
        index: row.get(7),
        expires: row.get(8),
    }
}

pub fn parse_key(row: &Row) -> Key {
    Key { partition: row.get(0), sort: row.get(1) }
}

/// Splits `keys` into an array of partition keys and an array of sort keys.
pub fn split_keys<'a>(keys: impl IntoIterator<Item = &'a Key>) -> (Vec<&'a str>, Vec<&'a str>) {
    keys.into_iter().map(|key| (key.partition.as_str(), key.sort.as_str())).unzip()
}
