//! The folder with `bin/`, `include/` and `lib/`, laid out as any MPI's.

use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::modules::Modules;
use crate::unpack::{self, EXECUTABLE, Expected, READABLE};
use crate::{Abi, CarriedFile, Error, Folders, Payload, arrays, pvm};

/// Programs record this name, so it must stay for ever.
const FOLDER: &str = "prefix-v1";
/// The classic commands link to this copy of the binary, so that they outlive a move of the
/// original. It is not in `bin/`, where it would hide an upgrade from the user's `PATH`.
const COPY: &str = "libexec/muster";
/// A link to the binary that the copy was made from.
const ORIGINAL: &str = "libexec/original";

/// A prefix that holds this build's files.
pub struct Prefix {
    path: PathBuf,
    /// The interface that programs are to be built for.
    pub abi: Abi,
}

impl Prefix {
    /// Creates, mends or upgrades it.
    pub fn unpack(folders: &Folders, payload: &Payload) -> Result<Self, Error> {
        let prefix = Self::locate(folders, payload);
        let libraries = prefix.library_dir();
        unpack::carried(&libraries, payload.libraries, EXECUTABLE)?;
        unpack::carried(&libraries, payload.objects, READABLE)?;
        unpack::carried(&libraries, payload.aliases, EXECUTABLE)?;
        for library in payload.libraries.iter().filter(|it| !it.name.ends_with(".so")) {
            // The linker looks for the name without its version.
            unpack::link(&libraries.join(library.name).with_extension(""), library.name)?;
        }
        unpack::carried(&prefix.include_dir(), payload.headers, READABLE)?;

        let packages = libraries.join("pkgconfig");
        let modules = format!("-I{}", Modules::package_folder());
        for (name, abi, flags, more_libraries) in [
            ("muster.pc", Abi::Mpich, "", ""),
            ("muster-fort.pc", Abi::Mpich, modules.as_str(), "-lmpifort "),
            ("hpf.pc", Abi::Mpich, "", "-lhpf "),
            ("hpf-fort.pc", Abi::Mpich, modules.as_str(), &arrays::package_libraries()),
            ("mpi_abi.pc", Abi::Standard, "", ""),
        ] {
            let text = prefix.package_description(abi, payload.version, flags, more_libraries);
            unpack::text(&packages.join(name), &text)?;
        }
        unpack::link(&packages.join("mpi-fort.pc"), "muster-fort.pc")?;
        for alias in ["mpi.pc", "mpi-c.pc", "mpi-cxx.pc"] {
            unpack::link(&packages.join(alias), "muster.pc")?;
        }

        prefix.copy_binary()?;
        pvm::lay_out(&prefix.path, COPY)?;
        for command in payload.commands {
            unpack::link(&prefix.path.join("bin").join(command), Path::new("..").join(COPY))?;
        }
        Ok(prefix)
    }

    /// Unpacks again if the prefix exists, but does not hold this build's libraries.
    pub fn refresh(folders: &Folders, payload: &Payload) -> Result<(), Error> {
        let prefix = Self::locate(folders, payload);
        let is_current = |library: &CarriedFile| {
            Expected::of(library, EXECUTABLE).is_at(&prefix.library_dir().join(library.name))
        };
        if !payload.libraries.iter().all(is_current) && prefix.path.exists() {
            Self::unpack(folders, payload)?;
        }
        Ok(())
    }

    fn locate(folders: &Folders, payload: &Payload) -> Self {
        Self { path: folders.data.join(FOLDER).join(payload.target), abi: Abi::Mpich }
    }

    /// Its root.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that holds `mpi.h`.
    pub fn include_dir(&self) -> PathBuf {
        self.path.join(self.abi.include_dir())
    }

    /// The folder that holds the libraries.
    pub fn library_dir(&self) -> PathBuf {
        self.path.join("lib")
    }

