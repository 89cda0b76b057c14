//! Where muster keeps its state.

use std::path::PathBuf;

use crate::Error;

/// The XDG folders, or their stand-ins under `MUSTER_HOME`. Neither need exist yet.
pub struct Folders {
    /// For what programs depend on.
    pub data: PathBuf,
    /// For what can be deleted at any time.
    pub cache: PathBuf,
}

impl Folders {
    /// Reads `MUSTER_HOME`, `XDG_DATA_HOME`, `XDG_CACHE_HOME` and `HOME`.
    pub fn from_environment() -> Result<Self, Error> {
        let (data, cache) = if let Some(home) = variable("MUSTER_HOME") {
            let home = std::path::absolute(&home).map_err(Error::writing(&home))?;
            (home.join("data"), home.join("cache"))
        } else {
            (xdg("XDG_DATA_HOME", ".local/share")?, xdg("XDG_CACHE_HOME", ".cache")?)
        };
        Ok(Self { data: loadable(data)?, cache: loadable(cache)? })
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn xdg(name: &str, default: &str) -> Result<PathBuf, Error> {
    // The specification says to ignore a relative path.
    if let Some(folder) = variable(name).filter(|folder| folder.is_absolute()) {
        return Ok(folder.join("muster"));
    }
    let home = variable("HOME").ok_or(Error::NoHome)?;
    // Root could create it, but a home such as /nonexistent is meant to stay absent.
    if !home.is_absolute() || !home.is_dir() {
        return Err(Error::MissingHome(home));
    }
    Ok(home.join(default).join("muster"))
}

/// The dynamic loader splits its paths at `:` and `;`, expands `$`, and has no way to quote them.
fn loadable(folder: PathBuf) -> Result<PathBuf, Error> {
    let special = folder.to_string_lossy().chars().find(|character| ":;$\n".contains(*character));
    match special {
        Some(character) => Err(Error::UnusablePath { folder, character }),
        None => Ok(folder),
    }
}
