//! What every job is offered besides PMI-1: PMIx, and PyTorch's variables.

use std::process::Stdio;

use crate::support::{Run, binary, mpi_program, plain_program};
use crate::{run, run_script, sorted_lines};

#[test]
fn ranks_have_pytorchs_variables() {
    let script =
        "echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE";
    let text = run_script("-n 2", script).env("RANK", "9").succeed();
    assert_eq!(sorted_lines(&text), ["0/2 0/2 0/1", "1/2 1/2 0/1"]);
}

#[test]
fn two_jobs_on_one_host_each_meet_at_a_port_of_their_own() {
    let store = plain_program("launcher/store.c");
    let jobs =
        [("-n 2", "sum 1 at 127.0.0.1"), ("-n 4", "sum 6 at 127.0.0.1")].map(|(flags, met)| {
            let job = run(flags).arg(&store).stdin(Stdio::piped()).start();
            job.wait_for_output(met);
            job
        });
    assert_eq!(jobs.map(|job| job.finish().code()), [Some(0); 2]);
}

#[test]
fn the_users_meeting_place_wins_and_an_enclosing_jobs_does_not() {
    let script = r#"echo $MASTER_ADDR $MASTER_PORT; "$0" run printenv MASTER_ADDR MASTER_PORT
        MASTER_PORT=29500 "$0" run printenv MASTER_PORT"#;
    let text = run_script("", script).arg(binary()).env("MASTER_ADDR", "localhost").succeed();
    let words: Vec<_> = text.split_whitespace().collect();
    assert!(
        matches!(words[..], ["localhost", outer, "localhost", inner, "29500"] if outer != inner)
    );
}

#[test]
fn no_helper_or_folder_exists_for_a_job_that_does_not_speak_pmix() {
    let script = r#"test -n "$PMIX_SERVER_URI4" -a ! -e "$OMPI_MCA_btl_sm_backing_directory" &&
        ! grep -qs "(muster-pmix) . $PPID " /proc/[0-9]*/stat && ! grep -q libpmix /proc/$PPID/maps"#;
    run_script("-n 2", script).succeed();
}

#[test]
fn a_program_on_musters_library_is_not_offered_pmix() {
    let mut job = run("-n 2");
    job.arg(mpi_program("launcher/fate.c")).args(["start", "! env | grep -E '^(PMIX|MUSTER_PMI)'"]);
    job.succeed();
}

#[test]
fn the_protocol_can_be_chosen() {
    let offered = |protocol| {
        let mut job = run_script("-n 2 --output 0", "echo ${PMI_SIZE:+pmi1} ${PMIX_RANK:+pmix}");
        job.env("MUSTER_PMI", protocol).finish()
    };
    let texts = ["auto", "pmi1", "pmix"].map(|protocol| offered(protocol).text());
    assert_eq!(texts, ["pmi1 pmix\n", "pmi1\n", "pmix\n"]);
    assert!(offered("pmi2").stderr.contains("expected auto, pmi1 or pmix"));
}

#[test]
fn a_library_that_speaks_pmi_1_fails_loudly_when_only_pmix_is_offered() {
    let mut speaker = run("-n 2");
    speaker.arg(plain_program("launcher/pmi.c")).arg("cmd=init pmi_version=1 pmi_subversion=1");
    let mut ours = run("-n 2");
    ours.arg(mpi_program("launcher/fate.c"));
    for mut job in [speaker, ours] {
        let finished = job.env("MUSTER_PMI", "pmix").finish();
        assert!(finished.stderr.contains("leave out `--pmi pmix`"), "{finished:?}");
        assert_eq!((finished.code(), finished.text().as_str()), (Some(125), ""));
    }
}

#[test]
fn open_mpi_is_told_to_yield_when_ranks_outnumber_processors() {
    let setting = |flags| {
        let script = format!(
            r#"cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//')
            taskset -c $cpu $RUN --output 0 {flags} sh -c 'echo $OMPI_MCA_mpi_yield_when_idle'"#
        );
        crate::in_shell(&script).env("MUSTER_PMI", "pmix").succeed()
    };
    assert_eq!([setting("-n 1"), setting("-n 2")], ["\n", "1\n"]);
}
