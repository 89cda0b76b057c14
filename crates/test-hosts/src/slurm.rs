//! A private Slurm on the hosts.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::namespace::output_of;
use crate::{Cluster, Host, USER};

/// All hosts see this folder, which lives and dies with them.
const FOLDER: &str = "/run/cluster/slurm";

/// What Slurm's commands need in `SLURM_CONF`.
pub const SLURM_CONFIGURATION: &str = "/run/cluster/slurm/slurm.conf";

const PATIENCE: Duration = Duration::from_secs(120);

impl Cluster {
    /// Makes `host1` the login node, with the controller. The others are the nodes, with 8 CPUs and
    /// 4 GPUs each, all made up.
    pub fn start_slurm(&self) -> Result<()> {
        let (login, node_count) = (self.host(1), self.all().len() - 1);
        let run = |host: &Host, lines: &str| {
            let mut shell = host.command("sh");
            output_of(shell.args(["-ec", lines]).env("SLURM_CONF", SLURM_CONFIGURATION))
        };
        login.write(SLURM_CONFIGURATION, configuration(node_count + 1));
        let gpus = "Name=gpu File=/dev/full,/dev/null,/dev/random,/dev/zero\n";
        login.write(format!("{FOLDER}/gres.conf"), gpus);
        // slurmd loads a cgroup plugin even if nothing uses it, and this one asks for nothing.
        login.write(format!("{FOLDER}/cgroup.conf"), "CgroupPlugin=cgroup/v1\n");
        run(login, &format!("umask 77; head -c 64 /dev/urandom > {FOLDER}/key"))?;
        for (host, number) in self.all().iter().zip(1..) {
            let daemon = if number == 1 { "slurmctld" } else { "slurmd" };
            let lines = format!(
                "cd /tmp; mkdir spool
                munged --force --key-file={FOLDER}/key --socket=/tmp/munge --pid-file=/tmp/munged.pid \
                    --log-file=/tmp/munged.log --seed-file=/tmp/munge.seed
                {daemon}"
            );
            run(host, &lines)?;
        }
        let started = Instant::now();
        loop {
            let states = run(login, "sinfo --noheader --Node --format=%t").unwrap_or_default();
            if states.lines().filter(|state| *state == "idle").count() == node_count {
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, "Slurm's nodes are not idle:\n{states}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

fn configuration(last_host: usize) -> String {
    format!(
        "ClusterName=test\nSlurmctldHost=host1\nSlurmUser={USER}\nSlurmdUser={USER}\n\
         AuthInfo=socket=/tmp/munge\nMailProg=/bin/true\n\
         StateSaveLocation=/tmp/spool\nSlurmdSpoolDir=/tmp/spool\n\
         SlurmctldPidFile=/tmp/slurm.pid\nSlurmdPidFile=/tmp/slurm.pid\n\
         SlurmctldLogFile=/tmp/slurm.log\nSlurmdLogFile=/tmp/slurm.log\n\
         SlurmdParameters=config_overrides\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n\
         SelectType=select/cons_tres\nSelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=100\n\
         SchedulerParameters=batch_sched_delay=0,sched_min_interval=0\nGresTypes=gpu\n\
         NodeName=host[2-{last_host}] CPUs=8 RealMemory=4000 Gres=gpu:4\n\
         PartitionName=all Nodes=ALL Default=YES\n"
    )
}
