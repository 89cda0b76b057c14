use rustix::event::PollFlags;

use super::*;

/// Plays back reports, and records each order with its hosts, or none for a broadcast.
#[derive(Default)]
struct Script {
    reports: Vec<Vec<(usize, Report)>>,
    orders: Vec<(Vec<usize>, Order)>,
}

impl Carrier for Script {
    fn send_to(&mut self, hosts: &[usize], order: &Order) {
        self.orders.push((hosts.to_vec(), order.clone()));
    }

    fn broadcast(&mut self, order: &Order) {
        self.send_to(&[], order);
    }

    fn flush(&mut self) {}

    fn interest(&self) -> PollFd<'_> {
        PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::empty())
    }

    fn receive(&mut self) -> Vec<Arrival> {
        let reports = self.reports.remove(0).into_iter();
        reports.map(|(host, report)| Arrival::Report(host, report)).collect()
    }
}

/// The orders, after the first, that `act` causes in a job of two hosts with two ranks each.
fn orders(
    stdin: StdinMode,
    reports: Vec<Vec<(usize, Report)>>,
    act: impl FnOnce(&mut Agents),
) -> Vec<(Vec<usize>, Order)> {
    let placement = Placement::new([("a".to_owned(), 2), ("b".to_owned(), 2)]);
    let mut script = Script { reports, ..Script::default() };
    act(&mut Agents::start(&JobSpec::default(), stdin, &placement, &mut script));
    assert!(matches!(script.orders.remove(0), (_, Order::Start(_))));
    script.orders
}

#[test]
fn the_puts_of_all_hosts_go_out_once_before_the_barrier_opens() {
    let entry = |key: &str| (key.to_owned(), "value".to_owned());
    let reports = vec![(0, Report::Puts(vec![entry("a")])), (1, Report::Puts(vec![entry("b")]))];
    let orders = orders(StdinMode::None, vec![reports], |agents| {
        agents.receive();
        agents.broadcast(&Order::Release);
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
fn an_agent_that_speaks_for_another_hosts_rank_is_dropped() {
    orders(StdinMode::None, vec![vec![(0, Report::Rank(2, RankEvent::Joined))]], |agents| {
        assert!(matches!(agents.receive()[..], [News::Lost(_)]));
    });
}
