//! How two ranks prove to each other that they hold the callee's secret, which they do not send.
//!
//! ```text
//! caller:  its name, the round, a nonce, a seal
//! callee:  a seal
//! lower of the two names:  one byte, if this is the first such connection between them
//! ```
//!
//! Within a job a name is a rank, and the secret is the job's. Both seals cover both names, the round,
//! the nonce, and the address and port that were called. So a call that
//! reaches a stranger, or the wrong rank, is of no use anywhere else. The last byte settles which
//! connection stays when both ranks call at once, or one calls at several addresses.

use crate::secret::Secret;
use std::net::{IpAddr, SocketAddr};

pub const CALL_BYTES: usize = 44;
pub const ANSWER_BYTES: usize = 16;
pub const CHOSEN: [u8; 1] = [1];

/// One attempt of one rank to reach another.
#[derive(Clone, Copy)]
pub struct Call {
    pub caller: u64,
    pub callee: u64,
    /// How many links between the two have come and gone.
    pub round: u32,
    pub place: SocketAddr,
    pub nonce: [u8; 16],
}

impl Call {
    pub fn encode(&self, secret: &Secret) -> Vec<u8> {
        let seal = self.seal(secret, b"call").to_le_bytes();
        [&self.caller.to_le_bytes()[..], &self.round.to_le_bytes(), &self.nonce, &seal].concat()
    }

    /// The call that came to `callee` at `place`, if its maker holds the secret.
    pub fn verify(bytes: &[u8], secret: &Secret, callee: u64, place: SocketAddr) -> Option<Self> {
        let (caller, rest) = bytes.split_first_chunk()?;
        let (&round, rest) = rest.split_first_chunk()?;
        let (&nonce, seal) = rest.split_first_chunk()?;
        let (caller, round) = (u64::from_le_bytes(*caller), u32::from_le_bytes(round));
        let call = Self { caller, callee, round, place, nonce };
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
        let (caller, callee) = (self.caller.to_le_bytes(), self.callee.to_le_bytes());
        let (round, port) = (self.round.to_le_bytes(), self.place.port().to_le_bytes());
        secret
            .seal(&[&caller[..], &callee, &round, &ip.octets(), &port, &self.nonce, role].concat())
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
            Call { caller: 3, callee: 5, round: 1, place: place("10.0.0.2:80"), nonce: [7; 16] };
        let bytes = call.encode(&secret);
        assert_eq!(bytes.len(), CALL_BYTES);

        let heard = Call::verify(&bytes, &secret, 5, place("[::ffff:10.0.0.2]:80")).unwrap();
        assert_eq!(heard.caller, 3);
        assert!(call.is_answered_by(&heard.answer(&secret), &secret));
        assert!(!call.is_answered_by(&heard.answer(&other_secret), &secret));
        assert!(!call.is_answered_by(&bytes[28..], &secret), "an echo passed for an answer");

        assert!(Call::verify(&bytes, &other_secret, 5, call.place).is_none());
        assert!(Call::verify(&bytes, &secret, 4, call.place).is_none());
        assert!(Call::verify(&bytes, &secret, 5, place("10.0.0.3:80")).is_none());
        for position in 0..CALL_BYTES {
            let mut changed = bytes.clone();
            changed[position] ^= 1;
            assert!(Call::verify(&changed, &secret, 5, call.place).is_none());
        }
    }
}
