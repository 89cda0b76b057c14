//! The one table of POE's settings. The parser, `poe -h`, the manual and the start-up object follow it.
//!
//! The binary's build script reads this file too, so it imports nothing.

use Effect::{Does, Lacking, Needless};
use Values::{Any, Either, Number, Pair, Size, Text, Words};

/// One variable, and the flags that beat it.
pub struct Setting {
    /// Its name, such as `MP_PROCS`.
    pub variable: &'static str,
    /// Without their dashes.
    pub flags: &'static [&'static str],
    /// What it may be set to.
    pub values: Values,
    /// What it does here.
    pub effect: Effect,
}

/// The forms that a value may have.
#[derive(Clone, Copy)]
pub enum Values {
    /// One of these, in any letter case.
    Words(&'static [&'static str]),
    /// One of these, as it is written.
    Exactly(&'static [&'static str]),
    /// A whole number in this range.
    Number(u64, u64),
    /// Bytes in this range, perhaps with K, M or G.
    Size(u64, u64),
    /// One such value, or two with a comma between them.
    Pair(&'static Values),
    /// Numbers with commas between them.
    Numbers,
    /// The one or the other.
    Either(&'static Values, &'static Values),
    /// Anything but nothing, with what the manual calls it.
    Text(&'static str),
    /// The same, but it may be empty.
    Any(&'static str),
}

/// What a setting does here.
#[derive(Clone, Copy)]
pub enum Effect {
    /// This.
    Does(&'static str),
    /// Nothing, for this reason, and nothing is lost. Info level 2 reports it.
    Needless(&'static str),
    /// Nothing, for this reason. That is worth a warning, unless the value is one of these.
    Lacking(&'static str, &'static [&'static str]),
}

/// The most tasks that POE takes.
pub const MAX_TASKS: u32 = 8192;
/// The host list that is used if none is named.
pub const DEFAULT_HOST_LIST: &str = "host.list";

/// Stands for no upper limit.
pub const MANY: u64 = u64::MAX;

const YES_NO: Values = Words(&["yes", "no"]);
const COUNT: Values = Number(1, MAX_TASKS as u64);
const TASK: Values = Number(0, MAX_TASKS as u64 - 1);
const WHOLE: Values = Number(0, MANY);
const BYTES: Values = Size(0, MANY);
const FILE: Values = Text("a file");
const FOLDER: Values = Text("a folder");
const WORD: Values = Text("a word");
const SECONDS_A_MONTH: u64 = 30 * 24 * 3600;

const SWITCH: Effect = Needless("it tuned the SP's switch");
const PACKETS: Effect = Needless("it tuned POE's packet protocol");
const TUNED: Effect = Needless("the library sees to that itself");
const DAEMON: Effect = Needless("there is no partition daemon");
const TRACE_DETAIL: Effect = Needless("a trace needs no tuning");
const LOADLEVELER: Effect = Lacking("job files are for llsubmit, not for poe", &[]);
const CHECKPOINT: Effect = Lacking("there are no checkpoints", &["no"]);
const NO_PRIORITIES: &str = "there is no co-scheduler";
const DEBUGGER: Effect = Needless("it was for POE's debuggers");
const NO_TEXT_CORES: &str = "core files are the system's";

const fn row(
    variable: &'static str,
    flags: &'static [&'static str],
    values: Values,
    effect: Effect,
) -> Setting {
    Setting { variable, flags, values, effect }
}

/// Those that do something come first.
#[rustfmt::skip]
pub static SETTINGS: &[Setting] = &[
    row("MP_PROCS", &["procs"], COUNT, Does("How many tasks to start.")),
    row("MP_NODES", &["nodes"], COUNT, Does("How many hosts to use.")),
    row("MP_TASKS_PER_NODE", &["tasks_per_node"], COUNT, Does("How many tasks each host runs.")),
    row("MP_HOSTFILE", &["hostfile", "hfile"], Any("a file, NULL"), Does("The host list, in place of ./host.list. NULL or nothing means none.")),
    row("MP_SAVEHOSTFILE", &["savehostfile"], FILE, Does("Writes each task's host there, as a host list.")),
    row("MP_RESD", &["resd"], YES_NO, Does("With yes, the nodes must come from a pool or a Slurm allocation. With no, neither chooses them.")),
    row("MP_RMPOOL", &["rmpool"], Text("a partition"), Does("The partition of the pool that gives the nodes, if there is no host list.")),
    row("SP_NAME", &["spname"], Text("a pool"), Does("Which of your pools gives the nodes.")),
    row("MP_RETRY", &["retry"], Either(&Words(&["wait"]), &WHOLE), Does("Seconds that a job waits for room in the pool, for each retry. wait has no limit.")),
    row("MP_RETRYCOUNT", &["retrycount"], WHOLE, Does("How many retries there are: 1 by default (guess).")),
    row("MP_CPU_USE", &["cpu_use"], Words(&["unique", "multiple"]), Does("With unique, the job shares no node of the pool with another.")),
    row("MP_ADAPTER_USE", &["adapter_use"], Words(&["dedicated", "shared"]), Does("dedicated does the same, unless MP_CPU_USE is multiple.")),
    row("MP_PGMMODEL", &["pgmmodel"], Words(&["spmd", "mpmd"]), Does("With mpmd, each task gets a command of its own.")),
    row("MP_CMDFILE", &["cmdfile"], FILE, Does("Commands are read from it, and not from standard input.")),
    row("MP_NEWJOB", &["newjob"], YES_NO, Does("Runs one job step after another, until quit.")),
    row("MP_STDINMODE", &["stdinmode"], Either(&Words(&["all", "none"]), &TASK), Does("Which tasks read standard input. By default all do.")),
    row("MP_STDOUTMODE", &["stdoutmode"], Either(&Words(&["unordered", "ordered"]), &TASK), Does("Whose standard output is shown, and in what order.")),
    row("MP_LABELIO", &["labelio"], YES_NO, Does("Starts each line of output with its task.")),
    row("MP_INFOLEVEL", &["infolevel", "ilevel"], Number(0, 6), Does("0 shows errors, 1 (the default) also warnings, 2 also information, and 3 or more also each task's host.")),
    row("MP_FENCE", &[], WORD, Does("Arguments after this word are the program's. The word is removed (guess).")),
    row("MP_NOARGLIST", &[], YES_NO, Does("All arguments are the program's.")),
    row("MP_EUILIB", &["euilib"], Values::Exactly(&["ip", "us"]), Does("ip is TCP between hosts, and us the fastest transport present.")),
    row("MP_EUIDEVICE", &["euidevice"], Text("an adapter, interface or subnet"), Does("The network between hosts.")),
    row("MP_SHARED_MEMORY", &["shared_memory"], YES_NO, Does("With no, a job on one host uses TCP. One on several still shares memory within each.")),
    row("MP_PULSE", &["pulse"], Number(0, SECONDS_A_MONTH), Does("Seconds after which a silent host is given up: 15 by default, where POE had 600. 0 waits for 30 days.")),
    row("MP_TIMEOUT", &[], Number(1, MANY), Does("Seconds that a task may take to connect to another: 20 by default, where POE had 150.")),
    row("MP_REMOTEDIR", &[], Text("a script"), Does("It runs on this machine, and prints the folder that the tasks start in.")),
    row("MP_TASK_AFFINITY", &["task_affinity"], Either(&Words(&["MCM", "SNI", "core", "cpu", "-1"]), &Values::Numbers), Does("Binds each task to a core (core, cpu), to nothing (-1), or else to a socket that muster picks.")),
    row("MP_PRINTENV", &["printenv"], Either(&YES_NO, &Text("a script")), Does("Prints the settings first, and then what the script prints on this machine.")),
    row("MP_COREDIR", &["coredir"], Either(&Words(&["none"]), &FOLDER), Does("none prevents core files. Otherwise they go where the system puts them, with a warning.")),

    row("MP_LLFILE", &["llfile"], FILE, LOADLEVELER),
    row("MP_SAVE_LLFILE", &["save_llfile"], FILE, LOADLEVELER),
    row("MP_MSG_API", &["msg_api"], Pair(&Words(&["MPI", "LAPI", "MPI_LAPI"])), Lacking("there is no LAPI", &["MPI"])),
    row("MP_STATISTICS", &["statistics"], Words(&["yes", "no", "print"]), Lacking("counters are read through MPI_T", &["no"])),
    row("MP_EUIDEVELOP", &["euidevelop"], Words(&["yes", "no", "deb", "debug", "nor", "normal", "min", "minimum", "noc"]), Does("yes, deb and debug check the use of MPI, as `muster run --check` does. Arguments are always checked.")),
    row("MP_TRACELEVEL", &["tracelevel", "tlevel"], Number(0, 9), Does("Any level but 0 writes a trace, as `muster run --trace` does.")),
    row("MP_TRACEFILE", &["tracefile", "tfile"], FILE, Does("The trace's name, to which .trc is added. By default it is the program's.")),
    row("MP_TRACEDIR", &["tracedir", "tdir"], FOLDER, Does("The trace's folder.")),
    row("MP_PMLIGHTS", &["pmlights"], WHOLE, Does("How many lights each task has for its markers, which `muster watch` shows.")),
    row("MP_PMDLOG", &["pmdlog"], YES_NO, Lacking("the hosts keep no log", &["no"])),
    row("MP_COREFILE_FORMAT", &["corefile_format"], Text("STDERR, a file"), Lacking(NO_TEXT_CORES, &[])),
    row("MP_COREFILE_SIGTERM", &["corefile_sigterm"], YES_NO, Lacking(NO_TEXT_CORES, &["no"])),
    row("MP_IONODEFILE", &["ionodefile"], FILE, Lacking("every host opens MPI's files itself", &[])),
    row("MP_PRIORITY", &[], Text("a class"), Lacking(NO_PRIORITIES, &[])),
    row("MP_CKPTDIR", &[], FOLDER, CHECKPOINT),
    row("MP_CKPTFILE", &[], FILE, CHECKPOINT),
    row("MP_CKPTDIR_PERTASK", &[], YES_NO, CHECKPOINT),
    row("MP_CHECKDIR", &[], FOLDER, CHECKPOINT),
    row("MP_CHECKFILE", &[], FILE, CHECKPOINT),

    row("MP_EAGER_LIMIT", &["eager_limit"], Size(0, 256 << 10), Needless("the limit is always POE's highest, 256 KiB")),
    row("MP_WAIT_MODE", &["wait_mode"], Words(&["poll", "yield", "sleep", "nopoll"]), Needless("a waiting task polls, then yields, then sleeps")),
    row("MP_EUILIBPATH", &["euilibpath"], FOLDER, Needless("muster supplies its library")),
    row("MP_BUFFER_MEM", &["buffer_mem"], Pair(&BYTES), TUNED),
    row("MP_MSG_ENVELOPE_BUF", &["msg_envelope_buf"], Size(1_000_000, MANY), TUNED),
    row("MP_USE_FLOW_CONTROL", &["use_flow_control"], YES_NO, TUNED),
    row("MP_MAX_TYPEDEPTH", &["max_typedepth"], WHOLE, TUNED),
    row("MP_CC_SCRATCH_BUF", &["cc_scratch_buf"], YES_NO, TUNED),
    row("MP_SINGLE_THREAD", &["single_thread"], YES_NO, TUNED),
    row("MP_THREAD_STACKSIZE", &["thread_stacksize"], BYTES, TUNED),
    row("MP_POLLING_INTERVAL", &["polling_interval"], Number(1, 2_000_000_000), TUNED),
    row("MP_SYNC_ON_CONNECT", &[], YES_NO, TUNED),
    row("MP_HINTS_FILTERED", &["hints_filtered"], YES_NO, TUNED),
    row("MP_IO_BUFFER_SIZE", &["io_buffer_size"], Size(1, 128 << 20), Needless("the hint cb_buffer_size sets that")),
    row("MP_IO_ERRLOG", &["io_errlog"], YES_NO, Needless("the call that fails tells the error")),
    row("MP_HOLD_STDIN", &[], YES_NO, Needless("input never holds up the start")),
    row("MP_AUTH", &[], WORD, Needless("ssh, Slurm or the pool proves who you are")),
    row("MP_INSTANCES", &["instances"], Either(&Words(&["max"]), &Number(1, MANY)), SWITCH),
    row("MP_RDMA_COUNT", &["rdma_count"], Pair(&WHOLE), SWITCH),
    row("MP_CSS_INTERRUPT", &["css_interrupt"], YES_NO, SWITCH),
    row("MP_INTRDELAY", &["intrdelay"], WHOLE, SWITCH),
    row("MP_CLOCK_SOURCE", &["clock_source"], Words(&["aix", "switch"]), SWITCH),
    row("MP_USE_BULK_XFER", &["use_bulk_xfer"], YES_NO, SWITCH),
    row("MP_BULK_MIN_MSG_SIZE", &["bulk_min_msg_size"], Size(4096, i32::MAX as u64), SWITCH),
    row("MP_BULK_XFER_CHUNK_SIZE", &["bulk_xfer_chunk_size"], Size(32 << 10, 32 << 20), SWITCH),
    row("MP_BULK_XFER_RECV_CONN", &["bulk_xfer_recv_conn"], Number(1, 64), SWITCH),
    row("MP_RETRANSMIT_INTERVAL", &["retransmit_interval"], Number(1000, MANY), PACKETS),
    row("MP_REXMIT_BUF_SIZE", &["rexmit_buf_size"], BYTES, PACKETS),
    row("MP_REXMIT_BUF_CNT", &["rexmit_buf_cnt"], WHOLE, PACKETS),
    row("MP_ACK_THRESH", &[], Number(1, 31), PACKETS),
    row("MP_UDP_PACKET_SIZE", &["udp_packet_size"], BYTES, PACKETS),
    row("MP_LAPI_TRACE_LEVEL", &[], Number(0, 6), PACKETS),
    row("MP_PMD_VERSION", &["pmd_version"], Number(2, 3), DAEMON),
    row("MP_PMDSUFFIX", &[], WORD, DAEMON),
    row("MP_PRIORITY_LOG", &["priority_log"], YES_NO, Needless(NO_PRIORITIES)),
    row("MP_PRIORITY_NTP", &["priority_ntp"], YES_NO, Needless(NO_PRIORITIES)),
    row("MP_DEBUG_NOTIMEOUT", &["debug_notimeout"], WORD, Needless("a stopped task is never given up")),
    row("MP_DEBUG_INITIAL_STOP", &[], Text("a place in the source"), Does("Under `pdbx`, the tasks first run to there, such as `solver.c:40`.")),
    row("MP_DEBUG_LOG", &[], WORD, DEBUGGER),
    row("MP_DBXPROMPTMOD", &[], WORD, DEBUGGER),
    row("MP_USRPORT", &["usrport"], Number(1, 65535), Needless("markers need no port")),
    row("MP_SAMPLEFREQ", &["samplefreq", "sfreq"], WHOLE, TRACE_DETAIL),
    row("MP_TBUFFSIZE", &["tbuffsize", "tbsize"], BYTES, TRACE_DETAIL),
    row("MP_TBUFFWRAP", &["tbuffwrap", "tbwrap"], YES_NO, TRACE_DETAIL),
    row("MP_TTEMPSIZE", &["ttempsize", "ttsize"], BYTES, TRACE_DETAIL),
    row("MP_TMPDIR", &["tmpdir"], FOLDER, TRACE_DETAIL),
];
