//! Asks the user's ssh what each destination means, without connecting to any.

use std::io::Read;
use std::net::{IpAddr, ToSocketAddrs, UdpSocket};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use muster_job::Host;
use rustix::event::{PollFd, PollFlags};
use rustix::io::ioctl_fionbio;

use crate::frames::Pinned;

const MOST_THREADS: usize = 16;

/// A name for which no configuration has an entry of its own.
const ANY_HOST: &str = "any-host.invalid";

/// A host that another could log in to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Surveyed {
    /// The jump hosts before it. Only a host behind the same ones sees it as the user does.
    pub jumps: String,
    pub pinned: Pinned,
}

/// What `ssh -G` prints: a lowercase keyword and its value on each line.
struct Configuration(String);

impl Configuration {
    fn of(destination: &str, deadline: Instant) -> Option<Configuration> {
        output_of(Command::new("ssh").args(["-G", "--", destination]), deadline).map(Configuration)
    }

    fn get(&self, keyword: &str) -> Option<&str> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(keyword)?.strip_prefix(' '));
        value.filter(|&value| value != "none")
    }

    fn known_keys(&self, key_name: &str, deadline: Instant) -> String {
        let lists = ["userknownhostsfile", "globalknownhostsfile"].map(|list| self.get(list));
        let files = lists.into_iter().flatten().flat_map(str::split_whitespace);
        let look_up = |file| {
            output_of(Command::new("ssh-keygen").args(["-F", key_name, "-f", file]), deadline)
        };
        files.filter(|file| Path::new(file).is_file()).filter_map(look_up).collect()
    }
}

/// Even `ssh -G` can hang: it runs `Match exec` commands, and may look names up.
fn output_of(command: &mut Command, deadline: Instant) -> Option<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let (mut child, mut output) = (command.spawn().ok()?, Vec::new());
    let mut pipe = child.stdout.take()?;
    let _ = ioctl_fionbio(&pipe, true);
    while pipe.read_to_end(&mut output).is_err() {
        let Some(remaining) = deadline.checked_duration_since(Instant::now()) else {
            let _ = child.kill();
            break;
        };
        crate::wait(&mut [PollFd::new(&pipe, PollFlags::IN)], Some(remaining));
    }
    let status = child.wait().ok()?;
    String::from_utf8(output).ok().filter(|_| status.success())
}

/// Whether the name alone suggests this machine. It is cheap, unlike [`is_here`].
pub fn may_be_here(host: &Host) -> bool {
    names_this_machine(&host.name)
}

