//! A pool's manager, its nodes' states, and their means of keeping limits.

use muster_cluster::{Enforcement, Means};
use muster_sched::NodeState;

use super::Severity::{Error, Note, Warning};
use super::{Check, Findings};
use crate::{NodeRecord, PoolRecord};

pub fn manager(pool: &PoolRecord, findings: &mut Findings) {
    let Some(failure) = &pool.manager_failure else {
        if pool.nodes.is_empty() {
            let problem = "the pool has no node, so only this machine was examined";
            findings.add_for(&pool.manager, (Check::Pool, Error), problem, "`muster up` adds some");
        }
        return;
    };
    let (cause, mend) = failure.split_once('\n').unwrap_or((failure, "ask the pool's owner"));
    let (severity, effect) = match &pool.load_server {
        Some(server) => (Warning, format!("the load server on {server} places runs meanwhile")),
        None => (Error, "so only this machine was examined".to_owned()),
    };
    let problem = format!("{cause}\n{effect}");
    findings.add_for(&pool.manager, (Check::Pool, severity), problem, mend.trim());
}

pub fn node(node: &NodeRecord, pool: &PoolRecord, findings: &mut Findings) {
    let mut add = |severity, problem: &str, mend: &str| {
        findings.add_for(&node.name, (Check::Pool, severity), problem, mend)
    };
    let up = if pool.shared { "`muster up --shared`, as root," } else { "`muster up`" };
    let obstacle = format!("it {}", node.obstacle.as_deref().unwrap_or("takes no job"));
    match node.state {
        NodeState::Up => {}
        NodeState::Drained => add(Note, &obstacle, "`muster resume NODE` lets it take jobs again"),
        NodeState::Unhealthy => {
            add(Warning, &obstacle, "mend what the health check finds, and it returns by itself")
        }
        NodeState::Down => {
            let mend = format!("see that the machine is up; {up} starts its daemon again");
            return add(Error, "it is down: its daemon does not report", &mend);
        }
    }
    if node.release != pool.release {
        let problem = "it runs another release of muster, so it takes no run from this machine";
        add(Error, problem, &format!("{up} brings it this one, and running jobs go on"));
    } else if let Some(sentence) = &node.left_out {
        let mend = "let this machine reach the port of its daemon through the firewall";
        add(Error, sentence, mend);
    }
    means(&node.name, &node.means, findings);
}

fn means(name: &str, means: &Means, findings: &mut Findings) {
    let Some(remark) = &means.remark else { return };
    let effects = [
        (means.cpus == Enforcement::Affinity, "a job can widen its set of processors"),
        (means.memory == Enforcement::Watch, "a job can pass its memory between two looks"),
    ];
    let mut effects = Vec::from_iter(effects.into_iter().filter(|it| it.0).map(|it| it.1));
    if effects.is_empty() {
        effects.push("a job can use other jobs' GPUs");
    }
    let (cause, mend) = remark.rsplit_once("; ").unwrap_or((remark, "give its daemon a cgroup"));
    let problem = format!("without a cgroup, {}\n{cause}", effects.join(", and "));
    findings.add_for(name, (Check::Means, Note), problem, mend);
}
