//! `muster doctor`.

mod pool;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use muster_cluster::Means;
use muster_doctor::{
    Check, Examination, Finding, HostRecord, NodeRecord, Plan, Severity, Way, diagnose, examine,
    means_here,
};
use muster_network::{NETWORK_VARIABLE, PORTS_VARIABLE, PortRange, Selection};
use muster_sched::NodeState;
use muster_tree::Settings;
use serde::Serialize;

use crate::hosts::{HostFlags, Machines};
use crate::launch::working_folder;
use crate::services::Service;
use crate::table;
use crate::transfer::tidy_up_on_signals;

/// A finding names this many hosts, and counts the rest.
const HOSTS_NAMED: usize = 8;

const COLUMNS: [&str; 10] =
    ["host", "muster", "machine", "glibc", "kernel", "ids", "folder", "home", "clock", "reaches"];

const NODE_COLUMNS: [&str; 5] = ["node", "state", "processors", "memory", "gpus"];

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    hosts: HostFlags,

    /// Try these interfaces or subnets between the hosts, as `muster run` would
    #[arg(long, value_name = "LIST")]
    network: Option<Selection>,

    /// Try this range of ports between the hosts, such as 50000-50999
    #[arg(long, value_name = "RANGE")]
    ports: Option<PortRange>,

    /// Print all that was measured and found, as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    findings: Vec<Finding>,
    /// Those that a pool would have on this machine, if that was examined for want of one.
    means: Option<Means>,
    #[serde(flatten)]
    examination: Examination,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let settings = Settings { needs_all: false, ..self.hosts.settings()? };
        let (pool, machines) = match self.hosts.pool()? {
            Some(pool) => {
                let (record, machines) = pool::survey(&pool, &self.hosts.choice, &settings)?;
                (Some(record), machines)
            }
            None => (None, self.hosts.machines()?),
        };
        let reached_by = match machines {
            Machines::Here => Way::Local,
            Machines::Named(_) => Way::Ssh,
            Machines::Allocated(..) => Way::Slurm,
            Machines::Pooled(..) => Way::Pool,
        };
        let plan = Plan {
            reached_by,
            working_folder: working_folder().context("the working folder has been deleted")?,
            network: flag_or_variable(self.network, NETWORK_VARIABLE)?,
            ports: flag_or_variable(self.ports, PORTS_VARIABLE)?,
            host_timeout: settings.host_timeout,
        };
        let mut tree = machines.grow(&settings)?;
        tree.broadcast(&Service::Doctor);
        tidy_up_on_signals("")?;
        let examination = Examination { pool, ..examine(&mut tree, &plan)? };
        drop((tree, machines));
        let means = (reached_by == Way::Local && examination.pool.is_none()).then(means_here);

        let findings = diagnose(&examination);
        let ok = findings.iter().all(|finding| finding.severity != Severity::Error);
        let report = Report { ok, findings, means, examination };
        let text = if self.json { serde_json::to_string_pretty(&report)? } else { report.text() };
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::from(u8::from(!ok))),
        }
    }
}

fn flag_or_variable<T: Default + FromStr<Err: Display>>(flag: Option<T>, name: &str) -> Result<T> {
    match (flag, std::env::var(name).ok().filter(|text| !text.is_empty())) {
        (None, Some(text)) => text.parse().map_err(|error| anyhow!("{name}: {error}")),
        (flag, _) => Ok(flag.unwrap_or_default()),
    }
}

impl Report {
    fn text(&self) -> String {
        let Examination { hosts, pool, .. } = &self.examination;
        let mut lines = table::lines(&COLUMNS, hosts.iter().map(row));
        if pool.is_some() && self.examination.reached_by == Way::Local {
            lines.insert(0, "no node of the pool can be visited, so this is this machine:".into());
        }
        lines.push(String::new());
        if let Some(pool) = pool.as_ref().filter(|pool| !pool.nodes.is_empty()) {
            lines.extend(table::lines(&NODE_COLUMNS, pool.nodes.iter().map(node_row)));
            lines.push(String::new());
        }
        let applies =
            |check: &Check| pool.is_some() || ![Check::Pool, Check::Means].contains(check);
        for check in Check::ALL.into_iter().filter(applies) {
            let found: Vec<_> = self.findings.iter().filter(|it| it.check == check).collect();
            if found.is_empty() {
                let verdict = if self.was_made(check) { "ok" } else { "skipped" };
                lines.push(format!("{verdict:<8} {}", word(check)));
            }
            for finding in found {
                let hosts = name_some(&finding.hosts);
                lines.push(format!("{:<8} {}, on {hosts}:", word(finding.severity), word(check)));
                let details = format!("{}\nmend: {}", finding.problem, finding.mend);
                lines
                    .extend(details.lines().map(|line| format!("{:11}{}", "", table::tamed(line))));
            }
        }
        if let Some(Means { cpus, memory, remark, .. }) = &self.means {
            let [cpus, memory] = [cpus, memory].map(word);
            lines.push(format!(
                "\na pool's daemon here would keep processors by {cpus} and memory by {memory}"
            ));
            lines.extend(remark.iter().map(|remark| format!("  {remark}")));
        }
        lines.join("\n")
    }

    fn was_made(&self, check: Check) -> bool {
        if let (Some(pool), Check::Pool | Check::Means) = (&self.examination.pool, check) {
            return check == Check::Pool || pool.nodes.iter().any(|it| it.state != NodeState::Down);
        }
        self.examination.hosts.iter().any(|host| match check {
            Check::Network => !host.calls.is_empty(),
            Check::Clocks => host.clock.is_some(),
            Check::Folders => host.folders.is_some(),
            _ => host.vitals.is_some(),
        })
    }
}

fn node_row(node: &NodeRecord) -> Vec<String> {
    let Means { cpus, memory, gpus, .. } = node.means;
    vec![node.name.clone(), word(node.state), word(cpus), word(memory), word(gpus)]
}

fn row(host: &HostRecord) -> Vec<String> {
    let mut row = vec![host.name.clone()];
    if let Some(system) = host.vitals.as_ref().map(|vitals| &vitals.system) {
        row.extend(
            [&system.muster, &system.architecture, &system.glibc, &system.kernel]
                .map(String::clone),
        );
        row.push(format!("{}:{}", system.user_id, system.group_id));
    }
    row.extend(host.folders.iter().flat_map(|it| [it.working_folder, it.home].map(word)));
    row.extend(host.clock.map(|clock| format!("{:+.3} s", clock.offset_seconds)));
    if !host.calls.is_empty() {
        let reached = host.calls.iter().filter(|call| call.address.is_some()).count();
        row.push(format!("{reached} of {}", host.calls.len()));
    }
    row.resize(COLUMNS.len(), "-".to_owned());
    row
}

/// What JSON calls a variant.
fn word(variant: impl Serialize) -> String {
    serde_json::to_string(&variant).unwrap_or_default().trim_matches('"').replace('_', "-")
}

fn name_some(hosts: &[String]) -> String {
    match hosts.split_at_checked(HOSTS_NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => hosts.join(", "),
    }
}
