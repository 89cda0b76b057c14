//! What kind of machine a host is, and how a program's path depends on that.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::{Deserialize, Serialize};

/// In a program's path, this stands for each host's [`Architecture`].
const MARK: &[u8] = b"{arch}";

/// A family of processors, as `uname -m` prints it. `i386` to `i686` are all `i686`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Architecture(String);

impl Architecture {
    /// The one that `uname -m`, or the start of a Rust target, calls `name`.
    pub fn named(name: &str) -> Architecture {
        Architecture(String::from(match name {
            "i386" | "i486" | "i586" => "i686",
            "powerpc64" => "ppc64",
            "powerpc64le" => "ppc64le",
            "riscv64gc" => "riscv64",
            "armv7" => "armv7l",
            other => other,
        }))
    }

    /// Its name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What PVM calls Linux on it, as in `PVM_ARCH`. The names of 64-bit machines other than x86's
    /// are muster's own, since PVM gave them one name or none.
    pub fn pvm_name(&self) -> &'static str {
        match self.as_str() {
            "x86_64" => "LINUX64",
            "i686" => "LINUX",
            "armv7l" => "LINUXARM",
            "aarch64" => "LINUXAARCH64",
            "s390x" => "LINUXS390X",
            "ppc64" => "LINUXPPC64",
            "ppc64le" => "LINUXPPC64LE",
            "riscv64" => "LINUXRISCV64",
            _ => "UNKNOWN",
        }
    }

    /// Whether `path` has an `{arch}`.
    pub fn is_wanted_by(path: &OsStr) -> bool {
        find_mark(path.as_bytes()).is_some()
    }

    /// `path` with its name for each `{arch}`.
    pub fn fill_in(&self, path: &OsStr) -> OsString {
        let (mut filled, mut rest) = (Vec::new(), path.as_bytes());
        while let Some(position) = find_mark(rest) {
            filled.extend([&rest[..position], self.0.as_bytes()].concat());
            rest = &rest[position + MARK.len()..];
        }
        OsString::from_vec([&filled, rest].concat())
    }
}

fn find_mark(path: &[u8]) -> Option<usize> {
    path.windows(MARK.len()).position(|window| window == MARK)
}

impl fmt::Display for Architecture {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// Hosts with equal platforms can run each other's programs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Platform {
    /// Its processor.
    pub architecture: Architecture,
    /// Its C library's name and version, such as `glibc 2.36`.
    pub c_library: String,
}

impl Platform {
    /// What GNU's `config.guess` prints there, such as `x86_64-pc-linux-gnu`.
    pub fn triple(&self) -> String {
        let (processor, vendor, interface) = match self.architecture.as_str() {
            name @ ("x86_64" | "i686") => (name, "pc", "gnu"),
            name @ "s390x" => (name, "ibm", "gnu"),
            name @ "armv7l" => (name, "unknown", "gnueabihf"),
            "ppc64" => ("powerpc64", "unknown", "gnu"),
            "ppc64le" => ("powerpc64le", "unknown", "gnu"),
            name => (name, "unknown", "gnu"),
        };
        format!("{processor}-{vendor}-linux-{interface}")
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} with {}", self.architecture, self.c_library)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_machine_has_the_name_that_config_guess_gives_it() {
        for (name, triple) in [
            ("x86_64", "x86_64-pc-linux-gnu"),
            ("i586", "i686-pc-linux-gnu"),
            ("aarch64", "aarch64-unknown-linux-gnu"),
            ("s390x", "s390x-ibm-linux-gnu"),
        ] {
            let architecture = Architecture::named(name);
            assert_eq!(Platform { architecture, c_library: String::new() }.triple(), triple);
        }
    }

    #[test]
    fn every_mark_in_a_path_is_filled_in_and_no_other_brace() {
        let filled = Architecture::named("s390x").fill_in("{arch}/{a}/x.{arch}{arch".as_ref());
        assert_eq!(filled, "s390x/{a}/x.s390x{arch");
    }
}
