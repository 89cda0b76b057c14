//! Pools on test hosts. Their daemons end with the hosts.

use std::time::Duration;

use muster_test_hosts::{Host, Process, Signal};
use serde_json::Value;

use super::{DEADLINE, Hosts, Run, Running, holds_within, wait_until};

/// Each listing is a process, so asking without a pause would take a core.
const LISTING_PAUSE: Duration = Duration::from_millis(50);

impl Hosts {
    /// Hosts that are all nodes of one pool, with these slots each and the manager on `host1`.
    #[track_caller]
    pub fn with_pool(count: usize, slots: u32) -> Hosts {
        let hosts = Hosts::new(count);
        hosts.up(&format!("--hosts {} --slots {slots}", hosts.list()));
        hosts
    }

    /// Runs `muster up` with these flags on `host1`, and returns its JSON.
    #[track_caller]
    pub fn up(&self, flags: &str) -> Value {
        let mut up = self.muster(&["up", "--json"]);
        serde_json::from_str(&up.args(flags.split_whitespace()).succeed()).unwrap()
    }

    /// Replaces the pool's definition.
    #[track_caller]
    pub fn define(&self, text: &str) {
        self.host(1).write("/tmp/definition.toml", text);
        self.muster(&["config", "apply", "/tmp/definition.toml"]).succeed();
    }

    /// The entries that `nodes` or `ps` gives with these words, each as its `fields` and all on one line.
    #[track_caller]
    pub fn listed(&self, words: &str, fields: &str) -> String {
        let output = self.muster(&[]).args(words.split(' ')).arg("--json").succeed();
        let listing: Value = serde_json::from_str(&output).unwrap();
        let entries = listing.get("jobs").unwrap_or(&listing["nodes"]).as_array().unwrap();
        let shown = |entry: &Value| {
            let values = fields.split(' ').map(|field| entry[field].to_string().replace('"', ""));
            Vec::from_iter(values).join(":")
        };
        Vec::from_iter(entries.iter().map(shown)).join(" ")
    }

    /// Returns once [`listed`](Self::listed) gives `expected`.
    #[track_caller]
    pub fn await_listed(&self, words: &str, fields: &str, expected: &str) {
        let mut seen = String::new();
        let has_come = holds_within(DEADLINE, || {
            seen = self.listed(words, fields);
            seen == expected || {
                std::thread::sleep(LISTING_PAUSE);
                false
            }
        });
        assert!(has_come, "`muster {words}` gives {seen:?}, and not {expected:?}");
    }

    /// Insists that the pool refuses a run with these flags, in a message with all these `phrases`.
    #[track_caller]
    pub fn assert_refused(&self, flags: &str, phrases: &[&str]) {
        let finished = self.muster(&["run"]).args(flags.split_whitespace()).arg("true").finish();
        let says_all = phrases.iter().all(|phrase| finished.stderr.contains(phrase));
        assert!(finished.code() == Some(125) && says_all, "{finished:?}");
    }

    /// The hosts that the ranks of a run with these flags get, sorted and with blanks between.
    #[track_caller]
    pub fn placed(&self, flags: &str) -> String {
        let output = self.muster(&["run"]).args(flags.split_whitespace()).arg("hostname").succeed();
        let mut names = Vec::from_iter(output.lines());
        names.sort_unstable();
        names.join(" ")
    }

    /// A job that has started, and ends well once [`release`](Self::release) has been called.
    #[track_caller]
    pub fn occupy(&self, flags: &str) -> Running {
        let script = r#"echo started; until [ -e "$0/released" ]; do sleep 0.02; done"#;
        let mut run = self.muster(&["run"]);
        let job = run
            .args(flags.split_whitespace())
            .args(["sh", "-c", script])
            .arg(self.shared())
            .start();
        job.wait_for_output("started");
        job
    }

    /// Lets every such job end.
    pub fn release(&self) {
        std::fs::write(self.shared().join("released"), "").unwrap();
    }
}

/// A pool's processes on a host, of the kind `manager`, `node` or `warden`.
pub trait Daemons {
    fn daemon(&self, kind: &str) -> Option<Process>;

    /// Kills it, and returns once it has gone.
    #[track_caller]
    fn kill_daemon(&self, kind: &str) {
        let process = self.daemon(kind).expect("the daemon runs");
        process.signal(Signal::KILL);
        wait_until("the daemon has gone", || Process::with_id(process.id).is_none());
    }
}

impl Daemons for Host {
    fn daemon(&self, kind: &str) -> Option<Process> {
        let word = format!("--pool-{kind}");
        let is_meant = |it: &Process| {
            it.name == format!("muster-{kind}") && it.command.split(' ').nth(1) == Some(&word)
        };
        self.processes().into_iter().find(is_meant)
    }
}
