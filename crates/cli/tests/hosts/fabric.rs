//! `--transport ofi`, on libfabric's tcp provider.

#[allow(dead_code, reason = "only its lists are used")]
#[path = "../../../transport/src/fabric/interface.rs"]
mod interface;

use std::process::Command;

use crate::support::{Hosts, On, Run, binary, command, mpi_program, peer, scratch};

const MIXED: &str = "host1:2,host2:1,host3:1";

fn hosts(count: usize) -> Hosts {
    Hosts::with(count, |plan| plan.share(binary().parent().unwrap()))
}

/// `muster run` of a self-checking program over libfabric, with these variables and flags.
fn job(hosts: &Hosts, variables: &[&str], flags: &[&str], name: &str) -> Command {
    let program = hosts.install(&mpi_program(&format!("mpi/{name}.c")));
    let mut job = hosts.host(1).program("env");
    job.arg("FI_PROVIDER=tcp").args(variables).arg(binary());
    job.args(["run", "--transport", "ofi"]).args(flags).arg(program);
    job
}

#[test]
fn the_declarations_agree_with_the_headers() {
    let mut source = String::new();
    for header in ["fabric", "fi_cm", "fi_domain", "fi_endpoint", "fi_errno"] {
        source += &format!("#include <rdma/{header}.h>\n");
    }
    for (name, value) in interface::CONSTANTS {
        source += &format!("_Static_assert({name} == {value}ull, \"{name}\");\n");
    }
    for (structure, field, offset, size) in interface::FIELDS {
        let field = field.trim_start_matches("r#");
        source += &format!(
            "_Static_assert(offsetof(struct {structure}, {field}) == {offset} \
             && sizeof ((struct {structure} *)0)->{field} == {size}, \"{structure}.{field}\");\n"
        );
    }
    let folder = scratch();
    let path = folder.path().join("layout.c");
    std::fs::write(&path, source).unwrap();
    command("cc").arg("-fsyntax-only").arg(&path).succeed();
    // Intel's MPI comes with the headers of libfabric 2.
    command("cc")
        .arg("-fsyntax-only")
        .arg("-I")
        .arg(peer("intel").join("include"))
        .arg(&path)
        .succeed();
}

#[test]
fn programs_run_across_hosts_that_all_have_the_same_docker0() {
    let hosts = hosts(3);
    for host in hosts.all() {
        host.add_dead_end("docker0", "172.17.0.1/16");
    }
    for name in ["send_modes", "data_movement"] {
        assert_eq!(job(&hosts, &[], &["--hosts", MIXED], name).succeed(), "passed\n", "{name}");
    }
}

#[test]
fn libfabric_2_serves_too() {
    let hosts = hosts(3);
    // Its own folder cannot go on the path, since MPICH's library is there too.
    for name in ["libfabric.so.1", "libefa.so.1", "libibverbs.so.1", "librdmacm.so.1"] {
        let library = peer("mpich").join("lib").join(name).canonicalize().unwrap();
        std::os::unix::fs::symlink(library, hosts.shared().join(name)).unwrap();
    }
    let path = format!("LD_LIBRARY_PATH={}", hosts.shared().display());
    let finished =
        job(&hosts, &[&path, "LD_DEBUG=files"], &["--hosts", MIXED], "send_modes").finish();
    assert_eq!(finished.text(), "passed\n", "{finished:?}");
    let loaded = format!("calling init: {}/libfabric.so.1", hosts.shared().display());
    assert_eq!(finished.stderr.matches(&loaded).count(), 4);
}

#[test]
fn a_waiting_rank_sleeps_and_a_flood_is_held_back() {
    let hosts = hosts(1);
    for (ranks, case) in [
        ("2", "a_waiting_rank_sleeps_until_it_is_needed"),
        ("3", "a_flood_of_long_messages_is_not_all_held_in_memory"),
    ] {
        assert_eq!(job(&hosts, &[], &["-n", ranks], "limits").arg(case).succeed(), "passed\n");
    }
}

#[test]
fn a_missing_library_or_provider_is_named() {
    let hosts = hosts(1);
    let finished = job(&hosts, &["FI_PROVIDER=none"], &["-n", "2"], "matching").finish();
    assert!(
        finished.code() != Some(0) && finished.stderr.contains("has no provider"),
        "{finished:?}"
    );

    hosts.host(1).write("/tmp/libfabric.so.1", "");
    let finished = job(&hosts, &["LD_LIBRARY_PATH=/tmp"], &["-n", "2"], "matching").finish();
    assert!(finished.stderr.contains("install the package libfabric1"), "{finished:?}");
}

#[test]
fn ranks_listen_in_the_range_of_ports_and_a_closed_one_is_reported() {
    let hosts = hosts(2);
    let rule = "tcp dport != { 22, 50000-50001 } tcp flags == syn drop";
    for host in hosts.all() {
        host.administer(&format!(
            "nft 'add table inet wall; add chain inet wall in {{ type filter hook input priority 0; }}; \
             add rule inet wall in {rule}'"
        ));
    }
    let flags = ["--hosts", "host1:2,host2:2", "--ports", "50000-50001"];
    assert_eq!(job(&hosts, &[], &flags, "matching").succeed(), "passed\n");

    let finished =
        job(&hosts, &["MUSTER_CONNECT_TIMEOUT=1"], &["--hosts", "host1,host2"], "matching")
            .finish();
    let names = |rank: u32| {
        finished.stderr.contains(&format!("cannot reach rank {rank} on host{}", rank + 1))
    };
    assert!(finished.code() != Some(0) && (names(0) || names(1)), "{finished:?}");
}

#[test]
fn loading_libfabric_leaves_the_programs_signals_alone() {
    assert_eq!(job(&hosts(1), &[], &["-n", "2"], "signal_actions").succeed(), "passed\n");
}