    /// The folder that holds only PVM's libraries, under the names that linkers look for.
    pub fn pvm_library_dir(&self) -> PathBuf {
        pvm::library_dir(&self.path)
    }

    /// The file that `make` reads before a `Makefile.aimk`.
    pub fn pvm_definitions(&self) -> PathBuf {
        pvm::definitions(&self.path)
    }

    /// The folder that holds a copy of this binary, as `muster`.
    pub fn binary_dir(&self) -> PathBuf {
        self.path.join(COPY).with_file_name("")
    }

    /// Whether `folder` is the `lib/` of any user's prefix, existing or not.
    pub(crate) fn is_library_dir(folder: &Path) -> bool {
        folder.ends_with("lib") && folder.ancestors().nth(2).is_some_and(|up| up.ends_with(FOLDER))
    }

    /// If this process is a prefix's copy of a binary that has changed since, that binary.
    pub fn upgraded_binary() -> Option<PathBuf> {
        let running = std::env::current_exe().ok()?;
        let original = Self::original_of(&running)?;
        let unchanged = copy_of(&fs::metadata(&original).ok()?).is_at(&running);
        (!unchanged && holding_copy(&original).is_none()).then_some(original)
    }

    /// The binary that `binary` was copied from, if it is a prefix's copy.
    pub(crate) fn original_of(binary: &Path) -> Option<PathBuf> {
        fs::canonicalize(holding_copy(binary)?.join(ORIGINAL)).ok()
    }

    fn copy_binary(&self) -> Result<(), Error> {
        let running = std::env::current_exe().map_err(Error::OwnBinary)?;
        // Through /proc, since an upgrade may have replaced the file at that path already.
        let binary = File::open("/proc/self/exe").map_err(Error::OwnBinary)?;
        let expected = copy_of(&binary.metadata().map_err(Error::OwnBinary)?);
        let copy = self.path.join(COPY);
        if holding_copy(&running).is_none() {
            expected.put(&copy, binary)?;
            unpack::link(&self.path.join(ORIGINAL), running)?;
        } else if !copy.exists() {
            expected.put(&copy, binary)?;
        }
        Ok(())
    }

    fn package_description(
        &self,
        abi: Abi,
        version: &str,
        flags: &str,
        more_libraries: &str,
    ) -> Vec<u8> {
        let mut text = b"prefix=".to_vec();
        for &byte in self.path.as_os_str().as_bytes() {
            text.extend(b" \t\\'\"#".contains(&byte).then_some(b'\\'));
            text.push(byte);
        }
        let (headers, library) = (abi.include_dir(), abi.library());
        // pkgconf would not quote a blank in a flag that starts with -Wl,-rpath.
        let rest = format!(
            "\nincludedir=${{prefix}}/{headers}\nlibdir=${{prefix}}/lib\n\n\
             Name: muster\nDescription: muster's MPI library\nVersion: {version}\n\
             Cflags: -I${{includedir}} {flags}\n\
             Libs: -L${{libdir}} -Wl,--enable-new-dtags,-rpath,${{libdir}} {more_libraries}-l{library}\n"
        );
        text.extend(rest.bytes());
        text
    }
}

/// The prefix whose copy `binary` is, if it is one.
fn holding_copy(binary: &Path) -> Option<&Path> {
    let prefix = binary.ancestors().nth(2)?;
    // The kernel appends " (deleted)" to the path of a running copy that was replaced.
    (prefix.parent()?.ends_with(FOLDER) && binary.parent()?.ends_with("libexec")).then_some(prefix)
}

/// What a current copy of that binary looks like.
fn copy_of(binary: &Metadata) -> Expected {
    // Two builds must agree on this, so it cannot use their hashers.
    let nanoseconds = binary.mtime().wrapping_mul(1_000_000_000).wrapping_add(binary.mtime_nsec());
    Expected { length: binary.len(), fingerprint: nanoseconds as u64, mode: EXECUTABLE }
}
