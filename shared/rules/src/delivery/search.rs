//! Search criteria for the delivery history and the event log.

use std::ops::RangeInclusive;

use icu_normalizer::ComposingNormalizerBorrowed;
use uuid::Uuid;

use super::{Delivery, Status};
use crate::event::EventName;
use crate::ids::{DeliveryId, EventId};
use crate::json::{Json, normalize_nfc};
use crate::time::Time;

pub const MAX_TEXT_CHARS: usize = 200;
pub const MIN_FRAGMENT_CHARS: usize = 3;

/// A delivery must match every criterion that is set.
#[derive(Clone, Debug, Default)]
pub struct Criteria {
    pub status: Option<Status>,
    pub event: Option<EventName>,
    /// Inclusive.
    pub since: Option<Time>,
    /// Exclusive.
    pub until: Option<Time>,
    pub text: Option<SearchText>,
}

/// An id, or words that must each be found in an event.
#[derive(Clone, Debug)]
pub struct SearchText {
    terms: Vec<SearchTerm>,
    id: Option<Uuid>,
}

/// One search term. Matches a substring of a string in the payload, the event's id, or `#` and the task's number.
#[derive(Clone, Debug)]
struct SearchTerm {
    folded: String,
    event_id: Option<EventId>,
    task_number: Option<u64>,
}

/// A substring to find in one string value, ignoring letter case and character width. It may be private data, so it has
/// no `Debug`.
#[derive(Clone)]
pub struct Fragment(String);

impl Criteria {
    /// Returns the range of ids of the deliveries created between `since` and `until`.
    pub fn to_id_range(&self) -> RangeInclusive<DeliveryId> {
        let oldest = self.since.map_or(*DeliveryId::ALL.start(), DeliveryId::first_at);
        let newest = self.until.map_or(*DeliveryId::ALL.end(), |until| DeliveryId::first_at(until).decrement());
        oldest..=newest
    }

    /// Whether `delivery` matches `status` and `event`, which can be checked without its payload.
    pub fn matches_metadata(&self, delivery: &Delivery) -> bool {
        self.status.is_none_or(|status| status == delivery.status())
            && self.event.as_ref().is_none_or(|event| *event == delivery.event)
    }
}

impl SearchText {
    /// Returns `None` if `text` exceeds `MAX_TEXT_CHARS`. Trims surrounding white space, which pasted text often has.
    pub fn new(text: &str) -> Option<Self> {
        let text = normalize_nfc(text.trim().into());
        let is_within_limit = text.chars().count() <= MAX_TEXT_CHARS;
        let folded = fold_text(&text);
        is_within_limit
            .then(|| Self { terms: folded.split_whitespace().map(SearchTerm::new).collect(), id: folded.parse().ok() })
    }

    pub fn from_event_id(event: EventId) -> Self {
        Self { terms: vec![SearchTerm::new(&fold_text(&event.to_string()))], id: Some(event.0) }
    }

    /// The UUID, if the whole search text is one.
    pub fn id(&self) -> Option<Uuid> {
        self.id
    }

    pub fn matches_id(&self, delivery: &Delivery) -> bool {
        self.id.is_some_and(|id| id == delivery.id.0 || id == delivery.event_id.0)
    }

    pub fn matches_event(&self, event: EventId, payload: &str) -> bool {
        let payload = Json::from_validated(payload);
        let mut missing: Vec<_> = self.terms.iter().filter(|term| !term.matches_identifier(event, payload)).collect();
        let mut values = payload.iter_strings();
        while !missing.is_empty()
            && let Some(value) = values.next()
        {
            let value = fold_text(&value);
            missing.retain(|term| !value.contains(&term.folded));
        }
        missing.is_empty()
    }
}

impl Fragment {
    /// Returns `None` if `text` is shorter than `MIN_FRAGMENT_CHARS`, since it would match almost any payload.
    pub fn new(text: &str) -> Option<Self> {
        let text = normalize_nfc(text.trim().into());
        (text.chars().count() >= MIN_FRAGMENT_CHARS).then(|| Self(fold_text(&text)))
    }

