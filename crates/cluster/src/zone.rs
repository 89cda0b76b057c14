//! A definition's text as TXT records of DNS.
//!
//! A head record holds the format, the revision, the count of parts and the seal. Each part is one
//! record under a name of its own, since DNS keeps the order of strings and not that of records.
//! Nothing here checks the seal: the caller does, before it believes a word of the text.

use crate::names::shown;
use crate::{Error, MAX_DEFINITION_BYTES};

const FORMAT: &str = "1";
const HEAD_MARK: &str = "muster-pool";
/// Short enough for the DNS providers that limit a record to 2,048 bytes.
const MAX_PART_BYTES: usize = 1900;
/// Every part but the last is more than half full.
const MAX_PARTS: usize = 2 * MAX_DEFINITION_BYTES / MAX_PART_BYTES + 1;
const MAX_STRING_BYTES: usize = 255;
const MAX_SEAL_BYTES: usize = 172;
/// Leaves room for a part's labels in a name's 253 bytes.
const MAX_DOMAIN_BYTES: usize = 240;
const TTL_SECONDS: u32 = 300;

/// The name to ask for first.
pub fn head_name(domain: &str) -> Result<String, Error> {
    Ok(format!("_muster.{}", absolute(domain)?))
}

/// Records to add to a zone that holds `domain`.
pub fn write(sealed: &Sealed, domain: &str) -> Result<String, Error> {
    let Sealed { text, revision, seal } = sealed;
    let name = head_name(domain)?;
    if text.len() > MAX_DEFINITION_BYTES {
        return Err(Error("the definition is longer than 1 MiB".to_owned()));
    } else if !is_seal(seal) {
        return Err(Error(format!("{} is not a seal in base64", shown(seal))));
    }
    let parts = split(text.as_bytes());
    let head = Head { name, parts: parts.len(), revision: *revision, seal: seal.to_owned() };
    let mut records = format!(
        "; A muster pool's definition. It is sealed: a change made here is refused.\n\
         {} {TTL_SECONDS} IN TXT \"{HEAD_MARK} format={FORMAT} revision={revision} \
         parts={} seal={seal}\"\n",
        head.name, head.parts
    );
    for ((part, name), number) in parts.iter().zip(head.part_names()).zip(1..) {
        records += &format!("{name} {TTL_SECONDS} IN TXT ( \"{}\"", head.part_prefix(number));
        let lines = part.split_inclusive(|byte| *byte == b'\n');
        for string in lines.flat_map(|line| line.chunks(MAX_STRING_BYTES)) {
            records += &format!("\n  \"{}\"", escaped(string));
        }
        records += " )\n";
    }
    Ok(records)
}

/// The same as a zone of its own. `name_server` must lie outside it, since it holds no address.
pub fn write_whole(
    sealed: &Sealed,
    domain: &str,
    name_server: &str,
    serial: u32,
) -> Result<String, Error> {
    let (origin, server) = (absolute(domain)?, absolute(name_server)?);
    if format!(".{server}").ends_with(&format!(".{origin}")) {
        return Err(Error(format!(
            "the name server {server} would have no address in {origin}: give the pool a \
             domain of its own, such as pool.{origin}"
        )));
    }
    Ok(format!(
        "{origin} {TTL_SECONDS} IN SOA {server} hostmaster.{origin} \
         {serial} 3600 600 1209600 {TTL_SECONDS}\n\
         {origin} {TTL_SECONDS} IN NS {server}\n{}",
        write(sealed, domain)?
    ))
}

/// What the head record says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Head {
    name: String,
    parts: usize,
    revision: u64,
    seal: String,
}

/// A text from DNS, which anyone may have written until its seal has been checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sealed {
    /// Byte for byte what was given to [`write`], if the seal holds.
    pub text: String,
    /// The pool's revision that the text is, or is to be.
    pub revision: u64,
    /// Of both, in base64.
    pub seal: String,
}

