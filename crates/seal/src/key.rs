//! Secrets, and what is derived from them.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rustix::io::retry_on_intr;
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

/// A pool's key, or the secret of one pass.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(pub(crate) [u8; 32]);

/// The hash of a pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(pub(crate) [u8; 32]);

/// What a caller needs to prove that it bears a pass.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Credential {
    /// JSON, whose exact text counts.
    pub pass: String,
    /// What only the bearer and those who have the pool's key know.
    pub secret: Key,
}

impl Key {
    /// A new one.
    pub fn random() -> Key {
        Key(random_bytes())
    }

    /// Makes the credential for `pass`.
    pub fn issue(&self, pass: &impl Serialize) -> Credential {
        let pass = serde_json::to_string(pass).expect("a pass is plain data");
        Credential { secret: self.secret_for(Tag::of(pass.as_bytes())), pass }
    }

    /// The secret of the pass that has this hash.
    pub fn secret_for(&self, tag: Tag) -> Key {
        Key(*self.hash("muster pool 1: secret of a pass", &tag.0).as_bytes())
    }

    /// A text that only a holder of this key can make for `bytes`. It is of no use for another purpose.
    pub fn sign(&self, purpose: &str, bytes: &[u8]) -> String {
        BASE64.encode(self.signature(purpose, bytes).as_bytes())
    }

    /// Whether [`sign`](Self::sign) made `signature`. The time that this takes tells nothing.
    pub fn has_signed(&self, purpose: &str, bytes: &[u8], signature: &str) -> bool {
        BASE64.decode(signature).is_ok_and(|given| self.signature(purpose, bytes) == given[..])
    }

    fn signature(&self, purpose: &str, bytes: &[u8]) -> blake3::Hash {
        self.hash(&format!("muster pool 1: signature of {purpose}"), bytes)
    }

    fn hash(&self, context: &str, bytes: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(&blake3::derive_key(context, &self.0), bytes)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}

impl From<Key> for String {
    fn from(key: Key) -> String {
        BASE64.encode(key.0)
    }
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Key, Self::Error> {
        let bytes = BASE64.decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Key).ok_or("it is not a key")
    }
}

impl Tag {
    pub(crate) fn of(pass: &[u8]) -> Tag {
        Tag(*blake3::hash(pass).as_bytes())
    }
}

/// Enough of it to name a file by.
impl fmt::Display for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&blake3::Hash::from_bytes(self.0).to_hex()[..24])
    }
}

impl Credential {
    /// The hash of its pass.
    pub fn tag(&self) -> Tag {
        Tag::of(self.pass.as_bytes())
    }
}

/// One that nobody can guess.
pub fn random_number() -> u64 {
    u64::from_le_bytes(random_bytes())
}

fn random_bytes<const COUNT: usize>() -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    let count = retry_on_intr(|| getrandom(&mut bytes[..], GetRandomFlags::empty()));
    assert_eq!(count, Ok(COUNT), "the kernel gives up to 256 random bytes at once");
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_one_key_purpose_and_text() {
        let (key, other) = (Key::random(), Key::random());
        let signature = key.sign("zone", b"text");
        assert!(key.has_signed("zone", b"text", &signature));
        assert!(!other.has_signed("zone", b"text", &signature));
        assert!(!key.has_signed("metrics", b"text", &signature));
        assert!(!key.has_signed("zone", b"next", &signature));
        assert!(!key.has_signed("zone", b"text", ""));
    }
}
