//! Where an export goes. A file gets its name only once it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempPath;

/// How the name of an unfinished export starts.
pub const UNFINISHED: &str = ".muster-export-";

pub type Out = BufWriter<File>;

pub struct Destination {
    file: File,
    /// Its name now, and at the end. A pipe or a device is written in place.
    names: Option<(TempPath, PathBuf)>,
}

impl Destination {
    pub fn open(input: &Path, output: &Path, is_text: bool) -> Result<Destination> {
        if output == Path::new("-") {
            ensure!(
                is_text || !io::stdout().is_terminal(),
                "this format is not text, so give -o a file, or use a pipe"
            );
            let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
            refuse_input(input, file.metadata())?;
            return Ok(Destination { file, names: None });
        }
        refuse_input(input, fs::metadata(output))?;
        let old = fs::metadata(output).ok();
        if old.as_ref().is_some_and(|it| !it.is_file()) {
            return Ok(Destination { file: File::create(output)?, names: None });
        }
        // A link stays one.
        let path = fs::canonicalize(output).unwrap_or_else(|_| output.to_owned());
        let permissions = old.map_or(Permissions::from_mode(0o666), |it| it.permissions());
        let folder = folder_of(&path);
        let (file, unfinished) = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .permissions(permissions)
            .tempfile_in(folder)
            .map_err(|error| cannot_write_in(folder, &error))?
            .into_parts();
        Ok(Destination { file, names: Some((unfinished, path)) })
    }

    /// `write` also gets a folder for temporary files: the output's if possible, as `/tmp` is often memory.
    pub fn fill(self, write: impl FnOnce(&mut Out, &Path) -> io::Result<()>) -> Result<()> {
        let folder =
            self.names.as_ref().map_or_else(std::env::temp_dir, |it| folder_of(&it.1).to_owned());
        let mut out = BufWriter::with_capacity(1 << 18, self.file);
        match write(&mut out, &folder).and_then(|()| out.flush()) {
            // As after `| head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            outcome => outcome?,
        }
        let Some((unfinished, path)) = self.names else { return Ok(()) };
        unfinished.persist(path).map_err(|it| it.error).context("cannot give the file its name")
    }
}

pub fn refuse_input(input: &Path, output: io::Result<fs::Metadata>) -> Result<()> {
    let [input, output] =
        [fs::metadata(input), output].map(|it| it.ok().map(|it| (it.dev(), it.ino())));
    ensure!(input.is_none() || input != output, "that would overwrite it; give -o another name");
    Ok(())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `tempfile`'s own message names a file that the user has never heard of.
pub fn cannot_write_in(folder: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot write in the folder {}: {}", folder.display(), error.kind())
}
