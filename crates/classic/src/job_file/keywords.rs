//! LoadLeveler's keywords.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::messages::{printable, suggestion};

/// Those that work, apart from [`PROCESS_LIMITS`].
const FOLLOWED: &str = "account_no arguments blocking checkpoint class comment cpus_per_task \
    dependency environment error executable gpus_per_node group hold initialdir input job_name \
    job_type max_processors min_processors network.mpi network.mpi_lapi node node_resources \
    node_usage notification notify_user output parallel_threads partition preferences queue \
    requirements resources restart shell startdate step_name task_affinity task_geometry \
    tasks_per_node total_tasks user_priority wall_clock_limit";

/// Each with its name in [`muster_batch::ProcessLimit`].
pub(super) const PROCESS_LIMITS: [(&str, &str); 11] = [
    ("as_limit", "as"),
    ("core_limit", "core"),
    ("cpu_limit", "cpu"),
    ("data_limit", "data"),
    ("file_limit", "fsize"),
    ("locks_limit", "locks"),
    ("memlock_limit", "memlock"),
    ("nofile_limit", "nofile"),
    ("nproc_limit", "nproc"),
    ("rss_limit", "rss"),
    ("stack_limit", "stack"),
];

/// Those that have no effect, by the reason.
const IGNORED: [(&str, &str); 8] = [
    (
        "it is for Blue Gene",
        "bg_block bg_connection bg_connectivity bg_node_configuration bg_partition \
         bg_requirements bg_rotate bg_shape bg_size",
    ),
    (
        "the queue takes no checkpoints",
        "ckpt_dir ckpt_execute_dir ckpt_file ckpt_subdir ckpt_time_limit restart_from_ckpt",
    ),
    (
        "muster picks the nodes and the cores",
        "cpus_per_core first_node_tasks host_file island_count mcm_affinity_options node_topology \
         restart_on_same_nodes rset smt",
    ),
    (
        "muster sets up the network itself",
        "bulkxfer collective_groups endpoints imm_send_buffers \
         network.lapi network.pami network.pvm network.shmem",
    ),
    (
        "a job stays in the pool that it is given to",
        "cluster_input_file cluster_list cluster_option cluster_output_file",
    ),
    ("use cpu_limit for each process, or wall_clock_limit", "job_cpu_limit"),
    ("use total_tasks, cpus_per_task or node", "chips cpus tasks"),
    (
        "muster has nothing like it",
        "coschedule dstg_environment dstg_in_script dstg_in_wall_clock_limit dstg_node \
         dstg_out_script dstg_out_wall_clock_limit dstg_resources energy_policy_tag \
         energy_saving_req env_copy image_size ja_report large_page ll_res_id \
         max_perf_decrease_allowed minimize_time_to_solution parallel_path recurring \
         step_resources tracing",
    ),
];

pub(super) fn followed() -> impl Iterator<Item = &'static str> {
    FOLLOWED.split(' ').chain(PROCESS_LIMITS.map(|(keyword, _)| keyword))
}

pub(super) fn ignored() -> impl Iterator<Item = (&'static str, &'static str)> {
    IGNORED.iter().flat_map(|(reason, keywords)| keywords.split(' ').map(move |it| (it, *reason)))
}

/// Every keyword, with the reason if it is ignored.
static KNOWN: LazyLock<HashMap<&str, Option<&str>>> = LazyLock::new(|| {
    let ignored = ignored().map(|(keyword, reason)| (keyword, Some(reason)));
    followed().map(|keyword| (keyword, None)).chain(ignored).collect()
});

pub(super) fn is_followed(keyword: &str) -> bool {
    KNOWN.get(keyword) == Some(&None)
}

pub(super) fn is_known(keyword: &str) -> bool {
    KNOWN.contains_key(keyword)
}

/// What is to be said of `keyword`, unless it works.
pub(super) fn warning(keyword: &str) -> Option<String> {
    match KNOWN.get(keyword) {
        Some(reason) => reason.map(|reason| format!("{keyword} is ignored: {reason}")),
        None => {
            let near = suggestion(keyword, followed().chain(ignored().map(|(it, _)| it)));
            Some(format!("{} is not a known keyword, and is ignored{near}", printable(keyword)))
        }
    }
}
