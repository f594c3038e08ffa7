//! Authenticated encryption of the values that must not be stored in plaintext.

use std::marker::PhantomData;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use hkdf::Hkdf;
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use uuid::Uuid;

use crate::ids::{Scope, WebhookId};
use crate::unknown_fields;

const VERSION_PREFIX: &str = "v1.";

pub type Nonce = [u8; 24];

/// `v1.` followed by the base64 of a nonce and the XChaCha20-Poly1305 ciphertext of `T`'s JSON. The owner's id is the
/// associated data, so the value cannot be copied to another owner.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sealed<T> {
    text: String,
    #[serde(skip)]
    marker: PhantomData<fn() -> T>,
}

/// The id that a sealed value is bound to, as associated data.
pub trait Owner: Copy + Into<Uuid> {}

impl Owner for WebhookId {}
impl Owner for Scope {}

// Deriving these traits would require them of `T`, although only `text` is cloned or compared.
impl<T> Clone for Sealed<T> {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), marker: PhantomData }
    }
}

impl<T> PartialEq for Sealed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> Eq for Sealed<T> {}

/// An empty value, which no key can open.
impl<T> Default for Sealed<T> {
    fn default() -> Self {
        Self { text: String::new(), marker: PhantomData }
    }
}

/// A key ring: one key seals, and any key opens. Clones share the ring, so a reload applies to all of them.
#[derive(Clone)]
pub struct SealingKey(Arc<RwLock<KeyRing>>);

struct KeyRing {
    /// Oldest first, and never empty.
    keys: Vec<Key>,
    active_index: usize,
}

struct Key {
    cipher: XChaCha20Poly1305,
    fingerprint: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the sealing key is not the one that the table's secrets were sealed with")]
pub struct WrongKey;

impl KeyRing {
    fn from_material(material: &str) -> Self {
        Self { keys: material.trim().split('\n').map(str::trim).map(Key::from_material).collect(), active_index: 0 }
    }

    fn find_index(&self, fingerprint: &str) -> Option<usize> {
        self.keys.iter().position(|key| key.fingerprint == fingerprint)
    }
}

impl Key {
    fn from_material(material: &str) -> Self {
        let hkdf = Hkdf::<Sha256>::new(None, material.as_bytes());
        let expand = |purpose: &str| {
            let mut bytes = [0; 32];
            hkdf.expand(purpose.as_bytes(), &mut bytes).expect("32 bytes is within HKDF's range");
            bytes
        };
        Self {
            cipher: XChaCha20Poly1305::new(&expand("taskhook sealing v1").into()),
            fingerprint: hex::encode(expand("taskhook fingerprint v1")),
        }
    }

    fn decrypt<T>(&self, sealed: &Sealed<T>, owner: impl Owner) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(sealed.text.strip_prefix(VERSION_PREFIX)?).ok()?;
        let (nonce, ciphertext): (&Nonce, _) = bytes.split_first_chunk()?;
        let payload = Payload { msg: ciphertext, aad: &owner.into().into_bytes() };
        String::from_utf8(self.cipher.decrypt(nonce.into(), payload).ok()?).ok()
    }
}

impl SealingKey {
    /// `material` has one key on each line, oldest first. The first is active until `set_active_key` selects another.
    pub fn from_material(material: &str) -> Self {
        Self(Arc::new(RwLock::new(KeyRing::from_material(material))))
    }

    /// Replaces the keys with those in `material`. The active key stays active if it is among them.
    pub fn reload(&self, material: &str) {
        let mut ring = KeyRing::from_material(material);
        ring.active_index = ring.find_index(&self.get_active_fingerprint()).unwrap_or_default();
        *self.write_ring() = ring;
    }

    /// Returns the active key's fingerprint, which identifies the key without revealing it.
    pub fn get_active_fingerprint(&self) -> String {
        let ring = self.read_ring();
        ring.keys[ring.active_index].fingerprint.clone()
    }

    /// Returns the fingerprints of all keys, oldest first.
    pub fn list_fingerprints(&self) -> Vec<String> {
        self.read_ring().keys.iter().map(|key| key.fingerprint.clone()).collect()
    }

    pub fn has_key(&self, fingerprint: &str) -> bool {
        self.read_ring().find_index(fingerprint).is_some()
    }

    pub fn set_active_key(&self, fingerprint: &str) -> Result<(), WrongKey> {
        let mut ring = self.write_ring();
        ring.active_index = ring.find_index(fingerprint).ok_or(WrongKey)?;
        Ok(())
    }

    pub fn seal<T: Serialize>(&self, value: &T, owner: impl Owner, nonce: Nonce) -> Sealed<T> {
        self.encrypt(&to_json(value), owner, nonce)
    }