    pub fn is_in(&self, payload: &str) -> bool {
        Json::from_validated(payload).iter_strings().any(|value| fold_text(&value).contains(&self.0))
    }

    /// Like `new`, with no minimum length. `None` if `text` is blank.
    pub fn from_nonblank(text: &str) -> Option<Self> {
        let text = normalize_nfc(text.trim().into());
        (!text.is_empty()).then(|| Self(fold_text(&text)))
    }

    /// Like `is_in`, for a `body` that may be malformed, or may wrap an event in a string, as an SNS envelope does.
    pub fn is_in_message(&self, body: &str) -> bool {
        let is_in_text = |text: &str| {
            fold_text(text).contains(&self.0)
                || (text.contains('\\') && fold_text(&decode_json_escapes(text)).contains(&self.0))
        };
        match Json::parse(body) {
            Ok(json) => json.iter_strings().any(|value| is_in_text(&value)),
            Err(_) => is_in_text(body),
        }
    }
}

impl SearchTerm {
    fn new(folded: &str) -> Self {
        let task_number = folded.strip_prefix('#').and_then(|digits| digits.parse().ok());
        Self { folded: folded.to_owned(), event_id: folded.parse().ok(), task_number }
    }

    fn matches_identifier(&self, event: EventId, payload: Json) -> bool {
        self.event_id == Some(event) || self.task_number.is_some_and(|number| has_task_number(payload, number))
    }
}

fn has_task_number(payload: Json, expected: u64) -> bool {
    let fields = payload.to_object();
    let numbers = [fields.get_object("task").get("seq_id"), fields.get("task_seq_id")];
    numbers
        .into_iter()
        .flatten()
        .any(|number| number.decode_string().as_deref().unwrap_or(number.source()).parse() == Ok(expected))
}

/// Decodes each valid escape sequence in `text`, and copies the rest.
fn decode_json_escapes(mut text: &str) -> String {
    let mut decoded = String::with_capacity(text.len());
    while let Some(index) = text.find('\\') {
        decoded.push_str(&text[..index]);
        text = &text[index..];
        // The lengths are those of a short escape, a code unit and a surrogate pair.
        let decode =
            |length| Some((serde_json::from_str::<char>(&format!("\"{}\"", text.get(..length)?)).ok()?, length));
        let (character, length) = [2, 6, 12].into_iter().find_map(decode).unwrap_or(('\\', 1));
        decoded.push(character);
        text = &text[length..];
    }
    decoded + text
}

