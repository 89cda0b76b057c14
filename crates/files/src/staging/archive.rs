//! A folder as bytes, which can be kept.
//!
//! After [`HEADER`] come batches of pieces, each behind its length in four little-endian bytes, and
//! then a length of 0. A queue keeps these over an upgrade, so a new encoding needs a new header.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::protocol::Piece;
use crate::report::{Outcome, Progress};
use crate::ship::without_muster;
use crate::sink::{Folder, Sink, Top};
use crate::source::{Item, Stream, Walk};

const HEADER: &[u8] = b"muster-archive-1\n";
/// A batch of links, each with a long target, is the largest.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// Gives an archive, a part at a time.
pub struct Packer {
    stream: Stream,
    /// What comes before the next batch, until the end has been given.
    lead: Option<&'static [u8]>,
    /// How far it has come.
    pub progress: Progress,
}

impl Packer {
    /// Of all in `folder`.
    pub fn of_contents(folder: &Path) -> Result<Packer, Error> {
        Ok(Packer::new(Walk::new(Item::inside(folder)?)))
    }

    /// Of `part` and the way there from `top`, but without muster's `own` folders. Each of `extras` is
    /// a file, and the relative path that it gets.
    pub fn of_inputs(
        folder: Option<(&Path, &Path)>,
        extras: Vec<(PathBuf, PathBuf)>,
        own: Vec<PathBuf>,
    ) -> Result<Packer, Error> {
        let mut items = Vec::new();
        if let Some((top, part)) = folder {
            items = match part.strip_prefix(top) {
                Ok(way) if top != part => vec![Item { name: way.into(), ..Item::named(part)? }],
                _ => Item::inside(top)?,
            };
        }
        for (path, name) in extras {
            items.push(Item { name, ..Item::named(&path)? });
        }
        Ok(Packer::new(without_muster(Walk::new(items), own)))
    }

    fn new(walk: Walk) -> Packer {
        let stream = Stream::new(walk);
        let progress = Progress { total: stream.total(), ..Progress::default() };
        Packer { stream, lead: Some(HEADER), progress }
    }

    /// What has been left out so far, on purpose or not.
    pub fn outcome(&self) -> &Outcome {
        &self.stream.outcome
    }
}

impl Iterator for Packer {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        let (lead, batch) = (self.lead?, self.stream.next_batch());
        self.progress.done.add(Piece::tally(&batch));
        self.lead = (!batch.is_empty()).then_some(&[]);
        let body = if batch.is_empty() { Vec::new() } else { muster_wire::encode(&batch) };
        Some([lead, &(body.len() as u32).to_le_bytes(), &body].concat())
    }
}

/// Takes an archive in parts of any size. Nothing in it can land outside the folder.
pub struct Unpacker {
    sink: Sink,
    unread: Vec<u8>,
    has_begun: bool,
    has_ended: bool,
}

impl Unpacker {
    /// It makes `folder` if that is missing.
    pub fn new(folder: &Path) -> Result<Unpacker, Error> {
        let root = Folder::make(folder).map_err(Error::writing(folder))?;
        let sink = Sink::new(root, folder, Top::Inside);
        Ok(Unpacker { sink, unread: Vec::new(), has_begun: false, has_ended: false })
    }

    /// Writes what the next `bytes` complete. The first file that cannot be written is an error.
    pub fn take(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let damaged = || Error::from_text("the archive is damaged, or of a later release");
        self.unread.extend_from_slice(bytes);
        let mut rest = &self.unread[..];
        if !self.has_begun {
            let Some((header, after)) = rest.split_at_checked(HEADER.len()) else { return Ok(()) };
            (self.has_begun, rest) =
                (true, (header == HEADER).then_some(after).ok_or_else(damaged)?);
        }
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            if length > MAX_BATCH_BYTES || self.has_ended {
                return Err(damaged());
            }
            let Some((body, after)) = after.split_at_checked(length) else { break };
            (self.has_ended, rest) = (length == 0, after);
            if !self.has_ended {
                let batch: Vec<Piece> = muster_wire::decode(body).map_err(|_| damaged())?;
                batch.into_iter().try_for_each(|it| self.sink.take(it)).map_err(|_| damaged())?;
            }
        }
        self.unread.drain(..self.unread.len() - rest.len());
        self.sink.outcome.errors.listed.first().map_or(Ok(()), |it| Err(Error::from_text(it)))
    }

    /// It fails unless the whole archive has come.
    pub fn finish(self) -> Result<Outcome, Error> {
        match self.has_ended && self.sink.check_whole().is_ok() {
            true => Ok(self.sink.outcome),
            false => Err(Error::from_text("the archive was cut short")),
        }
    }
}
