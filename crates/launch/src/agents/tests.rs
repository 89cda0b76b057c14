use muster_job::{JobSpec, StdinMode};

use super::*;
use crate::roster::tests::roster;

/// Plays back reports, and records each order with its hosts, or none for a broadcast.
#[derive(Default)]
struct Script {
    reports: Vec<Vec<(usize, Report)>>,
    orders: Vec<(Vec<usize>, Order)>,
}

impl Carrier for Script {
    fn send_to(&mut self, hosts: &[usize], _: Addressee, order: &Order) {
        self.orders.push((hosts.to_vec(), order.clone()));
    }

    fn broadcast(&mut self, addressee: Addressee, order: &Order) {
        self.send_to(&[], addressee, order);
    }

    fn flush(&mut self) {}

    fn interests(&self) -> Vec<PollFd<'_>> {
        Vec::new()
    }

    fn receive(&mut self) -> Vec<Arrival> {
        let reports = self.reports.remove(0).into_iter();
        reports
            .map(|(host, report)| {
                Arrival::Report(host, Post { job: 0, position: host as u32 }, report)
            })
            .collect()
    }
}

/// The orders, after the first, that `act` causes in a job of two hosts with two ranks each.
fn orders(
    stdin: StdinMode,
    reports: Vec<Vec<(usize, Report)>>,
    act: impl FnOnce(&mut Agents),
) -> Vec<(Vec<usize>, Order)> {
    let assignment =
        roster(&[("a", 2), ("b", 2)], &[2, 2]).first_assignment(&JobSpec::default(), stdin, 0);
    let mut script = Script { reports, ..Script::default() };
    act(&mut Agents::start(assignment, &mut script));
    assert!(matches!(script.orders.remove(0), (_, Order::Start(_))));
    script.orders
}

#[test]
fn the_puts_of_all_hosts_go_out_once_before_the_barrier_opens() {
    let entry = |key: &str| (key.to_owned(), "value".to_owned());
    let reports = vec![(0, Report::Puts(vec![entry("a")])), (1, Report::Puts(vec![entry("b")]))];
    let orders = orders(StdinMode::None, vec![reports], |agents| {
        agents.receive();
        agents.send(Addressee::Job(0), &Order::Release);
    });
    let share = Order::Share(vec![entry("a"), entry("b")]);
    assert_eq!(orders, [(vec![], share), (vec![], Order::Release)]);
}

#[test]
fn many_puts_do_not_pile_up() {
    let entries = vec![("key".to_owned(), "v".repeat(1024)); 256];
    let reports = vec![vec![(0, Report::Puts(entries.clone()))]];
    let orders = orders(StdinMode::None, reports, |agents| drop(agents.receive()));
    assert!(orders == [(vec![], Order::Share(entries))]);
}

#[test]
fn input_goes_only_to_a_host_that_reads_it() {
    let orders = orders(StdinMode::Only(3), Vec::new(), |agents| agents.send_input(vec![1]));
    assert_eq!(orders, [(vec![1], Order::Input(vec![1]))]);
}

#[test]
fn input_waits_for_the_slowest_host_that_still_wants_it() {
    let reports = vec![vec![(0, Report::InputTaken)], vec![(1, Report::InputRefused)]];
    orders(StdinMode::All, reports, |agents| {
        (0..INPUT_WINDOW_CHUNKS).for_each(|_| agents.send_input(vec![1]));
        agents.receive();
        assert!(!agents.have_room_for_input());
        agents.receive();
        assert!(agents.have_room_for_input() && agents.want_input());
    });
}

#[test]
fn a_host_that_lags_is_hurried_only_when_another_has_taken_everything() {
    for (taken_count, expected) in [
        (INPUT_WINDOW_CHUNKS - 1, vec![]),
        (INPUT_WINDOW_CHUNKS, vec![(vec![1], Order::InputAwaited)]),
    ] {
        let reports = (0..taken_count).map(|_| (0, Report::InputTaken)).collect();
        let orders = orders(StdinMode::All, vec![reports], |agents| {
            (0..INPUT_WINDOW_CHUNKS).for_each(|_| agents.send_input(vec![1]));
            agents.receive();
        });
        assert_eq!(orders[INPUT_WINDOW_CHUNKS..], expected);
    }
}

#[test]
fn an_agent_that_speaks_for_another_hosts_rank_is_dropped() {
    orders(StdinMode::None, vec![vec![(0, Report::Rank(2, RankEvent::Joined))]], |agents| {
        assert!(matches!(agents.receive()[..], [News::Lost(..), News::HostGone(0, _)]));
    });
}
