//! Logins, clocks and calls between hosts.

use std::collections::{HashMap, HashSet};

use super::Severity::{Error, Warning};
use super::{Check, Findings};
use crate::{Examination, HostRecord, Way};

/// Clocks that NTP keeps are far closer, and file times often count whole seconds.
const MAX_CLOCK_OFFSET_SECONDS: f64 = 1.0;

/// Half of the life of a shared pool's pass, since another node may be as far off the other way.
const MAX_PASS_OFFSET_SECONDS: f64 = 300.0;

pub fn login(host: &HostRecord, way: Way, findings: &mut Findings) {
    let Some(failure) = &host.failure else { return };
    // After the first line come quotations of ssh, which start with a bar, and then advice.
    let mut lines = failure.lines().map(str::trim);
    let headline = lines.next();
    let (quotations, advice): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('|'));
    let problem: Vec<_> = headline.into_iter().chain(quotations).collect();
    let is_of_use = |line: &&&str| {
        !line.contains("muster doctor") && (way == Way::Ssh || !line.contains("ssh"))
    };
    let mend = match (advice.first().filter(is_of_use), way) {
        (Some(_), _) => advice.join("\n"),
        (None, Way::Ssh) => {
            format!("see that it is up and runs sshd; `ssh -v {} true` shows each step", host.name)
        }
        (None, Way::Pool) => {
            "see that it is up; `muster nodes` shows whether it reports".to_owned()
        }
        (None, Way::Slurm) => format!("see that it is up, with `scontrol show node {}`", host.name),
        (None, Way::Local) => "see whether `muster run --local true` works".to_owned(),
    };
    findings.add(host, (Check::Logins, Error), problem.join("\n"), mend);
}

pub fn clock(host: &HostRecord, has_passes: bool, findings: &mut Findings) {
    let Some(clock) = host.clock else { return };
    let seconds = clock.offset_seconds.abs();
    if seconds - clock.uncertainty_seconds > MAX_CLOCK_OFFSET_SECONDS {
        let side = if clock.offset_seconds > 0.0 { "ahead of" } else { "behind" };
        let (severity, effect) = match has_passes && seconds > MAX_PASS_OFFSET_SECONDS {
            true => (Error, "and a shared pool refuses users between machines 10 minutes apart"),
            false => (Warning, "which confuses make and merged logs"),
        };
        let problem = format!("its clock is {seconds:.0} s {side} this machine's, {effect}");
        let mend = "as root, on both machines, run `timedatectl set-ntp true` or install chrony";
        findings.add(host, (Check::Clocks, severity), problem, mend);
    }
}

pub fn calls(examination: &Examination, findings: &mut Findings) {
    let mend = match examination.ports.as_str() {
        "any" => "let TCP through the firewall between the hosts, or open a range of ports and \
            name it with `--ports`; `--network` picks another network"
            .to_owned(),
        ports => format!(
            "let TCP ports {ports} through the firewall between the hosts; \
             `--network` picks another network"
        ),
    };
    // A host that failed meanwhile has a finding of its own.
    let living = || examination.hosts.iter().filter(|host| host.failure.is_none());
    let names: HashSet<_> = living().map(|host| &host.name).collect();
    let mut tried_and_failed = HashMap::<_, [usize; 2]>::new();
    for call in living().flat_map(|host| &host.calls) {
        let [tried, failed] = tried_and_failed.entry(&call.to).or_default();
        (*tried, *failed) = (*tried + 1, *failed + usize::from(call.address.is_none()));
    }
    for host in living() {
        if let Some(error) = &host.listen_error {
            let mend = "choose a `--network` that every host has, and `--ports` that are free";
            findings.add(
                host,
                (Check::Network, Error),
                format!("ranks cannot listen: {error}"),
                mend,
            );
        }
        let failed: Vec<_> =
            host.calls.iter().filter(|it| it.address.is_none() && names.contains(&it.to)).collect();
        // One finding then says it, and not one for each host that the others do reach.
        let others_reach = |name| tried_and_failed[name][0] > tried_and_failed[name][1];
        let is_walled_in = failed.len() > 1
            && failed.len() == host.calls.len()
            && failed.iter().any(|call| others_reach(&call.to));
        for call in if is_walled_in { &failed[..1] } else { &failed } {
            let whom = if is_walled_in { "any other host, such as " } else { "" };
            let problem =
                format!("ranks cannot reach {whom}{} ({})", call.to, call.failures.join("; "));
            findings.add(host, (Check::Network, Error), problem, &mend);
        }
    }
}
