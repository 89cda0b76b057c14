//! The variables that a rank starts with.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

/// Variables that set how many threads a program runs.
const THREAD_COUNTS: [&str; 5] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "RAYON_NUM_THREADS",
];

/// Where a rank stands in its job.
#[derive(Default)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub local_rank: u32,
    pub local_size: u32,
    pub pmi_descriptor: RawFd,
}

impl Identity {
    /// Its `NAME=value` strings.
    pub fn encode(&self) -> io::Result<Vec<CString>> {
        let encode = |(name, value)| Ok(CString::new(format!("{name}={value}"))?);
        self.variables().into_iter().map(encode).collect()
    }

    fn variables(&self) -> [(&'static str, u32); 8] {
        [
            ("MUSTER_RANK", self.rank),
            ("MUSTER_SIZE", self.size),
            ("MUSTER_LOCAL_RANK", self.local_rank),
            ("PMI_RANK", self.rank),
            ("PMI_SIZE", self.size),
            ("PMI_FD", self.pmi_descriptor as u32),
            // MPICH's launcher sets these two, and wrapper scripts read them.
            ("MPI_LOCALRANKID", self.local_rank),
            ("MPI_LOCALNRANKS", self.local_size),
        ]
    }
}

/// What all ranks of one program have in common.
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// This process's variables and then `overrides`, less what describes an enclosing job.
    pub fn inherit(overrides: &[(OsString, OsString)]) -> Environment {
        let is_pmi = |name: &[u8]| name.starts_with(b"PMI_") || name.starts_with(b"PMIX_");
        let inherited = std::env::vars_os().filter(|(name, _)| !is_pmi(name.as_bytes()));
        let mut variables: BTreeMap<_, _> = inherited.chain(overrides.iter().cloned()).collect();
        for (name, _) in Identity::default().variables() {
            variables.remove(OsStr::new(name));
        }
        Environment(variables)
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// How many threads a rank has been told to run.
    pub fn thread_count(&self) -> usize {
        // OpenMP takes a list, with a count for each level of nesting.
        let product = |list: &str| {
            let counts = list.split(',').filter_map(|count| count.trim().parse().ok());
            counts.fold(1, usize::saturating_mul)
        };
        let settings = THREAD_COUNTS.iter().filter_map(|name| self.get(name)?.to_str());
        settings.map(product).fold(1, usize::max)
    }

    /// Its `NAME=value` strings.
    pub fn encode(&self) -> io::Result<Vec<CString>> {
        let encode = |(name, value): (&OsString, &OsString)| {
            Ok(CString::new([name.as_bytes(), b"=", value.as_bytes()].concat())?)
        };
        self.0.iter().map(encode).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thread_count(variables: &[(&str, &str)]) -> usize {
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        Environment(variables.collect()).thread_count()
    }

    #[test]
    fn the_largest_thread_setting_counts() {
        assert_eq!(thread_count(&[]), 1);
        assert_eq!(thread_count(&[("OMP_NUM_THREADS", "0"), ("JULIA_NUM_THREADS", "auto")]), 1);
        assert_eq!(thread_count(&[("OMP_NUM_THREADS", "4, 2"), ("MKL_NUM_THREADS", "6")]), 8);
    }
}
