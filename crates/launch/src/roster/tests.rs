use super::*;

const CALLER: RankId = RankId { job: 0, rank: 0 };

/// A run whose first job fills the first of these hosts as far as it says.
pub fn roster(hosts: &[(&str, u32)], ranks_per_host: &[u32]) -> Roster {
    let names = hosts.iter().map(|&(name, _)| name.to_owned());
    let layout = Layout::of_blocks(ranks_per_host);
    let environment = vec![("A".into(), "1".into()), ("B".into(), "1".into())];
    let programs = vec![Program { rank_count: layout.size(), environment, ..Default::default() }];
    let hosts = names.zip(hosts.iter().map(|&(_, slots)| Some(slots))).collect();
    let grounds = Grounds { hosts, universe: Universe::Cpus(1), programs, mark: 0 };
    Roster::new(&JobSpec::default(), layout, grounds)
}

fn admit(roster: &mut Roster, rank_count: u32) -> Result<Admission, String> {
    let environment = vec![("B".into(), "2".into())];
    let program =
        Program { executable: "./w".into(), rank_count, environment, ..Default::default() };
    roster.admit(CALLER, vec![Wish { program, ..Default::default() }], Vec::new(), || 1)
}

#[test]
fn a_slot_is_free_again_once_its_rank_has_ended_and_a_lost_host_is_passed_over() {
    let mut roster = roster(&[("a", 1), ("b", 1), ("c", 2)], &[1]);
    assert_eq!(admit(&mut roster, 1).unwrap().hosts, [1]);
    assert_eq!(admit(&mut roster, 1).unwrap().hosts, [2]);
    roster.handle_ended(RankId { job: 1, rank: 0 });
    let third = admit(&mut roster, 1).unwrap();
    assert_eq!(third.hosts, [1]);
    assert_eq!(roster.title(RankId { job: 3, rank: 0 }), "spawned rank 3.0 (./w) on b");

    roster.handle_gone(1, "lost b".to_owned());
    assert_eq!(roster.assignments(&third, &Copies::new(), 0).unwrap_err(), "lost b");
    roster.handle_over(3, false);
    assert_eq!(admit(&mut roster, 1).unwrap().hosts, [2]);
}

#[test]
fn a_spawned_job_has_its_callers_settings_and_knows_of_its_neighbours() {
    let mut roster = roster(&[("a", 4)], &[3]);
    let admission = admit(&mut roster, 1).unwrap();
    let (_, assignment) = roster.assignments(&admission, &Copies::new(), 0).unwrap().remove(0);
    let expected =
        [("A", "1"), ("B", "2"), ("PMI_SPAWNED", "1")].map(|(a, b)| (a.into(), b.into()));
    assert_eq!(assignment.programs[0].environment, expected);
    assert_eq!(assignment.spawned.unwrap().neighbour_count, 3);
}

#[test]
fn a_host_that_a_spawn_names_twice_has_one_agent() {
    let mut roster = roster(&[("a", 2), ("b", 2)], &[1]);
    let wish = |host: &str| {
        let program = Program { rank_count: 1, ..Default::default() };
        Wish::new(program, "".as_ref(), &[("host".to_owned(), host.to_owned())]).unwrap()
    };
    let admission =
        roster.admit(CALLER, ["b", "a", "b"].map(wish).into(), Vec::new(), || 1).unwrap();
    let parts = roster.assignments(&admission, &Copies::new(), 0).unwrap();
    let ranks = Vec::from_iter(parts.iter().map(|(host, assignment)| (*host, assignment.ranks())));
    assert_eq!(ranks, [(1, vec![0, 2]), (0, vec![1])]);
}

#[test]
fn jobs_and_ranks_are_bounded_at_a_time_but_not_in_all() {
    let mut roster = roster(&[("a", 1)], &[1]);
    assert!(admit(&mut roster, MAX_RANKS).is_err_and(|error| error.contains("ranks at a time")));
    (0..MAX_SPAWNED_JOBS).for_each(|_| assert!(admit(&mut roster, 1).is_ok()));
    assert!(admit(&mut roster, 1).is_err_and(|error| error.contains("jobs at a time")));
    roster.handle_over(7, false);
    assert!(admit(&mut roster, 1).is_ok());
}
