//! How two ranks prove to each other that they hold the job's secret, which never travels itself.
//!
//! ```text
//! caller:  its rank, a nonce, a seal
//! callee:  a seal
//! lower of the two ranks:  one byte, if this is the first such connection between them
//! ```
//!
//! Both seals cover both ranks, the nonce, and the address and port that were called. So a call that
//! reaches a stranger, or the wrong rank, is of no use anywhere else. The last byte settles which
//! connection stays when both ranks call at once, or one calls at several addresses.

use crate::Peer;
use crate::secret::Secret;
use std::net::{IpAddr, SocketAddr};

pub const CALL_BYTES: usize = 36;
pub const ANSWER_BYTES: usize = 16;
pub const CHOSEN: [u8; 1] = [1];

/// One attempt of one rank to reach another.
#[derive(Clone, Copy)]
pub struct Call {
    pub caller: Peer,
    pub callee: Peer,
    pub place: SocketAddr,
    pub nonce: [u8; 16],
}

impl Call {
    pub fn encode(&self, secret: &Secret) -> Vec<u8> {
        let seal = self.seal(secret, b"call").to_le_bytes();
        [&self.caller.0.to_le_bytes()[..], &self.nonce, &seal].concat()
    }

    /// The call that came to `callee` at `place`, if its maker holds the secret.
    pub fn verify(bytes: &[u8], secret: &Secret, callee: Peer, place: SocketAddr) -> Option<Self> {
        let (caller, rest) = bytes.split_first_chunk()?;
        let (&nonce, seal) = rest.split_first_chunk()?;
        let call = Self { caller: Peer(u32::from_le_bytes(*caller)), callee, place, nonce };
        is_seal(seal, call.seal(secret, b"call")).then_some(call)
    }

    pub fn answer(&self, secret: &Secret) -> [u8; ANSWER_BYTES] {
        self.seal(secret, b"answer").to_le_bytes()
    }

    pub fn is_answered_by(&self, bytes: &[u8], secret: &Secret) -> bool {
        is_seal(bytes, self.seal(secret, b"answer"))
    }

    fn seal(&self, secret: &Secret, role: &[u8]) -> u128 {
        // A listener for both families sees IPv4 addresses in this form.
        let ip = match self.place.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        let (caller, callee) = (self.caller.0.to_le_bytes(), self.callee.0.to_le_bytes());
        let port = self.place.port().to_le_bytes();
        secret.seal(&[&caller, &callee, &ip.octets()[..], &port, &self.nonce, role].concat())
    }
}

/// Compares as one number, so that the time taken tells nothing.
fn is_seal(bytes: &[u8], seal: u128) -> bool {
    bytes.try_into().is_ok_and(|bytes| u128::from_le_bytes(bytes) == seal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_holds_only_for_its_secret_its_callee_and_its_place() {
        let (secret, other_secret) = (Secret::parse("1").unwrap(), Secret::parse("2").unwrap());
        let place = |text: &str| text.parse().unwrap();
        let call =
            Call { caller: Peer(3), callee: Peer(5), place: place("10.0.0.2:80"), nonce: [7; 16] };
        let bytes = call.encode(&secret);
        assert_eq!(bytes.len(), CALL_BYTES);

        let heard = Call::verify(&bytes, &secret, Peer(5), place("[::ffff:10.0.0.2]:80")).unwrap();
        assert_eq!(heard.caller, Peer(3));
        assert!(call.is_answered_by(&heard.answer(&secret), &secret));
        assert!(!call.is_answered_by(&heard.answer(&other_secret), &secret));
        assert!(!call.is_answered_by(&bytes[20..], &secret), "an echo passed for an answer");

        assert!(Call::verify(&bytes, &other_secret, Peer(5), call.place).is_none());
        assert!(Call::verify(&bytes, &secret, Peer(4), call.place).is_none());
        assert!(Call::verify(&bytes, &secret, Peer(5), place("10.0.0.3:80")).is_none());
        for position in 0..CALL_BYTES {
            let mut changed = bytes.clone();
            changed[position] ^= 1;
            assert!(Call::verify(&changed, &secret, Peer(5), call.place).is_none());
        }
    }
}
