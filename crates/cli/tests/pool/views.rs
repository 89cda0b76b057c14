//! The commands that show a pool, end its jobs and drain its nodes.

use muster_pool::{Daemon, own_host_name};
use muster_sched::Ask;
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};
use serde_json::{Value, json};

use crate::Pool;
use crate::support::terminal::{CTRL_C, CTRL_Z, PROMPT, Terminal};
use crate::support::{Run, Running, wait_until};

impl Pool {
    #[track_caller]
    fn listing(&self, words: &str) -> String {
        self.muster(&Vec::from_iter(words.split(' '))).succeed()
    }

    #[track_caller]
    fn listing_as_json(&self, words: &str) -> Value {
        serde_json::from_str(&self.listing(&format!("{words} --json"))).unwrap()
    }

    #[track_caller]
    fn assert_refuses(&self, words: &str, reason: &str) {
        let refused = self.muster(&Vec::from_iter(words.split(' '))).finish();
        assert!(!refused.status.success() && refused.stderr.contains(reason), "{refused:?}");
    }

    fn join_the_line(&self, flags: &str) -> Running {
        let job = self.run(&format!("{flags} --wait"), "echo started").start();
        wait_until("the run waits", || job.stderr().contains("waits"));
        job
    }

    fn replace_definition(&self, text: &str) {
        let pool = muster_pool::Pool::at(self.files("default")).unwrap().unwrap();
        let ask = Ask::Apply { text: text.to_owned(), replaces: None };
        pool.connect_to_manager().unwrap().ask(&ask).unwrap();
    }
}

#[track_caller]
fn assert_has(entry: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(entry.get(name), Some(value), "{name} of {entry:#}");
    }
}

/// The words of the line that starts with `first`.
#[track_caller]
fn row<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    rows.find(|row| row.first() == Some(&first)).unwrap_or_else(|| panic!("no {first} in {table}"))
}

#[test]
fn nodes_shows_what_each_has_and_what_is_in_use() {
    let (pool, host) = (Pool::with_slots(4), own_host_name());
    pool.replace_definition("[partitions.Big]\nmembers = 'all'\n[partitions.none]");
    let _job = pool.occupy("-n 3 --memory 100M");
    let table = pool.listing("nodes --partition big");
    let row = row(&table, &host);
    assert!(row[1..3] == ["up", "3/4"] && row.ends_with(&["Big", "1"]), "{table}");
    assert_has(
        &pool.listing_as_json(&format!("nodes {}", host.to_uppercase()))["nodes"][0],
        json!({ "name": host, "state": "up", "slots": 4, "slots_used": 3, "jobs": ["1"],
            "memory_reserved_bytes": 300 << 20, "partitions": ["Big"], "is_other_release": false }),
    );
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    assert!(pool.listing("nodes -l").contains(&kernel));
    assert_eq!(pool.listing_as_json("nodes --partition none")["nodes"], json!([]));
    pool.assert_refuses("nodes --partition bog", "no partition bog; did you mean Big?");
    pool.assert_refuses("nodes no-such-node", "no node no-such-node");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unread = pool.muster(&["nodes"]).stdout(writer).finish();
    assert!(unread.status.success() && unread.stderr.is_empty(), "{unread:?}");
}

#[test]
fn ps_shows_running_and_waiting_jobs_and_on_request_their_processes_and_the_history() {
    let (pool, host) = (Pool::with_slots(2), own_host_name());
    pool.run("", "exit 3 # \u{9b}2J\x1b[2J").finish();
    pool.run("", "true").succeed();
    let (_running, _waiting) = (pool.occupy("-n 2"), pool.join_the_line("-n 1"));
    let table = pool.listing("ps");
    assert_eq!(row(&table, "3")[2..6], ["running", "all", "2", &host]);
    assert!(row(&table, "4")[2] == "waiting" && table.contains("needs 1 slot"), "{table}");
    assert!(!table.contains("failed"), "{table}");

    let table = pool.listing("ps --all");
    assert!(row(&table, "1")[2] == "failed" && row(&table, "1")[7] == "3", "{table}");
    assert!(!(table + &pool.listing("ps --all --json")).contains(['\x1b', '\u{9b}']));
    let ids = |words| {
        let jobs = pool.listing_as_json(words)["jobs"].as_array().unwrap().clone();
        Vec::from_iter(jobs.iter().map(|job| job["id"].as_str().unwrap())).join(" ")
    };
    assert_eq!(["ps --last 1", "ps 1,3", "ps -a --user no-one"].map(ids), ["3 4 2", "1 3", ""]);
    let job = &pool.listing_as_json("ps 2")["jobs"][0];
    assert_has(job, json!({ "state": "finished", "status": 0, "command": ["sh", "-c", "true"] }));
    assert!(humantime::parse_rfc3339(job["ended_at"].as_str().unwrap()).is_ok());
    assert!(job["peak_memory_bytes"].as_u64() > Some(0), "{job}");
    pool.assert_refuses("ps 99", "no job 99");

    wait_until("both ranks sleep", || pool.listing("ps --ranks").matches("  sleep\n").count() == 2);
    let second = &pool.listing_as_json("ps --ranks 3")["processes"][1];
    assert_has(second, json!({ "job": "3", "rank": 1, "node": host, "name": "sleep" }));
    Daemon::Node.stop(&pool.files("default")).unwrap();
    let partial = pool.muster(&["ps", "--ranks"]).finish();
    assert!(partial.stderr.contains(&format!("on {host} are not listed")), "{partial:?}");
    // The pool must be able to end its jobs.
    pool.listing("up");
}