    /// Seals `value` as a replacement for `sealed`, preserving any fields that a later release added to `sealed`.
    pub fn reseal<T>(
        &self,
        sealed: &Sealed<T>,
        value: &T,
        owner: impl Owner,
        nonce: Nonce,
    ) -> Result<Sealed<T>, WrongKey>
    where
        T: Serialize + DeserializeOwned,
    {
        let known = to_json(&self.open(sealed, owner)?);
        let json = unknown_fields::preserve_unknown_fields(&self.decrypt(sealed, owner)?, &known, &to_json(value));
        Ok(self.encrypt(&json, owner, nonce))
    }

    /// Re-encrypts `sealed` with the active key. Returns `None` if it is already sealed with that key.
    pub fn reencrypt<T>(
        &self,
        sealed: &Sealed<T>,
        owner: impl Owner,
        nonce: Nonce,
    ) -> Result<Option<Sealed<T>>, WrongKey> {
        let is_current = {
            let ring = self.read_ring();
            ring.keys[ring.active_index].decrypt(sealed, owner).is_some()
        };
        Ok(if is_current { None } else { Some(self.encrypt(&self.decrypt(sealed, owner)?, owner, nonce)) })
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &Sealed<T>, owner: impl Owner) -> Result<T, WrongKey> {
        serde_json::from_str(&self.decrypt(sealed, owner)?).or(Err(WrongKey))
    }

    fn encrypt<T>(&self, json: &str, owner: impl Owner, nonce: Nonce) -> Sealed<T> {
        let payload = Payload { msg: json.as_bytes(), aad: &owner.into().into_bytes() };
        let ring = self.read_ring();
        let cipher = &ring.keys[ring.active_index].cipher;
        let ciphertext = cipher.encrypt(&nonce.into(), payload).expect("the value is far below the size limit");
        let text = format!("{VERSION_PREFIX}{}", BASE64_STANDARD.encode([&nonce[..], &ciphertext].concat()));
        Sealed { text, marker: PhantomData }
    }

    fn decrypt<T>(&self, sealed: &Sealed<T>, owner: impl Owner) -> Result<String, WrongKey> {
        self.read_ring().keys.iter().rev().find_map(|key| key.decrypt(sealed, owner)).ok_or(WrongKey)
    }

    fn read_ring(&self) -> RwLockReadGuard<'_, KeyRing> {
        self.0.read()
    }

    fn write_ring(&self) -> RwLockWriteGuard<'_, KeyRing> {
        self.0.write()
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("sealed types serialise")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_only_with_same_key_and_owner() {
        let [owner, other] = [1, 2].map(|byte| WebhookId::from_slot(0, [byte; 16]));
        let key = SealingKey::from_material("right");
        let sealed = key.seal(&"hidden".to_owned(), owner, [7; 24]);
        assert_eq!(key.open(&sealed, owner).as_deref(), Ok("hidden"));
        assert_eq!(key.open(&sealed, other), Err(WrongKey));
        assert_eq!(SealingKey::from_material("wrong").open(&sealed, owner), Err(WrongKey));
    }

    #[test]
    fn ring_opens_with_any_key_and_seals_with_active_key() {
        let owner = WebhookId::from_slot(0, [1; 16]);
        let [old, new, ring] = ["old", "new", "old\r\nnew\r\n"].map(SealingKey::from_material);
        let sealed = old.seal(&1, owner, [7; 24]);
        assert_eq!(ring.reencrypt(&sealed, owner, [8; 24]), Ok(None));

        ring.set_active_key(&new.get_active_fingerprint()).unwrap();
        ring.reload("old\nnew\nnewest");
        let renewed = ring.reencrypt(&sealed, owner, [8; 24]).unwrap().unwrap();
        assert_eq!([&old, &new, &ring].map(|key| key.open(&renewed, owner)), [Err(WrongKey), Ok(1), Ok(1)]);
        assert_eq!(old.set_active_key(&new.get_active_fingerprint()), Err(WrongKey));
    }

    #[test]
    fn reseal_preserves_unknown_fields() {
        #[derive(Serialize, Deserialize)]
        struct Known {
            url: u8,
        }

        let (key, owner) = (SealingKey::from_material("key"), WebhookId::from_slot(0, [1; 16]));
        let later = key.encrypt(r#"{"url":1,"pin":2}"#, owner, [7; 24]);
        let resealed = key.reseal(&later, &Known { url: 3 }, owner, [8; 24]).unwrap();
        assert_eq!(key.decrypt(&resealed, owner).unwrap(), r#"{"url":3,"pin":2}"#);
    }
}
