//! The Rust API, with threads for ranks.

mod collectives;
mod ordering;
mod point_to_point;

use muster_mpi::{Result, Universe};
use proptest::test_runner::{Config, RngSeed};
use std::sync::mpsc;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(120);

/// Runs a job. It fails as soon as any rank does, since the others would wait for ever.
fn job(ranks: u32, body: impl Fn(&Universe) -> Result<()> + Send + Sync + 'static) {
    job_on_hosts(vec![0; ranks as usize], body);
}

/// [`job`] with a host for each rank.
fn job_on_hosts(hosts: Vec<u32>, body: impl Fn(&Universe) -> Result<()> + Send + Sync + 'static) {
    let (report, outcome) = mpsc::channel();
    std::thread::spawn(move || {
        let finished = Universe::run_on_hosts(&hosts, |universe| {
            let _alarm = PanicAlarm(&report);
            body(universe).unwrap();
            Ok(())
        });
        let _ = report.send(finished.is_ok());
    });
    assert!(outcome.recv_timeout(DEADLINE).expect("the job hung"), "a rank failed");
}

struct PanicAlarm<'a>(&'a mpsc::Sender<bool>);

impl Drop for PanicAlarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.0.send(false);
        }
    }
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

/// Bytes that differ from message to message, and along each.
fn pattern(seed: usize, length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251 + index / 251 + seed * 31) as u8).collect()
}
