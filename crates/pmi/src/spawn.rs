//! The syntax of a request to spawn: for each command a block of `name=value` lines, from
//! `mcmd=spawn` to `endcmd`.
//!
//! PMI-1 has no way to put a newline in a value. Between muster's own client and server a block
//! says `encoding=percent`, and its values may then hold any byte.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::line::{percent_decode, percent_encode};

/// The most that all blocks of a request may hold, which is the kernel's usual room for arguments.
pub const MAX_REQUEST_BYTES: usize = 2 << 20;

pub const FIRST_LINE: &[u8] = b"mcmd=spawn";

/// One program of a job to spawn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SpawnCommand {
    /// A path, or a name to look up.
    pub program: OsString,
    /// Its arguments, without its own name.
    pub arguments: Vec<OsString>,
    /// How many processes run it.
    pub count: u32,
    /// The keys and values of its `MPI_Info`.
    pub info: Vec<(String, String)>,
}

/// A job to spawn.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SpawnRequest {
    /// Its programs, in the order of their ranks.
    pub commands: Vec<SpawnCommand>,
    /// What its store holds from the start.
    pub preput: Vec<(String, String)>,
    /// The caller's working folder, which only muster's library tells.
    pub folder: Option<OsString>,
}

impl SpawnRequest {
    /// The blocks to send, or a value that a launcher other than muster cannot be given.
    pub(crate) fn encode(&self, for_muster: bool) -> Result<Vec<Vec<u8>>, OsString> {
        let block = |position| {
            let mut bytes = [FIRST_LINE, b"\n"].concat();
            let mut fields = self.fields(position);
            if for_muster {
                fields.push(("encoding".to_owned(), "percent".into()));
                fields.extend(self.folder.clone().map(|folder| ("folder".to_owned(), folder)));
            }
            for (name, mut value) in fields {
                if for_muster {
                    value = percent_encode(value.as_bytes()).into();
                } else if value.as_bytes().contains(&b'\n') {
                    return Err(value);
                }
                bytes.extend([name.as_bytes(), b"=", value.as_bytes(), b"\n"].concat());
            }
            bytes.extend(b"endcmd\n");
            Ok(bytes)
        };
        (0..self.commands.len()).map(block).collect()
    }

    fn fields(&self, position: usize) -> Vec<(String, OsString)> {
        let command = &self.commands[position];
        let number = |name: &str, value: usize| (name.to_owned(), value.to_string().into());
        let mut fields = vec![
            number("nprocs", command.count as usize),
            ("execname".to_owned(), command.program.clone()),
            number("totspawns", self.commands.len()),
            number("spawnssofar", position + 1),
            number("argcnt", command.arguments.len()),
        ];
        let arguments = command.arguments.iter().zip(1..);
        fields.extend(arguments.map(|(text, number)| (format!("arg{number}"), text.clone())));
        for (kind, pairs) in [("preput", &self.preput), ("info", &command.info)] {
            fields.push(number(&format!("{kind}_num"), pairs.len()));
            for (number, (key, value)) in pairs.iter().enumerate() {
                fields.push((format!("{kind}_key_{number}"), key.into()));
                fields.push((format!("{kind}_val_{number}"), value.into()));
            }
        }
        fields
    }
}

/// Puts a request together from its lines.
#[derive(Default)]
pub struct Reader {
    request: SpawnRequest,
    block: HashMap<Vec<u8>, Vec<u8>>,
    pub read_bytes: usize,
    /// Whether muster's own client wrote it.
    pub is_ours: bool,
}

impl Reader {
    /// Takes a line without its newline, and returns the request after its last.
    pub fn handle_line(&mut self, line: &[u8]) -> Result<Option<SpawnRequest>, String> {
        self.read_bytes += line.len() + 1;
        if line == b"endcmd" {
            let is_last = self.close_block().ok_or("a request to spawn that lacks a field")?;
            return Ok(is_last.then(|| std::mem::take(&mut self.request)));
        }
        // MPICH does not guard against a newline in an argument, whose rest then has no name.
        let equals = line.iter().position(|&byte| byte == b'=');
        let equals = equals.ok_or("a newline within an argument of a program to spawn")?;
        self.block.insert(line[..equals].to_vec(), line[equals + 1..].to_vec());
        Ok(None)
    }

    /// Says whether it was the last.
    fn close_block(&mut self) -> Option<bool> {
        let block = std::mem::take(&mut self.block);
        let is_encoded = block.get(&b"encoding"[..]).is_some_and(|name| name == b"percent");
        let value = |name: &str| {
            let bytes = block.get(name.as_bytes())?;
            Some(OsString::from_vec(if is_encoded { percent_decode(bytes) } else { bytes.clone() }))
        };
        let text =
            |name: &str| value(name).as_deref().map(OsStr::to_string_lossy).map(String::from);
        let number = |name: &str| text(name)?.trim().parse::<u32>().ok();
        let pairs = |kind: &str| -> Option<Vec<_>> {
            let part = |part, position| text(&format!("{kind}_{part}_{position}"));
            let positions = 0..number(&format!("{kind}_num")).unwrap_or(0);
            positions.map(|position| part("key", position).zip(part("val", position))).collect()
        };
        let numbers = 1..=number("argcnt").unwrap_or(0);
        self.request.commands.push(SpawnCommand {
            program: value("execname")?,
            arguments: numbers.map(|it| value(&format!("arg{it}"))).collect::<Option<_>>()?,
            count: number("nprocs")?,
            info: pairs("info")?,
        });
        if self.request.preput.is_empty() {
            self.request.preput = pairs("preput")?;
        }
        (self.request.folder, self.is_ours) = (value("folder"), is_encoded);
        Some(number("spawnssofar") >= number("totspawns"))
    }
}
