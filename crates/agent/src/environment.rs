//! The variables that a rank starts with.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use muster_job::{PROFILE_VARIABLE, RANK_ALIAS_VARIABLE, TRACE_VARIABLE};
use muster_trace::SOCKET_VARIABLE;

/// Variables that set how many threads a program runs.
pub const THREAD_COUNTS: [&str; 5] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "RAYON_NUM_THREADS",
];

/// Lists the `NAME=value` of each default that muster has set, so that a job which a rank starts
/// can tell them from the user's settings.
const DEFAULTS: &str = "MUSTER_DEFAULTS";

/// What `torchrun` gives its ranks about their meeting place. The first shows that it was there.
const TORCHRUNS: [&str; 4] =
    ["TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE", "MASTER_ADDR", "MASTER_PORT"];

const GMON_VARIABLE: &str = "GMON_OUT_PREFIX";

pub type Variables = Vec<(&'static str, String)>;

/// Where a rank stands in its job.
#[derive(Default)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub local_rank: u32,
    pub local_size: u32,
    pub host: u32,
    pub host_count: u32,
    pub pmi_descriptor: RawFd,
    /// Which protocols it is offered.
    pub pmi1: bool,
    pub pmix: bool,
}

impl Identity {
    /// Its `NAME=value` strings, less those that `environment` has.
    pub fn encode(&self, environment: &Environment) -> io::Result<Vec<CString>> {
        let mut variables = [&self.own_variables()[..], &self.torch_variables()].concat();
        if self.pmi1 {
            variables.extend([("PMI_RANK", self.rank), ("PMI_SIZE", self.size)]);
        }
        if self.pmix {
            variables.push(("PMIX_RANK", self.rank));
        }
        variables.extend(environment.rank_alias().map(|name| (name, self.rank)));
        variables.retain(|(name, _)| environment.get(name).is_none());
        let encode = |(name, value)| Ok(CString::new(format!("{name}={value}"))?);
        // A program that was built with -pg then writes gmon.out.RANK.PID.
        let counts = (self.size > 1 && environment.get(GMON_VARIABLE).is_none())
            .then(|| Ok(CString::new(format!("{GMON_VARIABLE}=gmon.out.{}", self.rank))?));
        variables.into_iter().map(encode).chain(counts).collect()
    }

    fn own_variables(&self) -> [(&'static str, u32); 6] {
        [
            ("MUSTER_RANK", self.rank),
            ("MUSTER_SIZE", self.size),
            ("MUSTER_LOCAL_RANK", self.local_rank),
            // It is there without PMI-1 too, so that a library which wants that is noticed.
            ("PMI_FD", self.pmi_descriptor as u32),
            // MPICH's launcher sets these two, and wrapper scripts read them.
            ("MPI_LOCALRANKID", self.local_rank),
            ("MPI_LOCALNRANKS", self.local_size),
        ]
    }

    fn torch_variables(&self) -> [(&'static str, u32); 6] {
        [
            ("RANK", self.rank),
            ("WORLD_SIZE", self.size),
            ("LOCAL_RANK", self.local_rank),
            ("LOCAL_WORLD_SIZE", self.local_size),
            ("GROUP_RANK", self.host),
            ("GROUP_WORLD_SIZE", self.host_count),
        ]
    }
}

/// How many threads a rank would be told to run, with `overrides` on this process's variables.
pub fn thread_count(overrides: &[(OsString, OsString)]) -> usize {
    Environment::new(std::env::vars_os(), overrides).thread_count()
}

/// What all ranks of one program have in common.
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// `inherited` and then `overrides`, less what describes an enclosing job.
    pub fn new(
        inherited: impl Iterator<Item = (OsString, OsString)>,
        overrides: &[(OsString, OsString)],
    ) -> Environment {
        let mut environment = Environment(inherited.collect());
        environment.forget_enclosing_job();
        environment.0.extend(overrides.iter().cloned());
        environment.remove(Identity::default().own_variables().map(|(name, _)| name));
        environment.remove(["PMI_RANK", "PMI_SIZE", "PMIX_RANK", TRACE_VARIABLE, PROFILE_VARIABLE]);
        environment.remove_rank_alias();
        environment
    }

    fn rank_alias(&self) -> Option<&str> {
        self.get(RANK_ALIAS_VARIABLE)?.to_str()
    }

    fn remove_rank_alias(&mut self) {
        if let Some(name) = self.rank_alias().map(str::to_owned) {
            self.remove([&name]);
        }
    }

    fn forget_enclosing_job(&mut self) {
        self.remove_rank_alias();
        self.remove([RANK_ALIAS_VARIABLE, SOCKET_VARIABLE]);
        let defaults = self.0.remove(OsStr::new(DEFAULTS)).unwrap_or_default();
        for (name, value) in defaults.to_string_lossy().split(';').flat_map(|it| it.split_once('='))
        {
            if self.get(name) == Some(value.as_ref()) {
                self.remove([name]);
            }
        }
        if self.get(TORCHRUNS[0]).is_some() {
            self.remove(TORCHRUNS);
        }
        self.remove(Identity::default().torch_variables().map(|(name, _)| name));
        let is_pmi = |name: &OsStr| name.as_bytes().starts_with(b"PMI_");
        self.0.retain(|name, _| !is_pmi(name) && !muster_pmix::describes_a_job(name));
    }

    pub fn remove<const COUNT: usize>(&mut self, names: [&str; COUNT]) {
        names.into_iter().for_each(|name| drop(self.0.remove(OsStr::new(name))));
    }

    pub fn set(&mut self, variables: &Variables) {
        self.0.extend(variables.iter().map(|(name, value)| (name.into(), value.into())));
    }

    /// Sets those of `defaults` that the user has not.
    pub fn set_defaults(&mut self, defaults: &Variables) {
        let mut unset = defaults.clone();
        unset.retain(|(name, _)| self.get(name).is_none());
        let record: Vec<_> = unset.iter().map(|(name, value)| format!("{name}={value}")).collect();
        unset.push((DEFAULTS, record.join(";")));
        self.set(&unset);
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// Whether any count of threads has been set.
    pub fn sets_threads(&self) -> bool {
        THREAD_COUNTS.iter().any(|name| self.get(name).is_some())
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

    fn inherit(variables: &[(&str, &str)]) -> Environment {
        Environment::new(variables.iter().map(|&(name, value)| (name.into(), value.into())), &[])
    }

    #[test]
    fn the_largest_thread_setting_counts() {
        let thread_count = |variables: &[_]| inherit(variables).thread_count();
        assert_eq!(thread_count(&[]), 1);
        assert_eq!(thread_count(&[("OMP_NUM_THREADS", "0"), ("JULIA_NUM_THREADS", "auto")]), 1);
        assert_eq!(thread_count(&[("OMP_NUM_THREADS", "4, 2"), ("MKL_NUM_THREADS", "6")]), 8);
    }

    #[test]
    fn what_another_launcher_left_goes_and_the_users_settings_stay() {
        let left = ["TORCHELASTIC_RUN_ID", "MASTER_PORT", "RANK", "PMIX_NAMESPACE", "PMI_FD"];
        let variables: Vec<_> = left.iter().chain(&["PMIX_MCA_gds"]).map(|&it| (it, "1")).collect();
        assert_eq!(inherit(&variables).encode().unwrap(), [c"PMIX_MCA_gds=1".to_owned()]);
    }
}
