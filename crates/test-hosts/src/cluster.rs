//! Bringing the hosts up and taking them down.

use std::fs;
use std::process::Child;

use anyhow::{Context, Result, ensure};

use crate::namespace::{self, Identity, Init, PRINT_ID};
use crate::settings::{self, KEY, MOST_HOSTS};
use crate::{HOME, Host, Plan, emulation};

/// Hosts that are running. They end when this is dropped, or when its process dies.
pub struct Cluster {
    outer: Init,
    hosts: Vec<Host>,
}

impl Cluster {
    pub(crate) fn start(plan: &Plan) -> Result<Self> {
        ensure!((1..=MOST_HOSTS).contains(&plan.count), "a cluster has 1 to {MOST_HOSTS} hosts");
        let needs_ids = plan.has_many_users && !namespace::is_root();
        let outer = start_outer(needs_ids).context(match needs_ids {
            true => {
                "cannot make test hosts with several users, which takes root, or else util-linux \
                 2.38, the package uidmap, and 65536 ids for you in /etc/subuid and /etc/subgid"
            }
            false => {
                "cannot make the test hosts' namespaces, which takes root or user namespaces, and \
                 the packages iproute2 and openssh-server"
            }
        })?;
        let mut cluster = Self { outer, hosts: Vec::new() };
        let public_key = fs::read_to_string(cluster.outer.path(format!("{KEY}.pub")))?;
        let starters: Result<Vec<_>> =
            (1..=plan.count).map(|number| cluster.start_host(plan, number, &public_key)).collect();
        for (number, starter) in (1..).zip(starters?) {
            let host = Host::await_sshd(plan, number, cluster.outer.id, starter);
            cluster.hosts.push(host.with_context(|| format!("cannot start host{number}"))?);
        }
        let links: String = (cluster.hosts.iter())
            .map(|host| format!("link set {} master bridge0 up\n", host.name()))
            .collect();
        fs::write(cluster.outer.path("/run/cluster/links"), links)?;
        let mut ip = namespace::enter_as_root(cluster.outer.id, cluster.outer.id);
        namespace::output_of(ip.args(["ip", "-batch", "/run/cluster/links"]))?;
        Ok(cluster)
    }

    fn start_host(&self, plan: &Plan, number: usize, public_key: &str) -> Result<Child> {
        let folder = settings::folder(number);
        fs::create_dir(self.outer.path(&folder))?;
        for (name, text) in settings::files(plan, number, self.outer.id, public_key)? {
            fs::write(self.outer.path(folder.join(name)), text)?;
        }
        let emulating = match plan.emulated.get(&number) {
            Some(&foreign) => emulation::prepare(foreign, &folder, &self.outer.path(&folder))?,
            None => String::new(),
        };
        let Identity { user, group, is_mapped } = plan.identity(number);
        let as_caller = match is_mapped {
            true => format!("unshare --map-user={user} --map-group={group}"),
            false => String::new(),
        };
        let script = format!(
            r#"{PRINT_ID}
            echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
            echo 0 > /proc/sys/net/ipv6/conf/default/accept_dad
            hostname "$0"
            ip -batch "$1/network"
            mount --no-mtab --all --fstab "$1/fstab"
            mount --no-mtab -o remount,bind,ro /
            mkdir -p {HOME}
            exec {emulating} {as_caller} /usr/sbin/sshd -D -f "$1/sshd_config" -E "$1/sshd.log""#
        );
        let mut command = namespace::enter_as_root(self.outer.id, self.outer.id);
        command.args(["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork"]);
        Init::spawn(command.args(["sh", "-ec", &script, &settings::name(number)]).arg(folder))
    }

    /// The host called `hostNUMBER`. They count from 1.
    #[track_caller]
    pub fn host(&self, number: usize) -> &Host {
        &self.hosts[number - 1]
    }

    /// Every host, in order.
    pub fn all(&self) -> &[Host] {
        &self.hosts
    }

    /// Their names with commas between, as `--hosts` takes them.
    pub fn list(&self) -> String {
        Vec::from_iter(self.hosts.iter().map(Host::name)).join(",")
    }
}

/// Makes the outer namespaces. Their first process ends when its input does, and the kernel then
/// kills all the others.
fn start_outer(maps_subordinate_ids: bool) -> Result<Init> {
    let script = format!(
        "mount --no-mtab -t tmpfs -o mode=755 cluster /run
        mkdir -p /run/cluster/home /run/sshd
        ssh-keygen -q -t ed25519 -N '' -f {KEY}
        ip link add bridge0 up type bridge
        {PRINT_ID}
        read -r _"
    );
    let mut command = namespace::bare("unshare");
    command.args((!namespace::is_root()).then_some("--map-root-user"));
    command.args(maps_subordinate_ids.then_some("--map-auto"));
    command.args(["--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child"]);
    Init::await_id(Init::spawn(command.args(["sh", "-ec", &script]))?)
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // A stopped nsenter would never reap its child, and the namespaces wait for that.
        self.hosts.iter().for_each(Host::wake_entrances);
        drop(self.outer.starter.stdin.take());
        self.hosts.drain(..).for_each(Host::await_end);
        let _ = self.outer.starter.wait();
    }
}
