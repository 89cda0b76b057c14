//! The one line with which a machine joins a pool.

use std::fmt;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use muster_sched::{Answer, Ask};
use muster_seal::{Credential, Key};
use serde::{Deserialize, Serialize};

use crate::{Card, Error, Home, Pool};

const MARK: &str = "muster-token-";
const FORMAT: &str = "1";

/// All that a machine needs to get a pool's key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    /// The pool's name.
    pub pool: String,
    /// Whether it runs as root, for all users.
    pub is_shared: bool,
    /// How to reach it.
    pub card: Card,
    /// What [`Ask::Token`] gave.
    pub credential: Credential,
}

impl Token {
    /// Reads one as it was saved or pasted. Blanks and line breaks do not count.
    pub fn parse(bytes: &[u8]) -> Result<Token, Error> {
        let refuse = |problem| Error::Refused(format!("{problem}; `muster token` prints one"));
        // This also passes over a byte-order mark, and the zeros of UTF-16.
        let text: String =
            bytes.iter().filter(|it| it.is_ascii_graphic()).map(|&it| it as char).collect();
        let parts = text.strip_prefix(MARK).and_then(|rest| rest.split_once('.'));
        match parts.ok_or_else(|| refuse("there is no token in it"))? {
            (FORMAT, body) => {
                let token =
                    BASE64.decode(body).ok().and_then(|it| serde_json::from_slice(&it).ok());
                token.ok_or_else(|| refuse("the token was cut short or changed"))
            }
            _ => Err(Error::Refused("a later release of muster made the token".to_owned())),
        }
    }

    /// Asks the manager for the pool's key.
    pub fn redeem(&self, home: &Home) -> Result<Key, Error> {
        let pool = Pool { home: home.clone(), card: self.card.clone() };
        let mut manager = pool.connect_with(self.credential.clone(), false).map_err(|error| {
            let advice = "that port must be open to this machine; \
                          a token ends when its pool stops or its manager moves";
            Error::Unreachable(format!("{}\n  {advice}", error.without_advice()))
        })?;
        match manager.ask(&Ask::Join)? {
            Answer::Joined(key) => Ok(key),
            _ => Err(manager.unexpected()),
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let body = serde_json::to_vec(self).expect("a token is plain data");
        write!(formatter, "{MARK}{FORMAT}.{}", BASE64.encode(body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_reads_back_as_it_was_pasted_and_a_damaged_one_is_named() {
        let (card, credential) = (Card::default(), Key::random().issue(&"pass"));
        let line = Token { pool: "lab".into(), is_shared: true, card, credential }.to_string();
        let (start, end) = line.split_at(80);
        let pasted = Token::parse(format!("\u{feff}\r\n  {start}\r\n{end}\t\r\n").as_bytes());
        assert_eq!(pasted.unwrap().to_string(), line);
        for (text, words) in
            [(start, "cut short"), ("", "no token"), ("muster-token-2.e30", "later")]
        {
            let error = Token::parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
