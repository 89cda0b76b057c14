//! `llsubmit`, `llq` and the rest, by their links.

use std::fs;

use crate::Pool;
use crate::config::define;
use crate::support::{Account, Run, wait_until};

const NOTHING: &str = "llq: There is currently no job status to report.\n";

impl Pool {
    fn ll(&self, line: &str) -> String {
        self.classic(line).succeed()
    }

    /// Gives the job's id.
    fn llsubmit(&self, command: &str, text: &str) -> String {
        fs::write(self.path("job.cmd"), format!("#!/bin/sh\n{text}\n")).unwrap();
        self.ll(command).split('"').nth(1).unwrap().to_owned()
    }

    #[track_caller]
    fn await_llq(&self, arguments: &str, expected: &str) {
        wait_until(expected, || self.ll(&format!("llq {arguments}")) == expected);
    }

    #[track_caller]
    fn assert_ll_fails(&self, line: &str, words: &str) {
        let failed = self.classic(line).finish();
        let is_clear = failed.stdout.is_empty() && failed.stderr.contains(words);
        assert!(failed.code() == Some(1) && is_clear, "{failed:?}");
    }
}

#[test]
fn with_no_pool_there_are_no_jobs_and_each_command_has_a_version() {
    let pool = Pool(Account::new());
    assert_eq!(pool.ll("llq; llq -r %id host.3"), NOTHING.repeat(2));
    let versions = pool.ll("for it in submit q status class cancel hold prio; do ll$it -v; done");
    assert_eq!(versions.lines().filter(|line| line.split(' ').count() >= 2).count(), 7);
    pool.assert_ll_fails("llstatus", "llstatus: no pool is up");
    pool.assert_ll_fails("llq -z", "llq: unknown flag -z\nusage: llq");
}

#[test]
fn a_job_of_steps_is_listed_until_its_last_has_ended() {
    let pool = Pool::with_slots(2);
    define(&pool, "[classes.short]\nnode_slots = 1\nmax_time = '2h'\n[classes.default]\n");
    let text = "# @ class = short\n# @ output = out.$(stepid)\n# @ step_name = first\n# @ queue\n\
        # @ dependency = first == 3\n# @ step_name = second\n# @ queue\n\
        # @ dependency = second == 0\n# @ queue\n\
        echo $LOADL_STEP_ID; [ $LOADL_STEP_NAME = first ] && exit 3; exec sleep 600";
    let id =
        pool.llsubmit("llsubmit job.cmd | grep '\" with 3 job steps has been submitted.$'", text);
    pool.await_llq("-r %id %st %cc", &format!("{id}.0!C!3\n{id}.1!R!\n{id}.2!NQ!\n"));
    assert_eq!(fs::read_to_string(pool.path("out.0")).unwrap(), format!("{id}.0\n"));

    let footer = "2 job step(s) in queue, 0 waiting, 0 pending, 1 running, 1 held, 0 preempted\n";
    assert!(pool.ll("llq").ends_with(footer));
    let why = pool.ll(&format!("llq -s {id}.2"));
    for words in [" Out: out.2\n", " Dependency: second == 0\n", "waits for its step second"] {
        assert!(why.contains(words), "{why}");
    }
    assert_eq!(pool.ll("llstatus -r %inq %act %sta %r %mt"), "2!1!Run!1!2\n");
    let room = pool.ll("llclass default SHORT | awk 'NR > 3 { print $1, $4, $5 }'");
    assert_eq!(room, "default 1 2\nshort 0 1\n");
    assert!(pool.ll("llclass -l short").contains("Wall_clock_limit: 02:00:00 (7200 seconds)"));
    pool.assert_ll_fails("llclass shrot", "did you mean short");

    pool.assert_ll_fails("llcancel elsewhere.1", "job elsewhere.1 is not in the queue");
    let sent = "llcancel: Cancel command has been sent to the central manager.\n";
    assert_eq!(pool.ll(&format!("llcancel {id}.2 {id}")), sent);
    assert_eq!(pool.ll(&format!("llq {id}")), NOTHING);
}

#[test]
fn a_job_file_can_submit_another_and_muster_takes_the_printed_id() {
    let pool = Pool::with_slots(1);
    fs::write(pool.path("next.cmd"), "# @ queue\nexit 4\n").unwrap();
    let id = pool.llsubmit(
        "llsubmit job.cmd",
        "# @ environment = $MUSTER_HOME\n# @ queue\nllsubmit next.cmd",
    );
    assert_eq!(pool.ll(&format!("\"$0\" wait {id}.0 && \"$0\" wait 2 || echo $?")), "4\n");
}

#[test]
fn an_arrays_elements_are_held_reordered_and_cancelled_as_steps() {
    let pool = Pool::with_slots(1);
    let id = pool.llsubmit("llsubmit - < job.cmd", "#SBATCH -H -a 4,7,9\nexec sleep 600");
    pool.ll(&format!("llprio -p 90 {id}.7; llprio +20 1; llhold -s 1.9"));
    assert_eq!(pool.ll("llq -r %id %st %p"), format!("{id}.4!H!70\n{id}.7!H!100\n{id}.9!HS!70\n"));
    pool.ll("llhold -r 1.7");
    pool.await_llq("-r %st", "H\nR\nHS\n");
    pool.assert_ll_fails("llhold 1.7", "runs already");
    assert_eq!(pool.ll("llhold -q -r 1; llcancel -q 1.4; llq -r %st"), "CA\nR\nI\n");
    assert_eq!(pool.ll("llcancel -q -u $(id -un); llq"), NOTHING);
}

#[test]
fn a_suffix_or_a_flag_chooses_the_pool_and_a_refusal_points_at_its_line() {
    let pool = Pool::with_slots(1);
    pool.muster(&["up", "--pool", "2", "--slots", "1"]).succeed();
    let id = pool.llsubmit("llsubmit2 job.cmd", "# @ hold = user\n# @ queue");
    let listed =
        pool.ll("llq2 -r %id; llq -X 2 -r %id; llq; ln -s \"$0\" llqdefault; ./llqdefault");
    assert_eq!(listed, format!("{id}.0\n{id}.0\n{NOTHING}{NOTHING}"));
    pool.assert_ll_fails("llq3", "no pool 3 is up");
    pool.assert_ll_fails("printf '# @ class = x\\n# @ queue\\n' | llsubmit -", "class = x");
}
