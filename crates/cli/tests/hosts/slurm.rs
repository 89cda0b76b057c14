//! muster inside a real Slurm allocation.

use crate::support::{OtherMpi, Run, Slurm, mpi_program, wait_until};

/// `muster run` with ordered output, whose ranks print `words`.
fn echo(flags: &str, words: &str) -> String {
    format!("muster run --output ordered {flags} sh -c 'echo {words}' | paste -s -d ' '\n")
}

#[test]
fn a_job_takes_the_allocations_layout_with_no_ssh_and_no_muster_on_the_nodes() {
    let slurm = Slurm::new(3);
    slurm.install(&mpi_program("judges/exchange.c"));
    let place = "$(hostname)";
    // The first run leaves a copy on one node, so in the second only the others need one.
    let runs =
        ["--hosts host3", "", "-n 3", "--per-node 1", "--hosts host4:1,host2", "--local -n 2"];
    let lines = runs.map(|flags| echo(flags, place)).concat() + "muster run ./exchange";
    let output = slurm.allocate("-N3 --ntasks-per-node=2", &lines).succeed();
    let expected = "host3 host3\nhost2 host2 host3 host3 host4 host4\nhost2 host2 host3\n\
                    host2 host3 host4\nhost4 host2 host2\nhost1 host1\n6 ranks agree on muster";
    assert!(output.starts_with(expected), "{output}");
    assert!(slurm.all().iter().all(|host| host.logins().is_empty()));
    slurm.wait_until_no_job_is_left();
}

#[test]
fn ranks_get_their_threads_their_gpus_and_slurms_variables_as_from_srun() {
    let slurm = Slurm::with_muster(2);
    let layout = "$SLURM_PROCID/$SLURM_NTASKS/$SLURM_LOCALID/$SLURM_NODEID/$SLURM_STEP_TASKS_PER_NODE/\
                  $SLURMD_NODENAME/$SLURM_CPUS_PER_TASK/$CUDA_VISIBLE_DEVICES";
    let by_srun = format!("srun sh -c 'echo {layout}' | sort | paste -s -d ' '\n");
    for flags in ["-n3 -c2 --gpus-per-task=1", "-n4 --gpus-per-node=2", "--gpus=5"] {
        let output =
            slurm.allocate(&format!("-N2 {flags}"), &(echo("", layout) + &by_srun)).succeed();
        let (ours, theirs) = output.split_once('\n').unwrap();
        assert_eq!(ours, theirs.trim_end(), "{flags}");
    }
    let shares = "$OMP_NUM_THREADS/$CUDA_VISIBLE_DEVICES";
    let lines = ["", "--hosts host3:3"].map(|flags| echo(flags, shares)).concat();
    let output = slurm.allocate("-N2 --ntasks-per-node=2 -c3 --gpus-per-task=2", &lines).succeed();
    assert_eq!(output, "3/0,1 3/2,3 3/0,1 3/2,3\n2/0,1 2/2,3 2/0,1\n");
    let one_node = echo("--hosts host3", "$CUDA_VISIBLE_DEVICES");
    assert_eq!(slurm.allocate("-N2 --gpus=8", &one_node).succeed(), "0,1,2,3\n");
}

#[test]
fn slurms_variables_do_not_mislead_a_job_of_uneven_layout() {
    let slurm = Slurm::with_muster(2);
    let program = slurm.install(&OtherMpi::Intel.program("judges/exchange.c"));
    let lines = echo("--hosts host3:1,host2:1", "$SLURM_STEP_NODELIST")
        + &format!("muster run --hosts host2:3,host3:1 {}", program.display());
    let mut command = slurm.allocate("-N2 -n4", &lines);
    let output = command.envs(OtherMpi::Intel.variables()).succeed();
    assert!(output.starts_with("host3,host2 host3,host2\n4 ranks agree on Intel"), "{output}");
}

#[test]
fn files_reach_the_nodes_and_come_back() {
    let slurm = Slurm::with_muster(2);
    let lines = "head -c 8000000 /dev/urandom > /tmp/data
                 muster cp /tmp/data /tmp/copy
                 muster gather /tmp/copy back
                 for copy in $(find back -type f); do cmp /tmp/data $copy; echo same; done";
    let output = slurm.allocate("-N2", lines).succeed();
    assert!(output.ends_with("same\nsame\n"), "{output}");
}

