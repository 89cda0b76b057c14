//! The commands of the batch queue.

use std::fs::{self, File};
use std::time::UNIX_EPOCH;

use serde_json::Value;

use crate::Pool;
use crate::config::assert_refused;
use crate::support::{Account, Run, wait_until};

impl Pool {
    /// Runs `muster` with these words, as a shell reads them.
    fn typed(&self, words: &str) -> std::process::Command {
        self.shell(&format!("\"$0\" {words}"))
    }

    #[track_caller]
    fn says(&self, words: &str) -> String {
        self.typed(words).succeed()
    }

    /// These fields of each entry of a listing.
    #[track_caller]
    fn fields(&self, words: &str, names: &str) -> Vec<String> {
        let listing: Value = serde_json::from_str(&self.says(&format!("{words} --json"))).unwrap();
        let list = listing.get("jobs").unwrap_or(&listing["classes"]).as_array().unwrap();
        let row = |it: &Value| Vec::from_iter(names.split(' ').map(|name| it[name].to_string()));
        list.iter().map(|entry| row(entry).join(" ").replace('"', "")).collect()
    }

    fn save(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn content(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn with_rules(slots: u32, rules: &str) -> Pool {
        let pool = Pool::with_slots(slots);
        pool.save("rules.toml", rules);
        pool.says("config apply rules.toml");
        pool
    }
}

#[test]
fn submissions_start_one_pool_that_runs_ignore_until_a_person_brings_it_up() {
    let pool = Pool(Account::new());
    let rehearsal = pool.says("submit --dry-run --time 2h -n 2 -- ./solver");
    assert!(rehearsal.contains("2 hours") && rehearsal.contains("run -- ./solver"), "{rehearsal}");
    assert_refused(&mut pool.typed("submit --output absent/out -- true"), "absent does not exist");
    assert!(pool.fields("queue", "id").is_empty() && !pool.files("default").folder.exists());

    let submissions = [(); 3].map(|()| pool.typed("submit --wait -- true").start());
    let mut ids = submissions.map(|it| it.finish()).map(|it| (it.text(), it.code(), it.stderr));
    ids.sort();
    assert_eq!(ids, ["1\n", "2\n", "3\n"].map(|id| (id.to_owned(), Some(0), String::new())));
    let job_of_run = || pool.run("", "echo $MUSTER_JOB_ID").succeed();
    assert_eq!(job_of_run(), "\n");
    muster_pool::Daemon::Manager.stop(&pool.files("default")).unwrap();
    assert_eq!(pool.says("submit --wait -- true"), "4\n");
    assert_eq!(job_of_run(), "\n");
    pool.says("up");
    assert_eq!(job_of_run(), "5\n");
}

#[test]
fn a_command_takes_its_surroundings_along_and_leaves_its_status_and_output() {
    let pool = Pool::with_slots(2);
    pool.save("in", "fed\n");
    let script = "'cat; echo $WORD $(umask); echo oops >&2; exit 7'";
    let line = format!("umask 027; WORD=kept \"$0\" submit --input in --error e -- sh -c {script}");
    assert_eq!(pool.shell(&line).succeed(), "1\n");
    let end = pool.typed("wait 1").finish();
    assert_eq!(
        (end.code(), &*end.stderr),
        (Some(7), "muster: job 1 ended with status 7; `muster logs 1` has its output\n")
    );
    assert_eq!([pool.says("logs 1"), pool.says("logs --error 1")], ["fed\nkept 0027\n", "oops\n"]);
    assert_eq!(pool.shell("stat -c %a e").succeed(), "640\n");

    pool.says("submit --after 1 -- true");
    assert_eq!(pool.typed("wait 2").finish().code(), Some(125));
    pool.says("submit --wait --dependency afternotok:1 /bin/echo a --hold");
    assert_eq!(pool.says("logs 3"), "a --hold\n");
    let history = pool.fields("history", "id state exit_status name");
    assert_eq!(history, ["3 finished 0 echo", "2 not-run 125 true", "1 failed 7 sh"]);
    assert_eq!(pool.says("history --last 1").lines().count(), 2);
    assert!(pool.fields("history --user nobody", "id").is_empty());
    for words in ["wait 9", "logs 9", "queue 9", "why 9", "cancel 9"] {
        assert_refused(&mut pool.typed(words), "job 9");
    }
    assert_refused(&mut pool.typed("submit /bin/echo --hold"), "put it before the file");
    assert_refused(&mut pool.typed("submit /bin/echo -n 2"), "-n comes after the file");
    assert_refused(&mut pool.typed("submit hostname"), "a command goes after --");
}

#[test]
fn logs_follow_a_job_from_before_its_start_to_its_end_and_old_ones_are_removed() {
    let pool = Pool::with_slots(1);
    pool.says("submit --hold -- sh -c 'echo one; until [ -e go ]; do sleep .02; done; echo two'");
    let follower = pool.muster(&["logs", "-f", "1"]).start();
    let folder = pool.home().join("data/logs-v1/default");
    fs::create_dir_all(&folder).unwrap();
    for name in ["1.out", "70.out", "71.out"] {
        fs::write(folder.join(name), "stale\n").unwrap();
    }
    for name in ["1.out", "70.out"] {
        File::open(folder.join(name)).unwrap().set_modified(UNIX_EPOCH).unwrap();
    }
    pool.says("release 1");
    follower.wait_for_output("one");
    pool.save("go", "");
    assert_eq!(follower.finish().text(), "one\ntwo\n");
    assert_eq!(
        ["1.out", "70.out", "71.out"].map(|it| folder.join(it).exists()),
        [true, false, true]
    );
}

#[test]
fn an_arrays_elements_share_a_row_while_they_wait_and_no_file_when_they_run() {
    let pool = Pool::with_slots(2);
    pool.says("submit --hold --array 1-4 -- sh -c 'echo at $MUSTER_ARRAY_INDEX'");
    pool.says("cancel 1_3");
    let table = pool.says("queue");
    assert!(table.lines().count() == 2 && table.contains("1_[1-2,4]"), "{table}");
    assert_refused(&mut pool.typed("down"), "this would end 1 job: 1");
    pool.says("release 1");
    let headed =
        "==> job 1_1 <==\nat 1\n==> job 1_2 <==\nat 2\n==> job 1_3 <==\n==> job 1_4 <==\nat 4\n";
    assert_eq!(pool.says("logs -f 1"), headed);

    pool.save("a.sh", "#!/bin/sh\n#SBATCH --time=5\necho $1 $MUSTER_ARRAY_INDEX\n");
    pool.says("submit --wait --array 5-6%1 a.sh word");
    pool.says("submit --wait --array 7 --output 'o{job}.{index}' a.sh -- --time");
    let files = ["slurm-2_5.out", "slurm-2_6.out", "o3.7"].map(|name| pool.content(name));
    assert_eq!(files, ["word 5\n", "word 6\n", "--time 7\n"]);
}

#[test]
fn job_files_run_as_people_write_them() {
    let pool = Pool::with_slots(2);
    let tight = "#@output=t.$(jobid).out\n#@error=t.$(jobid).out\n##@class=gone\n\
                 #@wall_clock_limit=3:00:00\n#@island_count=1\n#@queue\necho out; echo err >&2\n";
    pool.save("tight.cmd", tight);
    let end = pool.typed("submit --wait tight.cmd").finish();
    assert!(end.stderr.starts_with("warning: tight.cmd:5: "), "{end:?}");
    assert_eq!((end.stderr.lines().count(), &*pool.content("t.1.out")), (1, "out\nerr\n"));

    let saved = "\u{feff}#!/bin/sh\r\n# @ environment = A=1; \\\r\n  B=2\r\n# @ output = w.out\r\n\
                 # @ wall_clock_limit = 5:00,4:00\r\n# @ queue\r\necho $A $B\r\n";
    pool.save("saved.cmd", saved);
    pool.says("submit --wait --time 1m - < saved.cmd");
    assert_eq!(pool.says("logs 2"), "1 2\n");
    assert_eq!(pool.fields("history", "time_limit_seconds"), ["60", "10800"]);

    let steps = "#!/bin/sh\n# @ step_name = get\n# @ queue\n\
                 # @ step_name = use\n# @ dependency = get == 0\n# @ queue\n\
                 # @ step_name = mend\n# @ dependency = get > 0\n# @ queue\n\
                 touch $LOADL_STEP_NAME; [ $LOADL_STEP_NAME = mend ] || exit 4\n";
    pool.save("steps.cmd", steps);
    assert_eq!(pool.typed("submit --wait steps.cmd").finish().code(), Some(4));
    assert_eq!(["get", "use", "mend"].map(|name| pool.path(name).exists()), [true, false, true]);
    pool.says("wait 3.2");

    pool.says("submit --wait -n 2 -- sh -c 'echo rank $MUSTER_RANK'");
    assert_eq!(pool.says("logs 4 | sort"), "rank 0\nrank 1\n");
}

#[test]
fn what_can_never_run_is_refused_at_its_line() {
    let pool = Pool::with_rules(2, "[classes.night]\nmax_time = \"1h\"\n");
    for (line, words) in [
        ("class = nihgt", "did you mean night?"),
        ("output = absent/out", "absent does not exist"),
        ("error = absent/err", "absent does not exist"),
        ("input = absent", "absent does not exist"),
        ("initialdir = absent", "absent does not exist"),
        ("wall_clock_limit = soon", "`soon` is not a time"),
    ] {
        pool.save("bad.cmd", &format!("#!/bin/sh\n# @ {line}\n# @ queue\ntrue\n"));
        let refusal = assert_refused(&mut pool.typed("submit bad.cmd"), words);
        assert!(refusal.starts_with("error: bad.cmd:2: ") && refusal.contains(line), "{refusal}");
    }
    pool.save("bad.cmd", "# @ class = night\ntrue\n");
    assert_refused(&mut pool.typed("submit bad.cmd"), "queue");
    pool.save("good.cmd", "# @ class = night\n# @ queue\ntrue\n");
    let refusal = assert_refused(&mut pool.typed("submit --dry-run --class day good.cmd"), "day");
    assert!(!refusal.contains("good.cmd:1"), "{refusal}");
    assert_refused(&mut pool.typed("submit --time 2h good.cmd"), "allows 3600 seconds");
    assert_refused(&mut pool.typed("submit -n 3 -- true"), "3");
    pool.says("submit --dry-run good.cmd");
    assert!(pool.fields("queue", "id").is_empty() && pool.fields("history", "id").is_empty());
}

#[test]
fn classes_caps_and_holds_keep_jobs_waiting_and_why_says_which() {
    let rules = "[classes.thin]\nnode_slots = 1\nmax_time = \"1h\"\n[caps]\njobs = 2\n";
    let pool = Pool::with_rules(4, rules);
    pool.says("submit --class thin -- sleep 600");
    pool.says("submit --class thin -- sleep 600");
    let await_states =
        |states: &[&str]| wait_until("the jobs start", || pool.fields("queue", "state") == states);
    await_states(&["running", "waiting"]);
    let classes = pool.fields("classes", "name slots_free slots running waiting");
    assert_eq!(classes, ["default 3 4 0 0", "interactive 3 4 0 0", "thin 0 1 1 1"]);
    assert!(pool.says("classes").contains("0/1"));
    let why = pool.says("why 2");
    assert!(why.starts_with("job 2 waits") && why.contains("class"), "{why}");
    assert!(!why.contains("about 0s"), "{why}");

    pool.says("submit -- sleep 600");
    pool.says("submit -- sleep 600");
    await_states(&["running", "running", "waiting", "waiting"]);
    assert!(pool.says("why 4").contains("may have 2 running jobs"));
    pool.says("hold --system 4");
    assert!(pool.typed("release 4").finish().stderr.contains("still held"));
    assert_eq!(pool.fields("queue 4", "state is_held_by_system"), ["held true"]);
    assert!(pool.says("why 4").contains("`muster release --system 4`"));
    pool.says("release --system 4");
    assert_refused(&mut pool.typed("extend 4 30m"), "no time limit");
    pool.says("extend 1 30m");
    assert_eq!(
        pool.fields("queue 1,4", "state time_limit_seconds"),
        ["running 5400", "waiting null"]
    );
    assert_refused(&mut pool.typed("cancel --lost 1"), "no node that is down");

    pool.says("cancel --user $(id -un)");
    assert_eq!(pool.fields("history", "state"), ["cancelled"; 4]);
    assert_eq!(pool.fields("history 2 4", "started_at"), ["null"; 2]);
    let shown: Value = serde_json::from_str(&pool.says("config show --json")).unwrap();
    assert_eq!([&shown["classes"]["thin"]["node_slots"], &shown["caps"]["jobs"]], [1, 2]);
}

#[test]
fn a_reservation_and_a_start_date_defer_jobs_and_mail_tells_of_their_course() {
    let pool = Pool::with_slots(1);
    let mail = format!("mail_command = \"cat >> '{}'\"\n", pool.path("mail").display());
    let reservation =
        "[reservations.work]\nfrom = 2020-01-01T00:00:00Z\nuntil = 2200-01-01T00:00:00Z\n";
    pool.save("rules.toml", &format!("{mail}{reservation}"));
    pool.says("config apply rules.toml");
    pool.says("submit --notify start,end --notify-to ann@example.org -- true");
    let why = pool.says("why 1");
    assert!(why.contains("reserv"), "{why}");
    pool.shell("TZ=EAST-3 \"$0\" submit --start 2037-06-01T12:00 -- true").succeed();
    assert!(pool.says("why 2 --json").contains("2037-06-01T09:00:00"));

    pool.save("rules.toml", &mail);
    pool.says("config apply rules.toml");
    wait_until("the mail comes", || pool.content("mail").contains("has ended with status 0"));
    let mail = pool.content("mail");
    assert!(
        mail.starts_with("To: ann@example.org\nSubject: muster: job 1 (true) has started"),
        "{mail}"
    );
    assert_eq!(pool.fields("queue", "id state"), ["2 deferred"]);
}

#[test]
fn a_script_for_slurm_gets_its_common_variables_and_a_warning_of_others() {
    let pool = Pool::with_slots(2);
    pool.save(
        "s.sh",
        "#!/bin/sh\n#SBATCH -a 4-5\necho $SLURM_NTASKS$SLURM_JOB_ID > $SLURM_ARRAY_TASK_ID\n",
    );
    let submitted = pool.typed("submit --wait s.sh").finish();
    assert!(submitted.stderr.contains("uses SLURM_JOB_ID"), "{submitted:?}");
    assert_eq!(["4", "5"].map(|name| pool.content(name)), ["1\n"; 2]);
}

#[test]
fn no_job_comes_back_after_a_forced_stop() {
    let pool = Pool::with_slots(1);
    for words in ["-- sleep 600", "-- touch ran", "--after 2 -- touch ran", "--hold -- touch ran"] {
        pool.says(&format!("submit {words}"));
    }
    wait_until("the first starts", || pool.says("top --once").contains("3 in the queue"));
    pool.says("down --force");
    pool.says("submit --wait -- true");
    assert!(pool.fields("queue", "id").is_empty() && !pool.path("ran").exists());
    assert_eq!(pool.fields("history 2 3 4", "state"), ["cancelled"; 3]);
}

#[test]
fn the_flag_for_threads_replaces_the_files_for_openmp_too() {
    let pool = Pool::with_slots(2);
    pool.save("job", "# @ parallel_threads = 3\n# @ queue\necho $OMP_NUM_THREADS\n");
    pool.says("submit --wait --threads 2 --output o job");
    assert_eq!(pool.says("logs 1"), "2\n");
}

#[test]
fn steps_that_share_an_output_file_get_a_warning() {
    let pool = Pool::with_slots(1);
    for (name, is_shared) in [("same.out", true), ("$(stepid).out", false)] {
        pool.save("m.cmd", &format!("# @ output = {name}\n# @ queue\n# @ queue\ntrue\n"));
        let rehearsal = pool.typed("submit --dry-run m.cmd").finish();
        assert_eq!(rehearsal.stderr.contains("overwrite"), is_shared, "{rehearsal:?}");
    }
}

#[test]
fn a_job_stays_in_the_history_while_another_depends_on_it() {
    let pool = Pool::with_rules(1, "keep_history = '1s'");
    pool.says("submit --hold -- true");
    pool.says("submit --hold --after 1 -- true");
    pool.says("release 1");
    pool.says("wait 1");
    pool.says("submit -- true");
    wait_until("job 3 has ended", || pool.fields("queue", "id") == ["2"]);
    wait_until("job 3 has expired", || pool.fields("history", "id") == ["1"]);
    muster_pool::Daemon::Manager.stop(&pool.files("default")).unwrap();
    pool.says("up");
    pool.says("submit --after 2 -- touch ran");
    pool.says("release 2");
    wait_until("the dependent jobs have run", || pool.path("ran").exists());
}

#[test]
fn a_task_gets_nothing_of_the_one_before_it() {
    let pool = Pool::with_slots(1);
    let script = "echo $LOADL_PID; test $MUSTER_ARRAY_INDEX = 2 && exit 3\n\
                  sleep 600 & dd if=/dev/zero of=/dev/null bs=200M count=1 2> /dev/null\n";
    pool.save("job.sh", script);
    assert_eq!(pool.typed("submit --wait --array 1-2 job.sh").finish().code(), Some(3));
    assert_eq!(pool.says("logs 1_1"), pool.says("logs 1_2"), "one warden keeps both");
    let is_large = |task: &str| {
        let peak = pool.fields(&format!("history {task}"), "peak_memory_bytes").remove(0);
        peak.parse::<u64>().unwrap() > 150 << 20
    };
    assert_eq!(["1_1", "1_2"].map(is_large), [true, false]);
}
