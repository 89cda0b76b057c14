//! Leads MPICH's and Open MPI's own launchers to a batch task's nodes.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use crate::allocation::{Allocation, FOLDER_VARIABLE, REMOTE_SHELL};

const MPICH_HOSTS: &str = "hosts.mpich";
const OPEN_MPI_HOSTS: &str = "hosts.openmpi";

enum Value {
    Word(&'static str),
    /// One in the task's folder.
    File(&'static str),
    /// Its path, and this after it.
    RemoteShell(&'static str),
}

/// Open MPI 4 reads the `OMPI_` ones, and Open MPI 5 the `PRTE_` ones.
const SETTINGS: [(&str, Value); 13] = [
    // With LoadLeveler's variables set, each launcher would look for LoadLeveler's own commands.
    ("HYDRA_RMK", Value::Word("user")),
    ("HYDRA_LAUNCHER", Value::Word("rsh")),
    ("OMPI_MCA_plm_rsh_disable_llspawn", Value::Word("1")),
    ("PRTE_MCA_plm_ssh_disable_llspawn", Value::Word("1")),
    ("HYDRA_HOST_FILE", Value::File(MPICH_HOSTS)),
    ("OMPI_MCA_orte_default_hostfile", Value::File(OPEN_MPI_HOSTS)),
    ("PRTE_MCA_prte_default_hostfile", Value::File(OPEN_MPI_HOSTS)),
    ("HYDRA_LAUNCHER_EXEC", Value::RemoteShell("")),
    // Each of Open MPI's daemons insists on finding one of the list, though it starts nothing.
    ("OMPI_MCA_plm_rsh_agent", Value::RemoteShell(" : false")),
    ("PRTE_MCA_plm_ssh_agent", Value::RemoteShell(" : false")),
    // Only the first node has the tickets, so it must start every daemon, and a daemon must stay in
    // the foreground, or it would be ended with its command. Open MPI 5 does both in a flat tree.
    ("OMPI_MCA_plm_rsh_no_tree_spawn", Value::Word("1")),
    ("OMPI_MCA_orte_leave_session_attached", Value::Word("1")),
    ("PRTE_MCA_rml_base_radix", Value::Word("4096")),
];

/// Open MPI binds ranks to a node's first cores, which may be another job's.
const BINDING_VARIABLES: [&str; 2] =
    ["OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"];

/// The variables that lead to all of a task's nodes. They must not follow its ranks.
pub fn script_only_variables() -> impl Iterator<Item = &'static str> {
    SETTINGS.into_iter().map(|(name, _)| name).chain([FOLDER_VARIABLE, "LOADL_HOSTFILE"])
}

pub fn write_host_files(allocation: &Allocation, folder: &Path) -> io::Result<()> {
    let name = |node: usize| &allocation.nodes[node].0.name;
    let turns = allocation.turns.iter().map(|&(node, ranks)| format!("{}:{ranks}\n", name(node)));
    fs::write(folder.join(MPICH_HOSTS), String::from_iter(turns))?;
    // Open MPI takes a node's slots only once.
    let mut slots = vec![0; allocation.nodes.len()];
    allocation.turns.iter().for_each(|&(node, ranks)| slots[node] += ranks);
    let line = |(node, slots)| format!("{} slots={slots}\n", name(node));
    fs::write(folder.join(OPEN_MPI_HOSTS), String::from_iter(slots.iter().enumerate().map(line)))
}

pub fn set_variables(command: &mut Command, folder: &Path) {
    for (name, value) in SETTINGS {
        match value {
            Value::Word(word) => command.env(name, word),
            Value::File(file) => command.env(name, folder.join(file)),
            Value::RemoteShell(rest) => {
                command.env(name, folder.join(format!("bin/{REMOTE_SHELL}{rest}")))
            }
        };
    }
    for name in BINDING_VARIABLES {
        if !command.get_envs().any(|(given, _)| given == name) {
            command.env(name, "none");
        }
    }
}
