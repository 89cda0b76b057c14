//! `pvm_catchout`: prints the letters that bring other tasks' output.

use std::collections::BTreeMap;

use muster_pvm_talk::output::{BEGIN, END, SPAWNED};
use muster_pvm_talk::{Code, Tid};

use crate::Result;
use crate::buffers::Buffer;

/// Those letters' context, which no program can take.
pub const CONTEXT: i32 = -2;
/// A longer line is cut in two.
const MAX_LINE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Catcher {
    /// Where the tasks that are spawned from now on write to.
    pub file: Option<*mut libc::FILE>,
    /// Where they last did, for the children of earlier ones.
    last_file: Option<*mut libc::FILE>,
    /// Each task's file and its unfinished line.
    sources: BTreeMap<Tid, (*mut libc::FILE, Vec<u8>)>,
}

impl Catcher {
    pub fn direct_to(&mut self, file: *mut libc::FILE) {
        self.file = Some(file).filter(|it| !it.is_null());
        self.last_file = self.file.or(self.last_file);
    }

    /// Whether `pvm_exit` need not wait.
    pub fn is_done(&self) -> bool {
        self.file.is_none() || self.sources.is_empty()
    }

    pub fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn take(&mut self, mut letter: Buffer, shows_tids: bool) -> Result<()> {
        let ([tid, count], last_file) =
            (letter.unpack_ints()?, self.last_file.ok_or(Code::BadMsg)?);
        let (file, unfinished) = self.sources.entry(tid).or_insert((last_file, Vec::new()));
        let print = |line: &[u8]| {
            let label = if shows_tids { format!("[t{tid:x}] ") } else { String::new() };
            let bytes = [label.as_bytes(), line, b"\n"].concat();
            // SAFETY: the program keeps the file open while it catches output.
            unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), *file) };
        };
        match count {
            SPAWNED => {}
            BEGIN if shows_tids => print(b"BEGIN"),
            BEGIN => {}
            END => {
                (!unfinished.is_empty()).then(|| print(unfinished));
                shows_tids.then(|| print(b"EOF"));
            }
            _ => {
                let bytes =
                    letter.body[letter.cursor..].get(..count as usize).ok_or(Code::BadMsg)?;
                for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                    unfinished.extend(piece.strip_suffix(b"\n").unwrap_or(piece));
                    if piece.ends_with(b"\n") || unfinished.len() > MAX_LINE_BYTES {
                        print(&std::mem::take(unfinished));
                    }
                }
            }
        }
        // SAFETY: as above.
        unsafe { libc::fflush(*file) };
        if count == END {
            self.sources.remove(&tid);
        }
        Ok(())
    }
}
