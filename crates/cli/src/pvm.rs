//! Finds the program that a PVM task spawns.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use muster_job::{Architecture, Lookup, Program};
use muster_prefix::{architecture_of, is_executable};

/// For a name that has no file yet, as when the parent was run from its source.
const SOURCE_ENDINGS: [&str; 6] = ["c", "cpp", "cc", "f", "f90", "F"];

/// It looks beside the parent, in PVM's folders, on `PATH` and in the working folders, and takes the first file that
/// suits `architecture`. `base` is the run's folder. `None` also means that no task has asked.
pub fn locate(
    architecture: &Architecture,
    program: &Program,
    lookup: &Lookup,
    base: &Path,
) -> Option<PathBuf> {
    let (beside, caller) =
        (base.join(lookup.beside_task.as_ref()?), base.join(&lookup.caller_folder));
    let variable = |name: &str| crate::program::variable(program, name).filter(|it| !it.is_empty());
    let listed =
        |list: Option<OsString>| Vec::from_iter(list.iter().flat_map(std::env::split_paths));
    let home = PathBuf::from(variable("HOME").unwrap_or_default());
    let roots = [Some(home.join("pvm3")), variable("PVM_ROOT").map(PathBuf::from)];
    let usual =
        roots.into_iter().flatten().map(|root| root.join("bin").join(architecture.pvm_name()));
    let working =
        program.folder.iter().map(|folder| base.join(folder)).chain([caller, base.into()]);

    let mut folders = vec![beside];
    folders.extend(
        listed(lookup.search_path.clone())
            .into_iter()
            .chain(listed(variable("PVM_PATH")))
            .chain(usual),
    );
    if program.executable.as_bytes().contains(&b'/') {
        // PVM's daemon works in the home folder.
        folders.splice(..0, working.clone());
        folders.push(home);
    } else {
        folders.extend(listed(variable("PATH")).into_iter().chain(working.clone()));
    }
    let files = Vec::from_iter(
        folders
            .iter()
            .map(|it| base.join(it).join(&program.executable))
            .filter(|it| is_executable(it)),
    );
    let suits = |file: &&PathBuf| architecture_of(file).is_none_or(|its| its == *architecture);
    let mut sources = working.flat_map(|folder| {
        SOURCE_ENDINGS.map(|ending| {
            PathBuf::from(
                [folder.join(&program.executable).as_os_str(), ending.as_ref()].join(".".as_ref()),
            )
        })
    });
    let file = files.iter().find(suits).cloned().or_else(|| sources.find(|it| it.is_file()));
    file.or(files.into_iter().next()).map(|it| it.components().collect())
}
