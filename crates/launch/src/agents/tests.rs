use std::os::unix::net::UnixStream;

use super::*;

/// The controller's side, and the channels of two agents with two ranks each.
struct Rig {
    agents: Agents,
    hosts: [Channel<Report, Order>; 2],
}

impl Rig {
    fn new(stdin: StdinMode) -> Rig {
        let placement = Placement::new([("a".to_owned(), 2), ("b".to_owned(), 2)]);
        let [(near_a, far_a), (near_b, far_b)] = [(); 2].map(|()| UnixStream::pair().unwrap());
        let sockets = vec![near_a.into(), near_b.into()];
        let agents = Agents::start(&JobSpec::default(), stdin, &placement, sockets);
        let mut rig = Rig { agents, hosts: [far_a, far_b].map(|far| Channel::new(far.into())) };
        for (host, ranks) in [(0, 0..2), (1, 2..4)] {
            assert!(matches!(&rig.orders(host)[..], [Order::Start(start)] if start.ranks == ranks));
        }
        rig
    }

    fn report(&mut self, host: usize, report: &Report) -> Vec<News> {
        self.hosts[host].send(report);
        self.hosts[host].flush();
        self.agents.receive(host)
    }

    fn orders(&mut self, host: usize) -> Vec<Order> {
        self.agents.flush();
        self.hosts[host].fill().unwrap();
        std::iter::from_fn(|| self.hosts[host].receive().unwrap()).collect()
    }
}

#[test]
fn puts_go_to_the_other_hosts() {
    let mut rig = Rig::new(StdinMode::None);
    let entries = vec![("key".to_owned(), "value".to_owned())];
    rig.report(0, &Report::Puts(entries.clone()));
    assert_eq!([rig.orders(0), rig.orders(1)], [vec![], vec![Order::Share(entries)]]);
}

#[test]
fn input_goes_only_to_a_host_that_reads_it() {
    let mut rig = Rig::new(StdinMode::Only(3));
    rig.agents.send_input(vec![1]);
    assert_eq!([rig.orders(0), rig.orders(1)], [vec![], vec![Order::Input(vec![1])]]);
}

#[test]
fn input_waits_for_the_slowest_host_that_still_wants_it() {
    let mut rig = Rig::new(StdinMode::All);
    (0..INPUT_WINDOW_CHUNKS).for_each(|_| rig.agents.send_input(vec![1]));
    rig.report(0, &Report::InputTaken);
    assert!(!rig.agents.have_room_for_input());
    rig.report(1, &Report::InputRefused);
    assert!(rig.agents.have_room_for_input() && rig.agents.want_input());
}

#[test]
fn an_agent_that_speaks_for_another_hosts_rank_is_dropped() {
    let news = Rig::new(StdinMode::None).report(0, &Report::Rank(2, RankEvent::Joined));
    assert!(matches!(news[..], [News::Lost(0, Error::Damaged)]));
}
