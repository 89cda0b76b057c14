//! An array in one file: its elements in their order, little-endian, with nothing between. Each rank moves one stretch.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::agreement::Call;
use crate::flat::Flat;
use crate::store::{Elements, Store};
use crate::{Array, Kind, Result, logical};

impl Array {
    /// From `offset` bytes on. What lies before that stays, and the file ends with the array.
    pub fn write(&self, path: &Path, offset: u64) -> Result<()> {
        let (mut call, end) = self.begin_transfer("WRITE", path, offset)?;
        let failed = |error: io::Error| format!("cannot write {}: {error}", path.display());
        let create =
            || File::options().write(true).create(true).truncate(false).open(path)?.set_len(end);
        call.agree(if self.team.rank() == 0 { create().map_err(failed) } else { Ok(()) })?;
        let flat = Flat::of(&self.layout, &self.team);
        let mut stretch = logical::as_numbers(flat.elements(self)?, self.kind, self.kind);
        if cfg!(target_endian = "big") {
            stretch = Elements::Copied(swapped(stretch.into_store(), self.kind));
        }
        let write = || {
            let file = File::options().write(true).open(path)?;
            file.write_all_at(&stretch, offset + flat.own().start * self.kind.bytes() as u64)?;
            // A network's file system may tell of a failure only now.
            file.sync_data()
        };
        call.agree(if stretch.is_empty() { Ok(()) } else { write().map_err(failed) })
    }

    /// The array is left as it was if any rank cannot read its stretch.
    pub fn read(&mut self, path: &Path, offset: u64) -> Result<()> {
        let (mut call, end) = self.begin_transfer("READ", path, offset)?;
        let flat = Flat::of(&self.layout, &self.team);
        let mut stretch = Store::new(flat.own_count() * self.kind.bytes());
        let mut read = || {
            let file = File::open(path)?;
            match file.metadata()?.len() {
                length if length < end => Err(io::Error::other(format!(
                    "it has {length} bytes, but the array would end at {end}"
                ))),
                _ => file.read_exact_at(
                    &mut stretch,
                    offset + flat.own().start * self.kind.bytes() as u64,
                ),
            }
        };
        call.agree(read().map_err(|error| format!("cannot read {}: {error}", path.display())))?;
        if cfg!(target_endian = "big") {
            stretch = swapped(stretch, self.kind);
        }
        if self.kind == Kind::Bool {
            stretch.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        }
        let value = flat.restore(stretch, self.kind, self.layout.bare())?;
        self.assign(&value)
    }

    /// With the offset of the array's end. Hosts may know one file by different paths.
    fn begin_transfer(&self, name: &str, path: &Path, offset: u64) -> Result<(Call, u64)> {
        let mut call = Call::on(name, self);
        call.note([offset]);
        let end = offset
            .checked_add(self.layout.size() * self.kind.bytes() as u64)
            .filter(|&end| end <= i64::MAX as u64);
        let end =
            call.agree(end.ok_or_else(|| {
                format!("the offset in {} is negative or too large", path.display())
            }))?;
        Ok((call, end))
    }
}

fn swapped(mut store: Store, kind: Kind) -> Store {
    store.chunks_exact_mut(kind.part().bytes()).for_each(<[u8]>::reverse);
    store
}
