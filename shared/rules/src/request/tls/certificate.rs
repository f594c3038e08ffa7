//! Parses the X.509 certificate fields that rustls does not expose: name, validity and public key.

use std::ops::RangeInclusive;

use chrono::NaiveDateTime;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm};

use crate::time::Time;

// DER tags.
const UTC_TIME: u8 = 0x17;
const BMP_STRING: u8 = 0x1e;
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;
/// The tags of the textual alternative names: a mail address, a host name and a URI.
const TEXT_NAMES: [u8; 3] = [0x81, 0x82, 0x86];

// Object identifiers, in DER.
const COMMON_NAME: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
const ALTERNATIVE_NAMES: [u8; 5] = [0x06, 0x03, 0x55, 0x1d, 0x11];

const MAX_NAME_CHARS: usize = 100;

#[derive(Clone, Debug)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    /// The common name, or else the first alternative name, or else the whole subject.
    pub name: String,
    pub validity: RangeInclusive<Time>,
    /// The DER-encoded `SubjectPublicKeyInfo`.
    pub(super) public_key: Vec<u8>,
}

impl Certificate {
    /// Also accepts X.509 version 1, which older OpenSSL releases wrote for a client certificate with no extensions.
    pub fn parse(der: Vec<u8>) -> Option<Self> {
        let fields = parse_sequence(parse_sequence(&der)?.first()?)?;
        let fields = if fields.first()?.first() == Some(&VERSION) { &fields[1..] } else { &fields[..] };
        let [_serial, _algorithm, _issuer, validity, subject, public_key, rest @ ..] = fields else { return None };
        let [not_before, not_after] = &parse_sequence(validity)?[..] else { return None };

        let attributes = parse_attributes(subject)?;
        let common_name = attributes.iter().find(|(id, _)| *id == COMMON_NAME).map(|(_, value)| value.clone());
        let whole_subject = || attributes.iter().map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(", ");
        let name = common_name.or_else(|| find_alternative_name(rest)).unwrap_or_else(whole_subject);
        Some(Self {
            name: name.chars().filter(|character| !character.is_control()).take(MAX_NAME_CHARS).collect(),
            validity: parse_time(not_before)?..=parse_time(not_after)?,
            public_key: public_key.clone(),
            der: der.into(),
        })
    }

    pub fn expires_at(&self) -> Time {
        *self.validity.end()
    }

    pub fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    pub fn is_version_1(&self) -> bool {
        self.parse_signed_fields().is_some_and(|fields| fields[0].first() != Some(&VERSION))
    }

    /// The common name, unless there is a `subjectAltName` extension, which overrides it.
    pub fn get_legacy_host_name(&self) -> Option<String> {
        let fields = self.parse_signed_fields()?;
        let [_, _, _, _, subject, _, rest @ ..] = &fields[usize::from(!self.is_version_1())..] else { return None };
        let common_name = parse_attributes(subject)?.into_iter().find(|(id, _)| *id == COMMON_NAME)?.1;
        find_alternative_names(rest).is_none().then_some(common_name)
    }

    /// Checks only the signature, and none of the issuer's constraints.
    pub fn is_signed_by(&self, issuer: &Self, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> bool {
        let parts = parse_sequence(&self.der).unwrap_or_default();
        let [signed_data, algorithm_id, signature] = &parts[..] else { return false };
        let mut algorithms = algorithms.to_vec();
        algorithms.retain(|algorithm| read_content(algorithm_id).as_deref() == Some(&*algorithm.signature_alg_id()));
        parse_bit_string(signature).is_some_and(|bits| issuer.verify_signature(&algorithms, signed_data, &bits))
    }

    /// Whether this certificate's key made `signature` with one of `algorithms`.
    pub fn verify_signature(
        &self,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        let parts = parse_sequence(&self.public_key).unwrap_or_default();
        let [key_type, key] = &parts[..] else { return false };
        let (Some(key_type), Some(key)) = (read_content(key_type), parse_bit_string(key)) else { return false };
        algorithms.iter().any(|algorithm| {
            *algorithm.public_key_alg_id() == *key_type && algorithm.verify_signature(&key, message, signature).is_ok()
        })
    }

    fn parse_signed_fields(&self) -> Option<Vec<Vec<u8>>> {
        parse_sequence(parse_sequence(&self.der)?.first()?)
    }
}

/// Returns the attributes of `subject` as pairs of object identifier and value.
fn parse_attributes(subject: &[u8]) -> Option<Vec<(Vec<u8>, String)>> {
    let mut attributes = Vec::new();
    for set in parse_sequence(subject)? {
        for attribute in yasna::parse_ber(&set, |reader| reader.collect_set_of(|item| item.read_der())).ok()? {
            let [id, value] = &parse_sequence(&attribute)?[..] else { return None };
            attributes.push((id.clone(), decode_text(value)?));
        }
    }
    Some(attributes)
}

/// The parts of the `subjectAltName` extension.
fn find_alternative_names(optional_fields: &[Vec<u8>]) -> Option<Vec<Vec<u8>>> {
    let extensions =
        parse_sequence(&read_content(optional_fields.iter().find(|field| field.first() == Some(&EXTENSIONS))?)?)?;
    let mut extensions = extensions.iter().filter_map(|extension| parse_sequence(extension));
    extensions.find(|parts| parts.first().is_some_and(|id| *id == ALTERNATIVE_NAMES))
}

fn find_alternative_name(optional_fields: &[Vec<u8>]) -> Option<String> {
    let extension = find_alternative_names(optional_fields)?;
    let names = parse_sequence(&read_content(extension.last()?)?)?;
    decode_text(names.iter().find(|name| name.first().is_some_and(|tag| TEXT_NAMES.contains(tag)))?)
}

fn parse_time(der: &[u8]) -> Option<Time> {
    let timestamp = decode_text(der)?;
    let century = match der[0] {
        UTC_TIME if timestamp.as_str() < "50" => "20",
        UTC_TIME => "19",
        _ => "",
    };
    Some(NaiveDateTime::parse_from_str(&format!("{century}{timestamp}"), "%Y%m%d%H%M%SZ").ok()?.and_utc().into())
}

fn decode_text(der: &[u8]) -> Option<String> {
    let encoding = if der.first() == Some(&BMP_STRING) { encoding_rs::UTF_16BE } else { encoding_rs::UTF_8 };
    Some(encoding.decode(&read_content(der)?).0.into_owned())
}

/// `None` unless it is a whole number of bytes.
fn parse_bit_string(der: &[u8]) -> Option<Vec<u8>> {
    read_content(der)?.strip_prefix(&[0]).map(<[u8]>::to_vec)
}

fn parse_sequence(der: &[u8]) -> Option<Vec<Vec<u8>>> {
    yasna::parse_ber(der, |reader| reader.collect_sequence_of(|item| item.read_der())).ok()
}

fn read_content(der: &[u8]) -> Option<Vec<u8>> {
    Some(yasna::parse_ber(der, |reader| reader.read_tagged_der()).ok()?.value().to_vec())
}
