//! Ed25519 keys, and the signatures of a record, recipe or list of evictions.
//!
//! What is signed is the file's checksum. The signatures are a file of their own, named by that checksum, so the
//! signed file keeps its format and its id, and a release that knows no signatures never meets one.

use std::{collections::BTreeMap, str::FromStr};

use derive_more::Display;
use hex::FromHex;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};

use effortlab_table::Digest;

const PUBLIC_PREFIX: &str = "ed25519:";

#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error(
        "expected a public key as `effortlab cache keygen` prints it: `ed25519:` and 64 hexadecimal digits"
    )]
    NotPublic,
    #[error("this is a secret key, which is now exposed; make another, and list its public key")]
    Secret,
    #[error("it is no secret key of `effortlab cache keygen`")]
    NotSecret,
    #[error("the system gave no random numbers")]
    NoRandomness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize, Display)]
#[display("{PUBLIC_PREFIX}{}", hex::encode(self.0))]
#[serde(try_from = "String")]
pub struct PublicKey([u8; 32]);

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        if text.starts_with(SigningKey::PREFIX) {
            return Err(KeyError::Secret);
        }
        let bytes = text.strip_prefix(PUBLIC_PREFIX).map(FromHex::from_hex);
        bytes
            .and_then(Result::ok)
            .map(Self)
            .ok_or(KeyError::NotPublic)
    }
}

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    pub const PREFIX: &str = "ed25519-secret:";
    /// Holds the key, or the path of its file.
    pub const VARIABLE: &str = "EFFORTLAB_SIGNING_KEY";

    /// The text of a new key.
    pub fn generate() -> Result<String, KeyError> {
        let mut seed = [0; 32];
        (SystemRandom::new().fill(&mut seed)).map_err(|_| KeyError::NoRandomness)?;
        Ok(format!("{}{}", Self::PREFIX, hex::encode(seed)))
    }

    pub fn public(&self) -> PublicKey {
        let mut key = [0; 32];
        key.copy_from_slice(self.0.public_key().as_ref());
        PublicKey(key)
    }
}

impl FromStr for SigningKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let seed = text
            .trim()
            .strip_prefix(Self::PREFIX)
            .map(<[u8; 32]>::from_hex);
        let pair = seed.and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed.ok()?).ok());
        pair.map(Self).ok_or(KeyError::NotSecret)
    }
}

/// A line for each signer: the public key, a space and the signature.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signatures(BTreeMap<PublicKey, [u8; 64]>);

fn message(checksum: &Digest) -> String {
    format!("effortlab signature 1 {checksum}")
}

impl Signatures {
    pub(super) const MAX_BYTES: u64 = 16 << 10;

    /// The valid signatures of `checksum` in a file. Any other line is passed over.
    pub(super) fn verified(file: &[u8], checksum: &Digest) -> Self {
        let valid = |line: &str| {
            let (key, signature) = line.split_once(' ')?;
            let key = PublicKey::try_from(key.to_owned()).ok()?;
            let signature = <[u8; 64]>::from_hex(signature).ok()?;
            let verifier = UnparsedPublicKey::new(&ED25519, key.0);
            verifier
                .verify(message(checksum).as_bytes(), &signature)
                .ok()?;
            Some((key, signature))
        };
        Self(
            String::from_utf8_lossy(file)
                .lines()
                .filter_map(valid)
                .collect(),
        )
    }

    pub(super) fn by(key: &SigningKey, checksum: &Digest) -> Self {
        let mut signature = [0; 64];
        signature.copy_from_slice(key.0.sign(message(checksum).as_bytes()).as_ref());
        Self([(key.public(), signature)].into())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_any(&self, keys: &[PublicKey]) -> bool {
        keys.iter().any(|key| self.0.contains_key(key))
    }

    /// These first, so that no number of others can push them past the size limit, and then the others.
    pub(super) fn encode(&self, others: &Self) -> Vec<u8> {
        let others = others.0.iter().filter(|(key, _)| !self.0.contains_key(key));
        let line = |(key, signature)| format!("{key} {}\n", hex::encode(signature));
        let lines = self.0.iter().chain(others).take(64).map(line);
        String::from_iter(lines).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first test vector of RFC 8032.
    #[test]
    fn keys_are_those_of_the_standard_and_a_signature_fits_one_checksum() {
        let seed = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
        let key: SigningKey = format!("ed25519-secret:{seed}\r\n").parse().unwrap();
        let public = "ed25519:d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
        assert_eq!(key.public().to_string(), public);

        let [signed, other] = [b"a", b"b"].map(|text| Digest::of(text));
        let file = Signatures::by(&key, &signed).encode(&Signatures::default());
        assert!(Signatures::verified(&file, &signed).has_any(&[key.public()]));
        assert!(Signatures::verified(&file, &other).is_empty());
    }
}