#[test]
fn kill_returns_when_running_and_waiting_jobs_have_gone_and_their_runs_say_why() {
    let pool = Pool::with_slots(2);
    let (running, waiting) = (pool.occupy("-n 2"), pool.join_the_line("-n 1"));
    pool.assert_refuses("kill 1 2 99", "no job 99");
    assert_eq!(pool.listing_as_json("ps")["jobs"], json!([]));
    let (running, waiting) = (running.finish(), waiting.finish());
    assert!(running.stderr.contains("job 1 was killed by"), "{running:?}");
    assert_eq!(running.code(), Some(143), "{running:?}");
    assert!(waiting.stderr.contains("job 2 was killed by"), "{waiting:?}");
    assert!(waiting.code() == Some(125) && waiting.stdout.is_empty(), "{waiting:?}");
    let job = &pool.listing_as_json("ps 1")["jobs"][0];
    assert_has(job, json!({ "state": "killed", "killed_by": job["user"] }));
    pool.assert_refuses("kill 1", "has ended already");
}

#[test]
fn kill_with_a_signal_only_sends_it() {
    let pool = Pool::with_slots(1);
    let script =
        "trap 'echo one' USR1; trap 'exit 0' HUP; echo ready; while :; do sleep 9 & wait; done";
    let job = pool.run("", script).start();
    job.wait_for_output("ready");
    pool.listing("kill 1 --signal sigusr1");
    job.wait_for_output("one");
    pool.assert_refuses("kill 1 --signal 0", "such as TERM");
    pool.listing("kill 1 --signal 1");
    assert_eq!(job.finish().code(), Some(0));
}

#[test]
fn a_drained_node_keeps_its_jobs_and_takes_no_more_until_it_is_resumed() {
    let (pool, host) = (Pool::with_slots(2), own_host_name());
    let _job = pool.occupy("");
    pool.assert_refuses(&format!("drain {host},no-such[1-2]"), "no node no-such1");
    let said = pool.muster(&["drain", &host, "--reason", "new disk"]).succeed();
    assert_eq!(said, format!("drained {host}; 1 job still runs there\n"));
    let table = pool.listing("nodes");
    assert!(row(&table, &host)[1] == "drained" && table.ends_with(": new disk\n"), "{table}");
    pool.assert_refuses("run true", "drained");
    assert_eq!(pool.listing(&format!("resume {host}")), format!("resumed {host}\n"));
    pool.run("", "true").succeed();
}

#[test]
fn resume_says_what_still_keeps_a_node_out_of_service() {
    let (pool, host) = (Pool::with_slots(1), own_host_name());
    pool.replace_definition("health_check = 'echo no disk; false'");
    let said = pool.listing(&format!("resume {host}"));
    assert!(said.contains("still unhealthy") && said.contains("no disk"), "{said}");
    Daemon::Node.stop(&pool.files("default")).unwrap();
    wait_until("the node is down", || pool.listing("nodes").contains("silent"));
    assert!(pool.listing(&format!("resume {host}")).contains("still down"));
}

#[test]
fn pools_says_which_is_the_usual_one_and_which_answer() {
    let pool = Pool::with_slots(1);
    pool.listing("up --pool spare");
    Daemon::Manager.stop(&pool.files("spare")).unwrap();
    let table = pool.listing("pools");
    assert_eq!(row(&table, "default")[1..4], ["yes", "personal", "up"]);
    assert_eq!(row(&table, "spare")[1..4], ["no", "personal", "silent"]);
    pool.listing("down --pool default");
    let pools = &pool.listing_as_json("pools")["pools"];
    assert_has(&pools[0], json!({ "name": "default", "state": "stopped", "is_usual": false }));
    assert_has(&pools[1], json!({ "name": "spare", "is_usual": true }));
}

