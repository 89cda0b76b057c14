//! Makes a backup the manager's store.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use crate::home::{create_private, failure};
use crate::store::Store;
use crate::{Daemon, Error, Home};

fn incoming(home: &Home) -> PathBuf {
    home.own_folder_in("hosts").join("backup.db")
}

pub fn receive(home: &Home, offset: u64, bytes: &[u8]) -> Result<(), Error> {
    let path = incoming(home);
    let file =
        File::options().create(true).write(true).truncate(offset == 0).mode(0o600).open(&path);
    file.and_then(|file| file.write_all_at(bytes, offset)).map_err(failure(&path))
}

/// Checks what was received, and only then has the manager stopped. The store that was there is kept.
pub fn put_in_place(home: &Home, stop: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    let (backup, store) = (incoming(home), home.store_file(Daemon::Manager));
    let checked = Store::open(&backup).and_then(|(store, _)| store.close());
    if let Err(error) = checked {
        let _ = fs::remove_file(&backup);
        let cause = if let Error::File(_, cause) = error { cause } else { error.to_string() };
        return Err(Error::Refused(format!("the backup is of no use: {cause}")));
    }
    stop()?;
    let folder = home.folder_of(Daemon::Manager);
    create_private(&folder)?;
    let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string().replace(':', "");
    // The last changes may be in SQLite's log alone, which it finds by the file's name.
    for ending in ["db", "db-wal", "db-shm"] {
        let old = store.with_extension(ending);
        if old.exists() {
            let kept = folder.join(format!("store-until-{now}.{ending}"));
            fs::rename(&old, kept).map_err(failure(&old))?;
        }
    }
    fs::rename(&backup, &store).map_err(failure(&store))
}
