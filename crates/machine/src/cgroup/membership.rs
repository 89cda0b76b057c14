//! Finds the folder of the cgroup that this process is in.

use std::path::{Component, Path, PathBuf};

use super::{Controller, Version};
use crate::kernel_files::read;

/// This process's cgroup in one hierarchy.
#[derive(Debug, PartialEq, Eq)]
pub struct Membership {
    pub version: Version,
    pub folder: PathBuf,
    mount_point: PathBuf,
}

impl Membership {
    /// The one in the hierarchy that has `controller`, if that is mounted where it can be seen.
    pub fn read(root: &Path, controller: Controller) -> Option<Membership> {
        let lists_it = |list: &str| list.split(',').any(|name| name == controller.name());
        let cgroups = read(root.join("proc/self/cgroup"));
        let mut entries =
            cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        // Version 2, whose list is empty, has every controller that version 1 has not taken.
        let (version, path) = match entries.clone().find(|(list, _)| lists_it(list)) {
            Some((_, path)) => (Version::V1, path),
            None => (Version::V2, entries.find(|(list, _)| list.is_empty())?.1),
        };
        // A later mount may cover an earlier one.
        read(root.join("proc/self/mountinfo")).lines().rev().find_map(|line| {
            let (mount, file_system) = line.split_once(" - ")?;
            let is_wanted = match (version, &Vec::from_iter(file_system.split(' '))[..]) {
                (Version::V1, ["cgroup", _, options]) => lists_it(options),
                (Version::V2, ["cgroup2", ..]) => true,
                _ => false,
            };
            let mut paths = mount.split(' ').skip(3).map(unescape).filter(|_| is_wanted);
            // A container may have only its own part of the hierarchy mounted.
            let beneath = Path::new(path).strip_prefix(paths.next()?).ok()?;
            let mount_point = root.join(paths.next()?.trim_start_matches('/'));
            let folder = mount_point.components().chain(beneath.components()).collect();
            let is_inside = beneath.components().all(|part| part != Component::ParentDir);
            is_inside.then_some(Membership { version, folder, mount_point })
        })
    }

    /// Its folder, and those of the cgroups above it.
    pub fn lineage(&self) -> impl Iterator<Item = &Path> {
        self.folder.ancestors().take_while(|folder| folder.starts_with(&self.mount_point))
    }
}

fn unescape(path: &str) -> String {
    path.replace("\\040", " ").replace("\\011", "\t").replace("\\134", "\\")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel_files::tree;

    fn find(cgroups: &str, mounts: &str, controller: Controller) -> Option<(Version, String)> {
        let root = tree(&[("proc/self/cgroup", cgroups), ("proc/self/mountinfo", mounts)]);
        let own = Membership::read(root.path(), controller)?;
        Some((own.version, own.folder.strip_prefix(&root).unwrap().display().to_string()))
    }

    #[test]
    fn each_controller_is_found_in_its_own_hierarchy() {
        let cgroups = "4:cpu,memory:/a:b\n3:devices:/\n1:name=systemd:/c\n0::/d\n";
        let mounts = "1 0 0:1 / /cg/old\\040one rw shared:1 - cgroup cgroup rw,cpu,memory\n\
                      2 0 0:2 / /cg/new rw - cgroup2 none rw,nsdelegate\n";
        let found = |controller| find(cgroups, mounts, controller);
        assert_eq!(found(Controller::Memory), Some((Version::V1, "cg/old one/a:b".into())));
        assert_eq!(found(Controller::Cpuset), Some((Version::V2, "cg/new/d".into())));
        assert_eq!(found(Controller::Devices), None);
    }

    #[test]
    fn a_container_finds_only_what_lies_in_its_mount() {
        let mount = |top| format!("1 0 0:1 {top} /cg ro - cgroup2 cgroup2 rw\n");
        let found = |path, top| find(&format!("0::{path}\n"), &mount(top), Controller::Memory);
        assert_eq!(found("/box/7/in", "/box/7"), Some((Version::V2, "cg/in".into())));
        assert_eq!(found("/box/77", "/box/7"), None);
        assert_eq!(found("/../other", "/"), None);
    }
}