fn names_this_machine(name: &str) -> bool {
    if let Ok(address) = name.parse::<IpAddr>() {
        return UdpSocket::bind((address, 0)).is_ok();
    }
    let system = rustix::system::uname();
    let own = system.nodename().to_string_lossy();
    let short = own.split('.').next().unwrap_or_default();
    ["localhost", &own, short].iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// Whether a login to a host that [may be here](may_be_here) would come back to this account.
pub fn is_here(host: &Host, deadline: Instant) -> bool {
    let Some(its) = Configuration::of(&host.to_string(), deadline) else {
        return host.user.is_none();
    };
    let own_user = || output_of(Command::new("id").arg("-un"), deadline);
    // A port of its own leads to a container or through a tunnel.
    let usual_port = || {
        Configuration::of(ANY_HOST, deadline).is_some_and(|any| any.get("port") == its.get("port"))
    };
    its.get("hostname").is_some_and(names_this_machine)
        && its.get("proxyjump").or(its.get("proxycommand")).is_none()
        && own_user().is_none_or(|user| its.get("user") == Some(user.trim_end()))
        && (its.get("port") == Some("22") || usual_port())
}

/// Surveys all hosts. Those that only the top can reach, or that take past `deadline`, get `None`.
pub fn survey_all(hosts: Vec<Host>, deadline: Instant) -> Vec<Option<Surveyed>> {
    let (sender, receiver) = mpsc::channel();
    let mut surveyed = vec![None; hosts.len()];
    let work = Arc::new((hosts, AtomicUsize::new(0)));
    for _ in 0..MOST_THREADS {
        let (sender, work) = (sender.clone(), work.clone());
        // With no thread at all, the top logs in everywhere.
        let _ = std::thread::Builder::new().spawn(move || {
            crate::spawn::block_signals();
            let (hosts, next) = &*work;
            let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            positions
                .map_while(|position| Some((position, survey(hosts.get(position)?, deadline))))
                .try_for_each(|surveyed| sender.send(surveyed).ok())
        });
    }
    drop(sender);
    let remaining = || deadline.saturating_duration_since(Instant::now());
    while let Ok((position, result)) = receiver.recv_timeout(remaining()) {
        surveyed[position] = result;
    }
    surveyed
}

fn survey(host: &Host, deadline: Instant) -> Option<Surveyed> {
    let configuration = Configuration::of(&host.to_string(), deadline)?;
    let resolve = |name: &str| {
        let addresses = (name, 0).to_socket_addrs().ok()?.map(|address| address.ip());
        addresses.min_by_key(IpAddr::is_ipv6)
    };
    pin(&host.name, &configuration, resolve, |key_name| {
        configuration.known_keys(key_name, deadline)
    })
}

/// Fixes a destination by its address and its key, so that no other host can mistake it.
fn pin(
    name: &str,
    configuration: &Configuration,
    resolve: impl Fn(&str) -> Option<IpAddr>,
    known_keys: impl Fn(&str) -> String,
) -> Option<Surveyed> {
    let only_work_here = ["proxycommand", "knownhostscommand", "revokedhostkeys", "bindinterface"];
    if only_work_here.iter().any(|keyword| configuration.get(keyword).is_some()) {
        return None;
    }
    let (host_name, jumps) = (configuration.get("hostname")?, configuration.get("proxyjump"));
    // Behind a jump host, a name is for that side to resolve.
    let address = if jumps.is_some() { host_name.parse().ok() } else { Some(resolve(host_name)?) };
    let is_relative = |address: IpAddr| match address {
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local(),
        IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local(),
    };
    if address.is_some_and(is_relative) || host_name == "localhost" {
        return None;
    }
    let port = configuration.get("port")?.parse().ok()?;
    let key_name = match (configuration.get("hostkeyalias"), port) {
        (Some(alias), _) => alias.to_owned(),
        (None, 22) => host_name.to_owned(),
        (None, _) => format!("[{host_name}]:{port}"),
    };
    let known_keys = Some(known_keys(&key_name)).filter(|keys| !keys.is_empty());
    let is_unchecked = configuration.get("stricthostkeychecking") == Some("false");
    if known_keys.is_none() && !(is_unchecked && address.is_some()) {
        return None;
    }
    let pinned = Pinned {
        name: name.to_owned(),
        address: address.map_or_else(|| host_name.to_owned(), |address| address.to_string()),
        port,
        user: configuration.get("user")?.to_owned(),
        key_name,
        known_keys,
    };
    Some(Surveyed { jumps: jumps.unwrap_or_default().to_owned(), pinned })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pinned(lines: &str) -> Option<Surveyed> {
        let defaults = "user me\nhostname node\nport 22\nstricthostkeychecking ask\n";
        let resolve = |name: &str| match name {
            "node" | "stranger" => "10.0.0.5".parse().ok(),
            "tunnel" => "127.0.1.1".parse().ok(),
            _ => None,
        };
        let keys =
            |name: &str| if name == "stranger" { String::new() } else { format!("{name} key") };
        pin("alias", &Configuration(format!("{lines}\n{defaults}")), resolve, keys)
    }

    #[test]
    fn an_alias_is_pinned_to_the_users_address_and_key() {
        let Pinned { address, port, user, known_keys, .. } = pinned("port 2022").unwrap().pinned;
        assert_eq!((&*address, port, &*user), ("10.0.0.5", 2022, "me"));
        assert_eq!(known_keys.unwrap(), "[node]:2022 key");
        assert_eq!(pinned("hostkeyalias other").unwrap().pinned.key_name, "other");
    }

    #[test]
    fn what_would_mean_something_else_elsewhere_is_left_to_the_top() {
        for lines in [
            "hostname tunnel",
            "hostname unknown",
            "hostname stranger",
            "hostname stranger\nstricthostkeychecking accept-new",
            "proxycommand nc %h %p",
            "proxyjump gate\nhostname localhost",
            "proxyjump gate\nhostname 127.0.0.1",
        ] {
            assert_eq!(pinned(lines), None, "{lines}");
        }
    }

    #[test]
    fn a_name_behind_a_jump_host_is_not_resolved_here() {
        let Surveyed { jumps, pinned } = pinned("proxyjump gate").unwrap();
        assert_eq!((&*jumps, &*pinned.address), ("gate", "node"));
    }
}
