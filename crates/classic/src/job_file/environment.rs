//! The variables with which a step starts.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use muster_batch::{Command, Text};

use super::Setting;
use super::messages::{Problem, is_not};
use super::variables::{Keywords, unquoted};

/// Follows `network.MPI`, and then `environment`, which may overrule it.
pub(super) fn read(keywords: &mut Keywords, command: &mut Command) -> Result<(), Problem> {
    for keyword in ["network.mpi_lapi", "network.mpi"] {
        let value = keywords.string(keyword, "network")?.unwrap_or_default();
        let mut parts = value.split(',').map(str::trim);
        let mut set =
            |name: &str, value: &str| command.variables.push((name.into(), Some(value.into())));
        // A kind of network, such as `ethernet`, is no interface, and poe would refuse it.
        let is_device = |name: &&str| {
            name.ends_with(|it: char| it.is_ascii_digit()) || crate::poe::is_old_adapter(name)
        };
        if let Some(device) = parts.next().filter(is_device) {
            set("MP_EUIDEVICE", device);
        }
        if let Some(mode) = parts.map(str::to_ascii_lowercase).find(|it| it == "us" || it == "ip") {
            set("MP_EUILIB", &mode);
        }
    }
    let value = keywords.bytes("environment", "variables")?.unwrap_or_default();
    let mut rest = unquoted(&value);
    while !rest.is_empty() {
        let followed = item_length(rest).and_then(|length| {
            follow(rest[..length].trim_ascii(), keywords, command)?;
            Ok(length)
        });
        let length = followed.map_err(|cause| keywords.problem("environment", cause))?;
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    Ok(())
}

/// Up to the first `;` that is not within a quoted value.
fn item_length(text: &[u8]) -> Result<usize, String> {
    let (mut quote, mut last) = (None, b' ');
    for (at, &byte) in text.iter().enumerate() {
        match (quote, byte) {
            (None, b';') => return Ok(at),
            (None, b'"' | b'\'') if last == b'=' => quote = Some(byte),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
        last = if byte.is_ascii_whitespace() { last } else { byte };
    }
    quote.map_or(Ok(text.len()), |_| Err("a quote is not closed".to_owned()))
}

fn follow(item: &[u8], keywords: &mut Keywords, command: &mut Command) -> Result<(), String> {
    let (name, value) = match item {
        [] => return Ok(()),
        _ if item.eq_ignore_ascii_case(b"COPY_ALL") => {
            command.copies_environment = true;
            return Ok(());
        }
        [b'!', name @ ..] => (name.trim_ascii(), None),
        [b'$', b'{', name @ .., b'}'] | [b'$', name @ ..] => (name, own(name, keywords.setting)),
        _ => assignment(item).map_or((&[][..], None), |(name, value)| (name, Some(value))),
    };
    if !is_name(name) {
        return Err(is_not(item, "COPY_ALL, $NAME, !NAME or NAME=value; a ; goes between them"));
    }
    keywords.spend(value.map_or(0, <[u8]>::len))?;
    command.variables.push((Text(name.to_vec()), value.map(|it| Text(it.to_vec()))));
    Ok(())
}

/// The two sides of `NAME=value`.
pub(super) fn assignment(item: &[u8]) -> Option<(&[u8], &[u8])> {
    let sign = item.iter().position(|&byte| byte == b'=')?;
    Some((item[..sign].trim_ascii(), unquoted(item[sign + 1..].trim_ascii())))
}

pub(super) fn is_name(name: &[u8]) -> bool {
    !name.is_empty() && name.iter().all(|it| it.is_ascii_alphanumeric() || b"_.-".contains(it))
}

/// The submitter's value.
pub(super) fn own<'a>(name: &[u8], setting: &Setting<'a>) -> Option<&'a [u8]> {
    let found = setting.environment.iter().find(|(it, _)| it.as_bytes() == name);
    found.map(|(_, value)| value.as_bytes())
}

/// Those of the submitter's variables that some step starts with. The ones that a step copies by
/// name are among them, which is how a description knows to hide their values.
pub(super) fn carried(commands: &[Command], setting: &Setting) -> Vec<(Text, Text)> {
    let variables = commands.iter().flat_map(|command| &command.variables);
    let named: HashSet<_> =
        variables.filter_map(|(name, value)| Some((name, value.as_ref()?))).collect();
    let removed =
        Vec::from_iter(commands.iter().filter(|it| it.copies_environment).map(|command| {
            let removed = command.variables.iter().filter(|(_, value)| value.is_none());
            removed.map(|(name, _)| name).collect::<HashSet<_>>()
        }));
    let all = setting.environment.iter().map(|(name, value)| (Text::from(name), Text::from(value)));
    all.filter(|(name, value)| {
        named.contains(&(name, value)) || removed.iter().any(|it| !it.contains(name))
    })
    .collect()
}
