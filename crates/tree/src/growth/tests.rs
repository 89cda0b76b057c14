use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Nature {
    Open,
    /// Only the top has its key.
    TopOnly,
    WantsPassword,
    /// It turns away its first login from the top.
    Busy,
    Down,
}

fn nature() -> impl Strategy<Value = Nature> {
    use Nature::*;
    prop::sample::select(vec![Open, Open, Open, Open, TopOnly, WantsPassword, Busy, Down])
}

fn depth(parents: &[Option<usize>], host: usize) -> usize {
    std::iter::successors(Some(host), |&host| parents[host]).count()
}

#[test]
fn depth_grows_with_the_logarithm_of_the_hosts() {
    for (host_count, expected) in [(16, 1), (17, 2), (272, 2), (273, 3), (4368, 3), (60_000, 4)] {
        let parents = parents(&vec![Some(()); host_count], 16);
        assert_eq!(depth(&parents, host_count - 1), expected);
        let mut child_counts = HashMap::<_, usize>::new();
        parents.iter().for_each(|parent| *child_counts.entry(parent).or_default() += 1);
        assert_eq!(child_counts.into_values().max(), Some(16));
    }
}

#[test]
fn a_host_is_only_placed_beneath_one_of_its_group() {
    let groups = [Some('a'), None, Some('b'), Some('a'), None, Some('b')];
    assert_eq!(parents(&groups, 2), [None, None, None, Some(0), None, Some(2)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default()
    })]

    /// Attempts end in any order, and now and then a host that was reached crashes.
    #[test]
    fn every_host_is_reached_unless_it_or_one_above_it_is_at_fault(
        natures in prop::collection::vec(nature(), 1..60),
        fan_out in 1..5_usize,
        can_prompt: bool,
        dice in prop::collection::vec(0..1000_usize, 300),
    ) {
        let count = natures.len();
        let mut growth = Growth::new(count, 2 * fan_out, can_prompt);
        for (host, parent) in parents(&vec![Some(()); count], fan_out).into_iter().enumerate() {
            growth.place(host, parent);
        }
        let (mut above, mut is_up) = (vec![None; count], vec![false; count]);
        let (mut was_lost, mut was_busy) = (vec![false; count], vec![false; count]);
        let (mut under_way, mut dice) = (Vec::new(), dice.into_iter().cycle());
        while !growth.is_settled() {
            under_way.extend(std::iter::from_fn(|| growth.poll()));
            let like = |wanted| under_way.iter().filter(|(_, it)| *it == wanted).count();
            prop_assert!(like(Attempt::Prompting) <= 1 && !under_way.is_empty());
            prop_assert!(like(Attempt::FromTop) <= UNCROWDED_LOGINS.max(2 * fan_out));

            let die = dice.next().unwrap();
            let lost = if die % 20 == 0 && is_up[die / 20 % count] {
                let crashed = die / 20 % count;
                let is_beneath = |host| {
                    std::iter::successors(Some(host), |&it: &usize| above[it]).any(|it| it == crashed)
                };
                let expected: Vec<_> = (0..count).filter(|&it| is_up[it] && is_beneath(it)).collect();
                let mut lost = growth.handle_failed(crashed, Obstacle::Lasting);
                prop_assert_eq!(lost[0], crashed);
                lost.sort();
                prop_assert_eq!(&lost, &expected);
                lost
            } else {
                let (host, attempt) = under_way.swap_remove(die % under_way.len());
                prop_assert!(!is_up[host] && !was_lost[host]);
                let parent = if let Attempt::Beneath(it) = attempt { Some(it) } else { None };
                prop_assert!(parent.is_none_or(|parent| is_up[parent]));
                let obstacle = match (natures[host], attempt) {
                    (Nature::Down, _) => Some(Obstacle::Lasting),
                    (Nature::Busy, Attempt::FromTop) if !was_busy[host] => Some(Obstacle::Crowd),
                    (Nature::WantsPassword, Attempt::FromTop)
                    | (Nature::WantsPassword | Nature::TopOnly, Attempt::Beneath(_)) => {
                        Some(Obstacle::Question)
                    }
                    _ => None,
                };
                was_busy[host] |= obstacle == Some(Obstacle::Crowd);
                let Some(obstacle) = obstacle else {
                    growth.handle_reached(host);
                    (above[host], is_up[host]) = (parent, true);
                    continue;
                };
                let is_hopeless = natures[host] == Nature::Down
                    || natures[host] == Nature::WantsPassword && !can_prompt;
                let lost = growth.handle_failed(host, obstacle);
                let expected = (is_hopeless && parent.is_none()).then_some(host);
                prop_assert_eq!(&lost, &Vec::from_iter(expected));
                lost
            };
            lost.iter().for_each(|&host| (is_up[host], was_lost[host]) = (false, true));
            under_way.retain(|(_, it)| !matches!(it, Attempt::Beneath(it) if was_lost[*it]));
        }
        prop_assert!((0..count).all(|host| is_up[host] != was_lost[host]));
    }
}
