//! Answers that a shell or a build system will read.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;

/// Writes a command's whole answer. A reader that has gone, as `head` does, is no failure.
pub fn print(answer: &[u8]) -> Result<ExitCode> {
    match std::io::stdout().write_all(answer) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// `word` as a POSIX shell reads it back.
///
/// It takes double quotes, which start after a compiler flag's name, as in `-I"/my files"`: that is
/// the only form that CMake's FindMPI understands.
pub fn quoted(word: &OsStr) -> Vec<u8> {
    let word = word.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.to_vec();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes()));
    let (flag, value) = word.split_at(flag.map_or(0, str::len));
    let mut text = [flag, b"\""].concat();
    for &byte in value {
        text.extend(b"\"$\\`".contains(&byte).then_some(b'\\'));
        text.push(byte);
    }
    text.push(b'"');
    text
}