#[test]
fn lspart_and_pspart_show_the_partition_that_a_word_or_a_variable_names() {
    let (pool, host) = (Pool::with_slots(3), own_host_name());
    pool.replace_definition("[partitions.big]\nmembers = 'all'\n[partitions.far]\nmembers = 'x9'");
    let _job = pool.occupy("-n 2");
    let shown = pool.classic("PSE_PARTITION=far lspart -farm default big -access").succeed();
    assert_eq!(row(&shown, "big"), ["big", "PSE_MEMBERS", "all"]);
    assert!(row(&shown, &host).ends_with(&["3", "2", "ok"]) && !shown.contains("x9"), "{shown}");
    assert_eq!(row(&pool.classic("lspart -search").succeed(), "default")[3], "up");
    assert_eq!(row(&pool.classic("pspart -partition big").succeed(), "1")[2..4], ["0", &host]);
    assert_eq!(pool.classic("PSE_PARTITION=far pspart").succeed().lines().count(), 1);
    for (line, reason) in [("PSE_FARM=x lspart", "no pool x"), ("pspart -ef", "-ef is not an")] {
        assert!(pool.classic(line).finish().stderr.contains(reason), "{line}");
    }
    Daemon::Node.stop(&pool.files("default")).unwrap();
    let checked = pool.classic("lspart -access").finish();
    assert!(checked.code() == Some(1) && checked.text().contains("failed: "), "{checked:?}");
    pool.listing("up");
}

#[test]
fn top_prints_one_plain_frame_without_a_terminal() {
    let (pool, host) = (Pool::with_slots(4), own_host_name());
    let _jobs = (pool.occupy("-n 1"), pool.occupy("-n 1"));
    let frame = pool.listing("top 2");
    assert!(frame.contains("2/4 slots in use") && frame.contains("job 2: 1 rank"), "{frame}");
    assert!(row(&frame, "0")[1] == host && row(&frame, ">")[1] == "2", "{frame}");
    assert!(!frame.contains('\x1b'), "{frame:?}");
}

const LEAVES_THE_SCREEN: &str = "\x1b[?1049l";

#[test]
fn top_follows_keys_the_windows_size_and_the_managers_restart() {
    let pool = Pool::with_slots(2);
    let (_running, _waiting) = (pool.occupy("-n 2"), pool.join_the_line("-n 1"));
    let mut terminal = Terminal::open(&mut pool.command("sh"));
    terminal.enter("TERM=xterm NO_COLOR=1 \"$MUSTER\" top --interval 100ms");
    terminal.expect("job 1: 2 ranks");
    terminal.press("\x1b[B");
    terminal.expect("job 2 waits: ");
    let size = Winsize { ws_row: 30, ws_col: 60, ws_xpixel: 0, ws_ypixel: 0 };
    tcsetwinsize(&terminal.keyboard, size).unwrap();
    terminal.expect("\x1b[30H\x1b[2Kq quits");
    Daemon::Manager.stop(&pool.files("default")).unwrap();
    assert!(!terminal.expect("out of date: ").contains("\x1b[31m"));
    pool.listing("up");
    terminal.expect("q quits");
    terminal.press("q");
    terminal.expect(LEAVES_THE_SCREEN);
    terminal.expect_status(0);
}

#[test]
fn top_gives_the_terminal_back_when_it_is_suspended_or_interrupted() {
    let pool = Pool::with_slots(1);
    let mut terminal = Terminal::open(&mut pool.command("sh"));
    let modes = |terminal: &Terminal| tcgetattr(&terminal.keyboard).unwrap().local_modes;
    for (line, key) in [("TERM=xterm \"$MUSTER\" top", CTRL_Z), ("fg", CTRL_C)] {
        terminal.enter(line);
        terminal.expect("q quits");
        assert!(!modes(&terminal).contains(LocalModes::ECHO));
        terminal.press(key);
        terminal.expect(LEAVES_THE_SCREEN);
        terminal.expect(PROMPT);
        assert!(modes(&terminal).contains(LocalModes::ECHO | LocalModes::ICANON));
    }
}

#[test]
fn a_load_server_answers_for_an_absent_manager_and_the_command_says_so() {
    let (pool, host) = (Pool::with_slots(1), own_host_name());
    pool.replace_definition(&format!("load_servers = '{host}'"));
    // This is how the command learns whom else to ask.
    pool.listing("nodes");
    Daemon::Manager.stop(&pool.files("default")).unwrap();
    let listed = pool.muster(&["nodes"]).finish();
    assert!(listed.status.success() && listed.stderr.contains("manager is away"), "{listed:?}");
    assert_eq!(pool.listing_as_json("ps")["load_server"], json!(host));
    assert_eq!(row(&pool.listing("pools"), "default")[3], "manager-away");
    pool.assert_refuses(&format!("drain {host}"), "cannot reach the manager");
}