impl Head {
    /// Finds it among the records of [`head_name`], each with its strings joined.
    pub fn read(domain: &str, records: &[Vec<u8>]) -> Result<Head, Error> {
        let name = head_name(domain)?;
        let refuse = |cause: &str| Error(format!("{name} {cause}"));
        let mut heads = records.iter().filter_map(|record| {
            std::str::from_utf8(record).ok()?.strip_prefix(HEAD_MARK)?.strip_prefix(' ')
        });
        let fields = match (heads.next(), heads.next()) {
            (Some(fields), None) => fields,
            (None, _) => return Err(refuse("holds no pool: publish `muster config zone` there")),
            _ => return Err(refuse("holds several definitions: take the old records out")),
        };
        let field = |key| fields.split(' ').find_map(|field: &str| field.strip_prefix(key));
        let parts = field("parts=").and_then(|parts| parts.parse().ok());
        let revision = field("revision=").and_then(|revision| revision.parse().ok());
        match (field("format="), parts, revision, field("seal=")) {
            (Some(FORMAT), Some(parts @ 0..=MAX_PARTS), Some(revision), Some(seal))
                if is_seal(seal) =>
            {
                Ok(Head { name, parts, revision, seal: seal.to_owned() })
            }
            (Some(format), ..) if format != FORMAT => Err(refuse(&format!(
                "has format {}, and this muster reads {FORMAT}: upgrade it",
                shown(format)
            ))),
            _ => Err(refuse("is damaged: publish `muster config zone` again")),
        }
    }

    /// The names to ask for next.
    pub fn part_names(&self) -> impl Iterator<Item = String> {
        (1..=self.parts).map(|number| format!("{number}.{}", self.name))
    }

    /// The seal's start tells this version's parts from those that a cache has kept.
    fn part_prefix(&self, number: usize) -> String {
        format!("muster-part {number} {:.8} ", self.seal)
    }
}

/// Puts the text together from the records of [`Head::part_names`], in any order, each with its
/// strings joined. Other records are passed over.
pub fn read(head: &Head, records: &[Vec<u8>]) -> Result<Sealed, Error> {
    let mut sorted = Vec::from_iter(records);
    sorted.sort_unstable();
    let mut bytes = Vec::new();
    for (name, number) in head.part_names().zip(1..) {
        let prefix = head.part_prefix(number).into_bytes();
        let found = sorted.get(sorted.partition_point(|record| **record < prefix));
        let part = found.and_then(|record| record.strip_prefix(&prefix[..])).ok_or_else(|| {
            Error(format!(
                "{name} is missing, or belongs to another version: if the zone has just changed, \
                 try again in {} minutes",
                TTL_SECONDS / 60
            ))
        })?;
        bytes.extend(part);
    }
    let text = String::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_DEFINITION_BYTES);
    let damaged = || Error(format!("{} is damaged: publish `muster config zone` again", head.name));
    Ok(Sealed { text: text.ok_or_else(damaged)?, revision: head.revision, seal: head.seal.clone() })
}

/// Cuts at the ends of lines where it can, for those who read the zone.
fn split(mut rest: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while rest.len() > MAX_PART_BYTES {
        let line_end = (MAX_PART_BYTES / 2..MAX_PART_BYTES).rfind(|it| rest[*it] == b'\n');
        let (part, after) = rest.split_at(line_end.map_or(MAX_PART_BYTES, |end| end + 1));
        parts.push(part);
        rest = after;
    }
    parts.extend((!rest.is_empty()).then_some(rest));
    parts
}

/// For the inside of a quoted string (RFC 1035, section 5.1).
fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        match byte {
            b'"' | b'\\' => text.extend(['\\', char::from(byte)]),
            b' '..=b'~' => text.push(char::from(byte)),
            _ => text += &format!("\\{byte:03}"),
        }
    }
    text
}

fn is_seal(seal: &str) -> bool {
    (1..=MAX_SEAL_BYTES).contains(&seal.len())
        && seal.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte))
}

/// In lower case, with the last dot.
fn absolute(domain: &str) -> Result<String, Error> {
    let bare = domain.strip_suffix('.').unwrap_or(domain);
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if bare.len() > MAX_DOMAIN_BYTES || !bare.split('.').all(is_label) {
        return Err(Error(format!(
            "{} is not a domain such as pool.example.org, of at most {MAX_DOMAIN_BYTES} \
             letters, digits, dashes and dots",
            shown(domain)
        )));
    }
    Ok(bare.to_ascii_lowercase() + ".")
}
