//! Where an archive goes. It is an anchor `NAME.otf2`, a file `NAME.def` and a folder `NAME`, side by side.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::destination::{UNFINISHED, cannot_write_in, folder_of, refuse_input};

/// The anchor is last, so that it appears only once the rest is there.
const ENDINGS: [&str; 3] = ["", ".def", ".otf2"];

pub struct Target {
    folder: PathBuf,
    name: OsString,
    workplace: TempDir,
}

impl Target {
    /// `output` is an anchor, or else a folder for the anchor `traces.otf2`.
    pub fn prepare(input: &Path, output: &Path) -> Result<Target> {
        ensure!(output != Path::new("-"), "OTF2 is several files, so give -o a name");
        refuse_input(input, fs::metadata(output))?;
        let (folder, name) = match output.file_stem() {
            Some(stem) if output.extension() == Some("otf2".as_ref()) && !output.is_dir() => {
                (folder_of(output), stem)
            }
            _ => (output, "traces".as_ref()),
        };
        ensure!(!folder.is_file(), "{} is not a folder", folder.display());
        let [threads, definitions, anchor] = ENDINGS.map(|it| piece(folder, name, it));
        for path in [&threads, &definitions, &anchor] {
            refuse_input(input, fs::metadata(path))?;
        }
        // `-o solver.otf2` must not cost the user the program `solver`.
        for (path, is_old) in
            [(&threads, has_only_threads(&threads)), (&definitions, definitions.is_file())]
        {
            ensure!(
                path.symlink_metadata().is_err() || (is_old && anchor.is_file()),
                "OTF2 needs the name {} too, and that is taken; give -o another name",
                path.display()
            );
        }
        let near = if folder == output && !folder.exists() { folder_of(folder) } else { folder };
        let workplace = tempfile::Builder::new().prefix(UNFINISHED).tempdir_in(near);
        let workplace = workplace.map_err(|error| cannot_write_in(near, &error))?;
        Ok(Target { folder: folder.to_owned(), name: name.to_owned(), workplace })
    }

    /// The archive is written there at first.
    pub fn workplace(&self) -> &Path {
        self.workplace.path()
    }

    pub fn name(&self) -> &OsStr {
        &self.name
    }

    pub fn commit(self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let old = piece(&self.folder, &self.name, "");
        if old.exists() {
            fs::rename(&old, piece(self.workplace(), &self.name, ".old"))?;
        }
        ENDINGS.iter().try_for_each(|ending| {
            let [from, to] =
                [self.workplace(), &self.folder].map(|it| piece(it, &self.name, ending));
            fs::rename(from, &to).with_context(|| format!("cannot make {}", to.display()))
        })
    }
}

fn piece(folder: &Path, name: &OsStr, ending: &str) -> PathBuf {
    folder.join(OsString::from_iter([name, ending.as_ref()]))
}

fn has_only_threads(folder: &Path) -> bool {
    let is_thread = |name: &str| {
        let number = name.strip_suffix(".evt").or(name.strip_suffix(".def"));
        number.is_some_and(|it| it.parse::<u64>().is_ok())
    };
    fs::read_dir(folder).is_ok_and(|mut entries| {
        entries.all(|it| it.is_ok_and(|it| it.file_name().to_str().is_some_and(is_thread)))
    })
}
