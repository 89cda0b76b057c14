//! One item of a list: `[USER@]NAME[:SLOTS]`.

use std::net::Ipv6Addr;

use super::{HostError, MAX_NAME_BYTES, excerpt, range};
use crate::MAX_RANKS;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub user: Option<&'a str>,
    machines: Machines<'a>,
    pub slots: Option<u32>,
}

#[derive(Clone, Copy)]
enum Machines<'a> {
    Ipv6(&'a str),
    Pattern(&'a str),
}

impl<'a> Entry<'a> {
    pub fn parse(text: &'a str) -> Result<Self, HostError> {
        // A user's name may hold an @ too, as directory services make them.
        let (user, rest) = match text.rsplit_once('@') {
            Some((user, rest)) => (Some(parse_user(user)?), rest),
            None => (None, text),
        };
        let (machines, slots) = match (rest.matches(':').count(), rest.split_once(':')) {
            (1, Some((pattern, slots))) => (Machines::Pattern(pattern), Some(slots)),
            (0, _) => (Machines::Pattern(rest), None),
            _ => ipv6(rest).ok_or_else(|| HostError::Address(excerpt(rest)))?,
        };
        Ok(Self { user, machines, slots: slots.map(parse_slots).transpose()? })
    }

    /// The names that it stands for, if there are no more than `room`.
    pub fn names(&self, room: usize) -> Result<Vec<String>, HostError> {
        match self.machines {
            Machines::Ipv6(address) if room == 0 => Err(HostError::TooMany(address.to_owned())),
            Machines::Ipv6(address) => Ok(vec![address.to_owned()]),
            Machines::Pattern(pattern) => {
                let names = range::expand(pattern, room)?;
                match names.iter().find(|name| !is_plain(name)) {
                    Some(name) => Err(HostError::Name(excerpt(name))),
                    None => Ok(names),
                }
            }
        }
    }
}

/// An address with its zone, and its slots. A bare address takes none: they would read as its end.
fn ipv6(text: &str) -> Option<(Machines<'_>, Option<&str>)> {
    let (whole, slots) = match text.strip_prefix('[') {
        Some(rest) => match rest.split_once(']')? {
            (whole, "") => (whole, None),
            (whole, after) => (whole, Some(after.strip_prefix(':')?)),
        },
        None => (text, None),
    };
    let address = match whole.split_once('%') {
        Some((address, zone)) => is_plain(zone).then_some(address)?,
        None => whole,
    };
    address.parse::<Ipv6Addr>().ok().map(|_| (Machines::Ipv6(whole), slots))
}

/// Whether neither a shell nor ssh could take `name` for anything else.
fn is_plain(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub fn parse_user(text: &str) -> Result<&str, HostError> {
    let is_valid = text.len() <= MAX_NAME_BYTES && text.split('@').all(is_plain);
    is_valid.then_some(text).ok_or_else(|| HostError::User(excerpt(text)))
}

pub fn parse_slots(text: &str) -> Result<u32, HostError> {
    let slots = text.parse().ok().filter(|slots| *slots <= MAX_RANKS);
    slots.ok_or_else(|| HostError::Slots(excerpt(text)))
}

/// Splits at the commas and blanks that are outside brackets.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut in_brackets = false;
    let separates = move |character: char| {
        in_brackets = character == '[' || (in_brackets && character != ']');
        !in_brackets && (character == ',' || character.is_whitespace())
    };
    text.split(separates).filter(|item| !item.is_empty())
}
