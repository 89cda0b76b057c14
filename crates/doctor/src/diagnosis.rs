//! Judges an examination. It does no I/O.

mod network;
mod pool;
mod resources;
mod software;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Examination, HostRecord};

/// A subject of the examination.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Whether a pool's manager answers, and its nodes take jobs.
    Pool,
    /// Whether each host can be reached and starts muster.
    Logins,
    /// glibc, the kernel, and compilers for other architectures.
    Versions,
    /// User and group ids.
    Ids,
    /// Whether the working folder is shared.
    Folders,
    /// Room for temporary files, shared memory and muster's own files.
    Scratch,
    /// How far the clocks are apart.
    Clocks,
    /// The limits of a login.
    Limits,
    /// Whether ranks could reach each other.
    Network,
    /// libpmix and libfabric.
    Libraries,
    /// How a pool's nodes keep jobs to their shares.
    Means,
}

impl Check {
    /// All of them, in the order of a report.
    pub const ALL: [Check; 11] = [
        Check::Pool,
        Check::Logins,
        Check::Versions,
        Check::Ids,
        Check::Folders,
        Check::Scratch,
        Check::Clocks,
        Check::Limits,
        Check::Network,
        Check::Libraries,
        Check::Means,
    ];
}

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Jobs on these hosts fail.
    Error,
    /// Some jobs fail, or are slow.
    Warning,
    /// It matters only to a job of the kind that it names.
    Note,
}

/// Something that is wrong in the same way on some hosts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// Its subject.
    pub check: Check,
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong. It may have several lines.
    pub problem: String,
    /// What to do about it.
    pub mend: String,
    /// Where it is wrong.
    pub hosts: Vec<String>,
}

/// Collects findings, and joins those that are alike.
#[derive(Default)]
struct Findings(BTreeMap<Finding, Vec<String>>);

impl Findings {
    fn add(
        &mut self,
        host: &HostRecord,
        kind: (Check, Severity),
        problem: impl Into<String>,
        mend: impl Into<String>,
    ) {
        self.add_for(&host.name, kind, problem, mend)
    }

    fn add_for(
        &mut self,
        name: &str,
        (check, severity): (Check, Severity),
        problem: impl Into<String>,
        mend: impl Into<String>,
    ) {
        let (problem, mend) = (problem.into(), mend.into());
        let finding = Finding { check, severity, problem, mend, hosts: Vec::new() };
        self.0.entry(finding).or_default().push(name.to_owned());
    }
}

/// All that is wrong, in the order of [`Check::ALL`].
pub fn diagnose(examination: &Examination) -> Vec<Finding> {
    let mut findings = Findings::default();
    if let Some(record) = &examination.pool {
        pool::manager(record, &mut findings);
        record.nodes.iter().for_each(|node| pool::node(node, record, &mut findings));
    }
    let way = examination.reached_by;
    let has_passes = examination.pool.as_ref().is_some_and(|pool| pool.shared);
    for host in &examination.hosts {
        network::login(host, way, &mut findings);
        network::clock(host, has_passes, &mut findings);
        resources::working_folder(host, &examination.working_folder, &mut findings);
        if let Some(vitals) = &host.vitals {
            let (there, here) = (&vitals.system, &examination.controller);
            software::versions(host, there, here, &mut findings);
            software::ids(host, there, here, &mut findings);
            software::libraries(host, &vitals.equipment, &mut findings);
            vitals
                .scratch
                .iter()
                .for_each(|folder| resources::scratch(host, folder, &mut findings));
            resources::limits(host, vitals, &here.limits, way, &mut findings);
        }
    }
    software::compilers(examination, &mut findings);
    network::calls(examination, &mut findings);
    findings.0.into_iter().map(|(finding, hosts)| Finding { hosts, ..finding }).collect()
}

#[cfg(test)]
mod tests;
