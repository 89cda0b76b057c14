//! Which cgroups a machine offers, and where a job's go.

use std::io;
use std::path::{Path, PathBuf};

use muster_cluster::{Enforcement, Grant, Means};
use serde::{Deserialize, Serialize};

use crate::Fence;
use crate::cgroup::device_filter::Device;
use crate::cgroup::{Cgroup, Controller, Membership, Version, destroy, unified};
use crate::kernel_files::folders_in;

/// The ways in which this machine can hold a job to its share.
///
/// It may be stored and read by a later release, so a field may be added but never renamed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fences {
    /// What the names of this node's cgroups start with.
    prefix: String,
    cpus: Option<Site>,
    memory: Option<Site>,
    devices: Option<Site>,
    remark: Option<String>,
}

/// A cgroup beneath which those of jobs can be made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Site {
    version: Version,
    folder: PathBuf,
}

impl Site {
    /// The folders in which a job's cgroup may lie.
    fn parents(&self) -> impl Iterator<Item = PathBuf> {
        let leaf = (self.version == Version::V2).then(|| self.folder.join(unified::LEAF));
        leaf.into_iter().chain([self.folder.clone()])
    }
}

impl Fences {
    /// Tries each controller, and under version 2 moves this process to a cgroup beneath its own.
    ///
    /// `name` is unique to the pool and node. Devices are fenced only if `is_shared`.
    pub fn find(name: &str, is_shared: bool) -> Fences {
        let prefix = format!("muster-{}@", escape(name));
        let mut remark = None;
        let mut site = |controller| {
            // No job's name is empty.
            let found = find_site(controller, &prefix);
            found.map_err(|reason| remark = remark.take().or(Some(reason))).ok()
        };
        let (memory, cpus) = (site(Controller::Memory), site(Controller::Cpuset));
        let devices = is_shared.then(|| site(Controller::Devices)).flatten();
        Fences { prefix, cpus, memory, devices, remark }
    }

    /// How each limit will be kept.
    pub fn means(&self) -> Means {
        let by = |site: &Option<Site>, otherwise| match site.as_ref().map(|site| site.version) {
            Some(Version::V1) => Enforcement::CgroupV1,
            Some(Version::V2) => Enforcement::CgroupV2,
            None => otherwise,
        };
        Means {
            cpus: by(&self.cpus, Enforcement::Affinity),
            memory: by(&self.memory, Enforcement::Watch),
            gpus: by(&self.devices, Enforcement::Variable),
            remark: self.remark.clone(),
        }
    }

    /// Makes the cgroups that `grant` needs. The caller is a subreaper, and has no other job.
    ///
    /// A cgroup that fails now gives way to affinity, the watch or the variable.
    pub fn raise(&self, job: &str, grant: &Grant) -> Fence {
        let name = self.name_for(job);
        let mut cgroups: Vec<(&Site, Cgroup)> = Vec::new();
        let denied = denied_devices(grant);
        let mut memory_cgroup = None;
        // Memory is first, since it decides the kind of a cgroup that the others share.
        for (controller, site, is_needed) in [
            (Controller::Memory, &self.memory, grant.memory_bytes.is_some()),
            (Controller::Cpuset, &self.cpus, !grant.cpus.is_empty()),
            (Controller::Devices, &self.devices, !denied.is_empty()),
        ] {
            let Some(site) = site.as_ref().filter(|_| is_needed) else { continue };
            if !cgroups.iter().any(|(made_at, _)| *made_at == site) {
                cgroups.extend(make(site, &name, controller).map(|cgroup| (site, cgroup)));
            }
            let Some(index) = cgroups.iter().position(|(made_at, _)| *made_at == site) else {
                continue;
            };
            let is_limited = limit(&cgroups[index].1, controller, grant, &denied).is_ok();
            if is_limited && controller == Controller::Memory {
                memory_cgroup = Some(index);
            }
        }
        Fence::new(grant, cgroups.into_iter().map(|(_, cgroup)| cgroup).collect(), memory_cgroup)
    }

    /// Kills what is still in the cgroups of a job whose warden has died, and removes them.
    pub fn sweep(&self, job: &str) {
        for site in self.sites() {
            site.parents()
                .for_each(|parent| destroy(site.version, &parent.join(self.name_for(job))));
        }
    }

    /// Undoes [`find`](Fences::find), and removes the empty cgroups that jobs have left.
    pub fn remove(&self) {
        let is_ours = |folder: &PathBuf| {
            folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&self.prefix))
        };
        for site in self.sites() {
            for folder in site.parents().flat_map(folders_in).filter(is_ours) {
                let _ = std::fs::remove_dir(folder);
            }
            if site.version == Version::V2 {
                let _ = unified::release(&site.folder);
            }
        }
    }

    fn sites(&self) -> impl Iterator<Item = &Site> {
        [&self.cpus, &self.memory, &self.devices].into_iter().flatten()
    }

    fn name_for(&self, job: &str) -> String {
        self.prefix.clone() + &escape(job)
    }
}

/// Proves by a cgroup called `trial` that `controller` can be used, or says why not.
fn find_site(controller: Controller, trial: &str) -> Result<Site, String> {
    let (root, name) = (Path::new("/"), controller.name());
    let Some(Membership { version, folder, .. }) = Membership::read(root, controller) else {
        return Err(format!(
            "no cgroup with the {name} controller is mounted; mount /sys/fs/cgroup"
        ));
    };
    let folder = match version {
        Version::V1 => folder,
        Version::V2 => unified::claim(root, &folder, controller)?,
    };
    let site = Site { version, folder };
    let cpus = vec![rustix::thread::sched_getcpu() as u32];
    let grant = Grant { cpus, memory_bytes: Some(1 << 30), ..Grant::default() };
    let outcome = make(&site, trial, controller).and_then(|cgroup| {
        let outcome = limit(&cgroup, controller, &grant, Device::at("/dev/null").as_slice());
        destroy(version, &cgroup.folder);
        outcome
    });
    let shown = site.folder.display();
    outcome.map_err(|error| {
        format!(
            "cannot make a {name} cgroup in {shown}: {error}; start the node daemon as root, or in a \
             cgroup that its user may write to"
        )
    })?;
    Ok(site)
}

fn make(site: &Site, name: &str, controller: Controller) -> io::Result<Cgroup> {
    Cgroup::make(site.version, &site.folder, name, controller == Controller::Memory)
}

fn limit(
    cgroup: &Cgroup,
    controller: Controller,
    grant: &Grant,
    denied: &[Device],
) -> io::Result<()> {
    match controller {
        Controller::Cpuset => cgroup.limit_cpus(&grant.cpus),
        Controller::Memory => grant.memory_bytes.map_or(Ok(()), |bytes| cgroup.limit_memory(bytes)),
        Controller::Devices => cgroup.deny(denied),
    }
}

/// The instances of one split GPU share a device, which stays open to the holder of any.
fn denied_devices(grant: &Grant) -> Vec<Device> {
    let is_granted = |file| grant.gpus.iter().any(|gpu| gpu.devices.contains(file));
    let withheld = grant.withheld_gpus.iter().flat_map(|gpu| &gpu.devices);
    withheld.filter(|&file| !is_granted(file)).filter_map(Device::at).collect()
}

/// Makes any text part of one file's name, and keeps different texts different.
fn escape(text: &str) -> String {
    let shown = |byte: u8| match byte {
        b'-' | b'_' | b'.' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    text.bytes().map(shown).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_one_file() {
        assert_eq!(super::escape("../a@b%\n-7"), "..%2fa%40b%25%0a-7");
    }
}
