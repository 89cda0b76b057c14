//! Real jobs in real fences. Each test runs with whatever cgroups this machine gives, and with none.

#![allow(clippy::zombie_processes, reason = "clearing a fence collects them")]

use std::io::{BufRead, BufReader};
use std::panic::{RefUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use muster_cluster::{Enforcement, Gpu, Grant};
use muster_machine::{Account, Fence, Fences, inventory, load};
use rustix::process::{geteuid, getpid, set_child_subreaper};

const MIB: u64 = 1 << 20;
const INNER_VARIABLE: &str = "MUSTER_TEST_IS_WARDEN";

/// Runs the calling test again in a process of its own, since a fence takes all descendants for its job.
fn as_warden(test: impl Fn(&Fences) + RefUnwindSafe) {
    if std::env::var_os(INNER_VARIABLE).is_some() {
        set_child_subreaper(Some(getpid())).unwrap();
        let fences = Fences::find(&node_name(), true);
        println!("{:?}", fences.means());
        let outcome = catch_unwind(|| [&Fences::default(), &fences].map(&test));
        muster_agent::kill_descendants();
        let left = own_cgroups();
        fences.remove();
        return assert!(outcome.is_ok() && left.is_empty(), "cgroups left: {left:?}");
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    let output =
        again.env(INNER_VARIABLE, "1").env_remove("CUDA_VISIBLE_DEVICES").output().unwrap();
    let [said, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    println!("{said}{errors}");
    assert!(output.status.success() && said.contains("1 passed"));
}

fn node_name() -> String {
    format!("test-{}", std::process::id())
}

/// Those of this process's jobs.
fn own_cgroups() -> Vec<PathBuf> {
    let mut find = Command::new("find");
    find.args(["/sys/fs/cgroup", "-type", "d", "-name", &format!("muster-{}@*", node_name())]);
    String::from_utf8(find.output().unwrap().stdout).unwrap().lines().map(PathBuf::from).collect()
}

fn is_cgroup(means: Enforcement) -> bool {
    matches!(means, Enforcement::CgroupV1 | Enforcement::CgroupV2)
}

fn shell(fence: &Fence, script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    fence.enclose(&mut command);
    command
}

fn said_by(mut command: Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

/// Starts `script`, and waits for its first line.
fn start(fence: &Fence, script: &str) -> Child {
    let mut child = shell(fence, script).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    child
}

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "never saw {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn memory(mebibytes: u64) -> Grant {
    Grant { memory_bytes: Some(mebibytes * MIB), ..Grant::default() }
}

fn last_cpu() -> u32 {
    *inventory(None).cpus.last().unwrap()
}

#[test]
fn a_job_runs_on_its_processors_and_only_a_cgroup_keeps_it_there() {
    as_warden(|fences| {
        let cpu = last_cpu();
        for grant in [Grant::default(), memory(100)] {
            let fence = fences.raise("1", &Grant { cpus: vec![cpu], ..grant });
            let show = "grep Cpus_allowed_list /proc/self/status";
            let own = format!("Cpus_allowed_list:\t{cpu}\n");
            assert_eq!(said_by(shell(&fence, show)), own);
            let widened = said_by(shell(&fence, &format!("taskset -c 0-1023 {show}")));
            let uncaged =
                Command::new("sh").args(["-c", &format!("taskset -c 0-1023 {show}")]).output();
            let uncaged = String::from_utf8(uncaged.unwrap().stdout).unwrap();
            assert_eq!(widened, if is_cgroup(fences.means().cpus) { own } else { uncaged });
            fence.clear();
        }
    });
}

#[test]
fn processes_that_pass_the_limit_together_are_out_of_memory() {
    as_warden(|fences| {
        let mut fence = fences.raise("1", &memory(40));
        let hold = "dd if=/dev/zero bs=24M count=1 | { head -c1 >/dev/null; echo; sleep 600; }";
        let _first = start(&fence, hold);
        assert!(!fence.is_out_of_memory());
        assert!(fence.patience().is_some());
        let _second = start(&fence, hold);
        wait_until("the limit passed", || fence.is_out_of_memory());
        let peak = fence.clear().peak_memory_bytes / MIB;
        let expected = if is_cgroup(fences.means().memory) { 24..42 } else { 48..64 };
        assert!(expected.contains(&peak), "{peak} MiB");
    });
}

#[test]
fn shared_pages_count_once() {
    as_warden(|fences| {
        let mut fence = fences.raise("1", &memory(48));
        let _job = start(
            &fence,
            "printf -v a %4000000s; for i in {1..20}; do (sleep 600; :) & done; echo; wait",
        );
        let resident: u64 = fence.processes().iter().map(|process| process.memory_bytes).sum();
        assert!(resident > 80 * MIB);
        assert!(!fence.is_out_of_memory());
        fence.clear();
    });
}

#[test]
fn a_job_sees_its_own_gpus_and_a_cgroup_closes_the_others() {
    as_warden(|fences| {
        let gpu = |id: &str, device: &str| Gpu {
            id: id.into(),
            devices: vec![device.into()],
            ..Gpu::default()
        };
        let script = "echo ${CUDA_VISIBLE_DEVICES-unset}; for it in zero full; do : </dev/$it && echo $it; done";
        let seen = |gpus, withheld_gpus| {
            let fence = fences.raise("1", &Grant { gpus, withheld_gpus, ..Grant::default() });
            assert_eq!(fence.patience(), None);
            let said = said_by(shell(&fence, script));
            fence.clear();
            said
        };
        let [a, b, c] = [gpu("a", "/dev/zero"), gpu("b", "/dev/zero"), gpu("c", "/dev/full")];
        let unless_closed = |text| if is_cgroup(fences.means().gpus) { "" } else { text };
        assert_eq!(seen(vec![], vec![]), "unset\nzero\nfull\n");
        assert_eq!(seen(vec![a.clone(), c.clone()], vec![b.clone()]), "a,c\nzero\nfull\n");
        assert_eq!(
            seen(vec![a.clone()], vec![b, c.clone()]),
            format!("a\nzero\n{}", unless_closed("full\n"))
        );
        assert_eq!(seen(vec![], vec![a, c]), format!("\n{}", unless_closed("zero\nfull\n")));
    });
}

#[test]
fn ranks_are_listed_and_signalled_and_helpers_are_not() {
    as_warden(|fences| {
        let fence = fences.raise("1", &Grant::default());
        let agent = "printf muster-agent >/proc/self/comm; set -m
            MUSTER_RANK=7 sh -c 'env -i sleep 600; :' &
            MUSTER_RANK=3 sh -c 'setsid sleep 600; :' &
            set +m; echo; sleep 600 & while :; do wait; done";
        let mut agent = start(&fence, agent);
        let shown = || {
            let processes = fence.processes().into_iter();
            Vec::from_iter(processes.map(|it| format!("{:?} {} {}", it.rank, it.name, it.state)))
                .join(", ")
        };
        let all = "Some(3) sh S, Some(3) sleep S, Some(7) sh S, Some(7) sleep S, None sleep S";
        wait_until(all, || shown() == all);
        fence.signal_ranks(libc::SIGTERM);
        // What left its rank's group lives on, as does a child of the agent that leads no group.
        wait_until("the ranks' groups end", || {
            let living = fence.processes().into_iter().filter(|process| process.state != 'Z');
            living.map(|process| process.rank).eq([Some(3), None])
        });
        assert_eq!(agent.try_wait().unwrap(), None);
        fence.clear();
    });
}

#[test]
fn clearing_ends_orphans_and_counts_what_they_used() {
    as_warden(|fences| {
        let fence = fences.raise("1", &Grant { cpus: vec![last_cpu()], ..Grant::default() });
        let script = "setsid sh -c 'dd if=/dev/zero of=/dev/null bs=20M count=1; echo; while :; do :; done' &";
        start(&fence, script).wait().unwrap();
        let mut orphan = None;
        wait_until("the orphan work", || {
            orphan = fence.processes().pop().filter(|process| process.cpu_seconds >= 0.05);
            orphan.is_some()
        });
        let (usage, orphan) = (fence.clear(), orphan.unwrap());
        assert!(!PathBuf::from(format!("/proc/{}", orphan.pid)).exists());
        assert!(usage.cpu_seconds >= 0.05 && usage.peak_memory_bytes >= 20 * MIB, "{usage:?}");
    });
}

#[test]
fn a_sweep_ends_what_a_dead_warden_left_in_its_cgroups() {
    as_warden(|fences| {
        let means = fences.means();
        for (grant, means) in [
            (Grant { cpus: vec![last_cpu()], ..Grant::default() }, means.cpus),
            (memory(100), means.memory),
        ] {
            let fence = fences.raise("a/1", &grant);
            let mut job = start(&fence, "sleep 600 & echo; wait");
            assert_eq!(own_cgroups().len(), usize::from(is_cgroup(means)));
            fences.sweep("a/1");
            assert_eq!(own_cgroups().len(), 0);
            wait_until("its fate", || job.try_wait().unwrap().is_some() == is_cgroup(means));
            fence.clear();
        }
    });
}

#[test]
fn a_child_assumes_an_account_with_a_fresh_environment() {
    as_warden(|fences| {
        let is_root = geteuid().is_root();
        let nobody = Account::named("nobody").unwrap();
        assert_eq!(Account::with_id(nobody.uid).unwrap(), nobody);
        let own = Account { uid: geteuid().as_raw(), ..nobody.clone() };
        let grant = Grant { gpus: vec![Gpu { id: "a".into(), ..Gpu::default() }], ..memory(100) };
        let fence = fences.raise("1", &grant);
        let as_user = |account: &Account, home: &str| {
            let script =
                format!("echo $(id -u) $USER $PWD $CUDA_VISIBLE_DEVICES ${INNER_VARIABLE}; id -Gn");
            let mut command = shell(&fence, &script);
            Account { home: home.into(), ..account.clone() }.assume(&mut command);
            command.output().map(|output| String::from_utf8(output.stdout).unwrap())
        };
        assert!(
            as_user(&own, "/usr").unwrap().starts_with(&format!("{} nobody /usr a\n", own.uid))
        );
        let expected = format!("{} nobody / a\n{}\n", nobody.uid, nobody.group_names().join(" "));
        match as_user(&nobody, "/no/such/folder") {
            Ok(said) => assert!(said == expected && (is_root || own == nobody), "{said}"),
            Err(error) => assert!(!is_root && error.raw_os_error() == Some(libc::EPERM), "{error}"),
        }
        fence.clear();
    });
}

#[test]
fn a_missing_account_is_named() {
    for name in ["no such user", "a\0b", ""] {
        let error = Account::named(name).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
        assert!(error.to_string().contains(&format!("no account named {name:?}")), "{error}");
    }
}

#[test]
fn what_is_free_lies_within_what_there_is() {
    let scratch = tempfile::tempdir().unwrap();
    let (has, free) = (inventory(Some(scratch.path())), load(scratch.path()));
    assert_eq!(has.cpus.len(), std::thread::available_parallelism().unwrap().get());
    assert!((1..=has.cpus.len()).contains(&(has.cores as usize)));
    assert!((1..=has.memory_bytes).contains(&free.free_memory_bytes));
    assert!((1..=has.scratch_bytes).contains(&free.free_scratch_bytes));
}
