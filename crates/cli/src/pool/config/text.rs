//! A definition as a person has saved it, and as a pool keeps it.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use muster_cluster::{Definition, Format, MAX_DEFINITION_BYTES, to_pse};

use super::Form;

pub struct Checked {
    pub definition: Definition,
    /// TOML, which is as it was written if it was written so.
    pub text: String,
    /// What in it has no effect.
    pub warnings: Vec<String>,
}

/// The whole file, or enough of it to show that it is too large.
pub fn read_bytes(file: &Path) -> std::io::Result<Vec<u8>> {
    muster_agent::read_start(file, MAX_DEFINITION_BYTES + 1)
}

impl Checked {
    /// `-` is standard input.
    pub fn read(file: &Path) -> Result<Checked> {
        let (name, bytes) = if file == Path::new("-") {
            let (input, mut bytes) = (std::io::stdin(), Vec::new());
            let outcome = input.take(MAX_DEFINITION_BYTES as u64 + 1).read_to_end(&mut bytes);
            ("standard input".to_owned(), outcome.map(|_| bytes))
        } else {
            (file.display().to_string(), read_bytes(file))
        };
        Checked::new(&bytes.with_context(|| format!("cannot read {name}"))?).context(name)
    }

    pub fn new(bytes: &[u8]) -> Result<Checked> {
        ensure!(
            bytes.len() <= MAX_DEFINITION_BYTES,
            "the definition is longer than 1 MiB: name nodes by ranges, such as node[001-500]"
        );
        let text = match std::str::from_utf8(bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}').replace("\r\n", "\n"),
            Err(error) => {
                let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
                bail!("line {line} is not UTF-8: save the file in that encoding")
            }
        };
        let text = text.replace('\r', "\n").trim_end().to_owned() + "\n";
        let says_nothing = |line: &str| line.is_empty() || line.starts_with(['#', ';']);
        ensure!(
            !text.lines().map(str::trim).all(says_nothing),
            "the definition is empty, and would admit everyone\n  \
             if every setting is to have its default, write the line `format = 1`"
        );
        let format = Format::of(&text);
        let (definition, warnings) = format.read(&text)?;
        let text = if format == Format::Toml { text } else { definition.to_toml() };
        Ok(Checked { definition, text, warnings })
    }

    /// With warnings of what PSE itself would read otherwise.
    pub fn written_as(&self, form: Form) -> (String, Vec<String>) {
        match form {
            Form::Toml => (self.text.clone(), Vec::new()),
            Form::Pse => to_pse(&self.definition),
        }
    }
}