/// Normalizes character width and letter case for comparison. Both case conversions are needed: lower case has two
/// sigmas, and upper case has both `ẞ` and `SS`.
fn fold_text(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_uppercase();
    }
    let without_width = ComposingNormalizerBorrowed::new_nfkc().normalize(text);
    normalize_nfc(without_width.to_lowercase().to_uppercase().into()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::delivery::Progress;

    const EVENT: EventId = EventId(Uuid::max());

    #[test]
    fn search_ignores_case_normalization_form_and_escaping() {
        for (text, payload) in [
            ("export", r#"{"task":{"title":"CSV Export"}}"#),
            (" 請求書\u{3000}", r#"{"a":[["\u8acb\u6c42\u66f8"]]}"#),
            ("バグ", "{\"a\":\"ハ\u{3099}ク\u{3099}\"}"),
            ("ハ\u{3099}ク\u{3099}", r#"{"a":"バグ"}"#),
            ("CAFÉ", r#"{"a":"cafe\u0301"}"#),
            ("ΟΔΟΣ", r#"{"a":"οδοστρωτήρας"}"#),
            ("STRASSE", r#"{"a":"Straße"}"#),
            ("straße", r#"{"a":"STRAẞE"}"#),
            (r#"a/"b"\c"#, r#"{"a":"a\/\"b\"\\c"}"#),
            ("csv出力", r#"{"a":"ＣＳＶ出力"}"#),
            ("ﾊﾞｯｸ", r#"{"a":"バックアップ"}"#),
            ("＃４２", r#"{"task":{"seq_id":42}}"#),
            ("#42", r#"{"task_seq_id":"42"}"#),
            ("#42 出力\u{3000}csv", r#"{"a":"CSV","task":{"seq_id":42,"title":"出力"}}"#),
            ("csv ffffffff-ffff-ffff-ffff-ffffffffffff", r#"{"a":"CSV"}"#),
            ("🎉", r#"{"a":"\ud800","b":"\ud83c\udf89"}"#),
        ] {
            assert!(SearchText::new(text).unwrap().matches_event(EVENT, payload), "{text} in {payload}");
        }
    }

    #[test]
    fn search_matches_only_within_individual_string_values() {
        for (text, payload) in [
            ("title", r#"{"title":"x"}"#),
            ("42", r#"{"seq":42}"#),
            ("#42", r#"{"task":{"seq_id":421},"seq_id":42,"sprint":{"seq_id":42}}"#),
            ("#42 csv", r#"{"task_seq_id":42}"#),
            ("null", r#"{"a":null}"#),
            ("u8acb", r#"{"a":"\u8acb"}"#),
            ("ab", r#"{"x":["a","b"]}"#),
            (r#"a","b"#, r#"{"x":["a","b"]}"#),
            ("ハ", "{\"a\":\"ハ\u{3099}\"}"),
            (".*", r#"{"a":"anything"}"#),
        ] {
            assert!(!SearchText::new(text).unwrap().matches_event(EVENT, payload), "{text} in {payload}");
        }
    }

    #[test]
    fn fragment_matches_only_contiguous_substring() {
        let payload = r#"{"task":{"seq_id":42,"title":"Ask \u5c71\u7530 Taro","note":"about it"}}"#;
        let is_in = |text| Fragment::new(text).unwrap().is_in(payload);
        assert_eq!(
            ["山田 TARO", "Ask Taro", "Taro about", "#42", "title"].map(is_in),
            [true, false, false, false, false]
        );
        assert!(Fragment::new(" 山田 ").is_none());
    }

    #[test]
    fn a_fragment_is_found_in_a_malformed_or_wrapped_message() {
        let fragment = Fragment::new("𠮷田/taro").unwrap();
        for (body, expected) in [
            (r#"{"name":"\ud842\udfb7\u7530\/TARO"}"#, true),
            (r#"{"a":"\ud800\q","name":"\ud842\udfb7\u7530\/TARO, cut sh"#, true),
            (r#"{"Message":"{\"name\":\"\\ud842\\udfb7\\u7530/Taro\"}"}"#, true),
            ("not JSON: 𠮷田/ＴＡＲＯ\\", true),
            (r#"{"𠮷田/taro":"a member's name is not a value"}"#, false),
        ] {
            assert_eq!(fragment.is_in_message(body), expected, "{body}");
        }
    }

    #[test]
    fn id_match_is_exact_and_case_insensitive() {
        let id = DeliveryId::new(Time::from_millis(1), [0xab; 10]);
        let event_id = EventId(Uuid::from_bytes([0xcd; 16]));
        let delivery = Delivery { id, event_id, ..Delivery::example(0, Progress::Queued) };
        let matches_id = |text: &str| SearchText::new(text).unwrap().matches_id(&delivery);
        assert!(matches_id(&id.to_string()) && matches_id(&event_id.to_string().to_uppercase()));
        assert!(!matches_id(&event_id.to_string()[..35]) && !matches_id(&id.increment().to_string()));
    }

    #[test]
    fn length_limit_counts_characters() {
        assert!(SearchText::new(&"か\u{3099}".repeat(200)).is_some());
        assert!(SearchText::new(&"a".repeat(201)).is_none());
    }

    #[test]
    fn since_is_inclusive_and_until_is_exclusive() {
        let at = Time::from_millis;
        let ids = Criteria { since: Some(at(10)), until: Some(at(20)), ..Criteria::default() }.to_id_range();
        for (millis, tail, is_inside) in [(9, 0xff, false), (10, 0, true), (19, 0xff, true), (20, 0, false)] {
            assert_eq!(ids.contains(&DeliveryId::new(at(millis), [tail; 10])), is_inside, "{millis}");
        }
    }
}