#[test]
fn two_jobs_run_at_once_and_carry_input_output_and_status() {
    let slurm = Slurm::with_muster(2);
    // Each job waits for the other, and srun's own settings must not reach muster's step.
    let lines = r#"
        export SLURM_STDINMODE=none SLURM_UNBUFFEREDIO=1 SLURM_EXACT=1 SRUN_CPUS_PER_TASK=9
        meet='touch $0; until [ -e $1 ]; do sleep 0.01; done'
        muster run sh -c "$meet" first second &
        muster run sh -c "$meet" second first
        wait $!
        head -c 5000000 /dev/urandom > data
        cat data data > twice
        muster run --stdin all --output ordered cat < data | cmp - twice
        muster run sh -c 'exit $((MUSTER_RANK * 7))'"#;
    let finished = slurm.allocate("-N2", lines).finish();
    assert_eq!(finished.code(), Some(7), "{finished:?}");
    assert!(finished.stderr.contains("rank 1 on host3"), "{finished:?}");
    assert!(!finished.stderr.contains("srun"), "{finished:?}");
}

#[test]
fn a_batch_jobs_ranks_hear_slurms_signals_and_end_with_scancel() {
    let slurm = Slurm::with_muster(2);
    let rank = r#"trap 'echo warned' USR1; trap 'echo saving; stop=1' TERM
                  echo "ready $SLURM_ARRAY_TASK_ID $(hostname)"
                  until [ "$stop" ] && [ -e saved ]; do sleep 0.05; done; echo saved"#;
    slurm.host(1).write(slurm.shared().join("rank"), rank);
    let submit = "sbatch --parsable -N2 --array=5 --output=log --wrap 'muster run sh rank'";
    let job = slurm.shell(submit).succeed();
    let log = || std::fs::read_to_string(slurm.shared().join("log")).unwrap_or_default();
    wait_until("both run", || log().contains("ready 5 host2") && log().contains("ready 5 host3"));
    slurm.shell(&format!("scancel --signal=USR1 {job}")).succeed();
    wait_until("both are warned", || log().matches("warned").count() == 2);
    slurm.shell(&format!("scancel {job}")).succeed();
    // Ranks keep the time that Slurm grants them, and are still heard.
    wait_until("both are saving", || log().matches("saving").count() >= 2);
    std::fs::write(slurm.shared().join("saved"), "").unwrap();
    wait_until("both have saved", || log().matches("saved").count() == 2);
    wait_until("the job is over", || slurm.shell("squeue --noheader").succeed().is_empty());
    slurm.wait_until_no_job_is_left();
}

#[test]
fn a_node_that_is_cut_off_is_named_and_ends_its_own_ranks() {
    let slurm = Slurm::with_muster(2);
    let lines = "muster run --host-timeout 5s sh -c 'echo $MUSTER_RANK; exec sleep 1000'";
    let running = slurm.allocate("-N2", lines).start();
    ["0", "1"].iter().for_each(|rank| running.wait_for_output(rank));
    slurm.host(3).cut();
    let finished = running.finish();
    assert_eq!(finished.code(), Some(125), "{finished:?}");
    assert!(finished.stderr.contains("lost host3"), "{finished:?}");
    let sleeps = |host| slurm.host(host).processes().iter().any(|it| it.name == "sleep");
    wait_until("no rank is left", || !sleeps(2) && !sleeps(3));
}

#[test]
fn under_srun_muster_stays_within_its_task() {
    let slurm = Slurm::with_muster(2);
    assert_eq!(
        slurm.shell("srun -n1 -w host3 muster run -n 2 hostname").succeed(),
        "host3\nhost3\n"
    );
    let refused = slurm.shell("srun -N2 muster run hostname").finish();
    assert_eq!((refused.code(), &*refused.text()), (Some(125), ""), "{refused:?}");
    assert!(refused.stderr.contains("srun has started 2 copies of muster"), "{refused:?}");
    let each = slurm.shell("srun -N2 muster run --local hostname | sort").succeed();
    assert_eq!(each, "host2\nhost3\n");
}

#[test]
fn an_allocation_that_cannot_be_used_is_explained() {
    let slurm = Slurm::with_muster(1);
    for (lines, reason) in [
        ("SLURM_JOB_ID=999 muster run true", "srun could not start muster on host2"),
        ("PATH=/nowhere $(command -v muster) run true", "srun cannot be started"),
        ("SLURM_TASKS_PER_NODE=1,1 muster run true", "SLURM_TASKS_PER_NODE"),
    ] {
        let finished = slurm.allocate("-N1", lines).finish();
        assert_eq!(finished.code(), Some(125), "{finished:?}");
        assert!(
            finished.stderr.contains(reason) && finished.stderr.contains("--local"),
            "{finished:?}"
        );
    }
}
