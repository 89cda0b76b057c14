//! Logins, clocks and calls between hosts.

use std::collections::{HashMap, HashSet};

use super::Severity::{Error, Warning};
use super::{Check, Findings};
use crate::{Examination, HostRecord};

/// Clocks that NTP keeps are far closer, and file times often count whole seconds.
const MAX_CLOCK_OFFSET_SECONDS: f64 = 1.0;

pub fn login(host: &HostRecord, findings: &mut Findings) {
    let Some(failure) = &host.failure else { return };
    // After the first line come quotations of ssh, which start with a bar, and then advice.
    let mut lines = failure.lines().map(str::trim);
    let headline = lines.next();
    let (quotations, advice): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with('|'));
    let problem: Vec<_> = headline.into_iter().chain(quotations).collect();
    let mend = match advice.first().filter(|line| !line.contains("muster doctor")) {
        Some(_) => advice.join("\n"),
        None => {
            format!("see that it is up and runs sshd; `ssh -v {} true` shows each step", host.name)
        }
    };
    findings.add(host, (Check::Logins, Error), problem.join("\n"), mend);
}

pub fn clock(host: &HostRecord, findings: &mut Findings) {
    let Some(clock) = host.clock else { return };
    let seconds = clock.offset_seconds.abs();
    if seconds - clock.uncertainty_seconds > MAX_CLOCK_OFFSET_SECONDS {
        let side = if clock.offset_seconds > 0.0 { "ahead of" } else { "behind" };
        let problem = format!(
            "its clock is {seconds:.0} s {side} this machine's, which confuses make and merged logs"
        );
        let mend = "as root, on both machines, run `timedatectl set-ntp true` or install chrony";
        findings.add(host, (Check::Clocks, Warning), problem, mend);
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
