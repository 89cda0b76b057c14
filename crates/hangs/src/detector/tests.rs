use muster_witness::{CommId, Gathering, Need, Process, Wait};

use super::*;

const WORLD: CommId = CommId(process(0), 0);

const fn process(rank: u32) -> Process {
    Process { job: 77, rank }
}

fn need(from: &[u32]) -> Need {
    Need {
        from: Some(from.iter().copied().map(process).collect()),
        takes_program: true,
        message: None,
    }
}

fn waiting(rank: u32, needs: &[&[u32]], needs_all: bool) -> Statement {
    let needs = needs.iter().map(|from| need(from)).collect();
    let waits = vec![Wait { needs, needs_all, ..Wait::default() }];
    Statement { own: process(rank), state: State::Blocked, waits, ..Statement::default() }
}

fn receiving(rank: u32, from: u32) -> Statement {
    waiting(rank, &[&[from]], false)
}

/// What is found if the ranks volunteer these statements, and `answer` makes each one's answer in each round.
fn verdict_with(
    statements: &[Statement],
    mut answer: impl FnMut(u32, Statement) -> Option<Statement>,
) -> Option<String> {
    let (mut detector, mut now) = (Detector::default(), Duration::ZERO);
    let id = |it: &Statement| RankId { job: 0, rank: it.own.rank };
    statements.iter().for_each(|it| detector.handle_statement(id(it), it.clone(), now));
    let mut next = None;
    for round in 0..20 {
        next = match next {
            None => {
                now = detector.deadline()?;
                detector.handle_time(now)
            }
            Some(Move::Found(ranks)) => return Some(ranks.to_string()),
            Some(Move::Count(among)) => {
                for asked in statements.iter().filter(|it| among.contains(it.own)) {
                    if let Some(it) = answer(round, Statement { is_answer: true, ..asked.clone() })
                    {
                        detector.handle_statement(id(asked), it, now);
                    }
                }
                detector.handle_count_over(now)
            }
        };
    }
    None
}

fn verdict(statements: &[Statement]) -> Option<String> {
    verdict_with(statements, |_, statement| Some(statement))
}

#[test]
fn a_cycle_takes_along_those_who_wait_for_it_and_no_others() {
    let ranks = [receiving(0, 1), receiving(1, 0), receiving(2, 1), receiving(3, 4)];
    assert_eq!(verdict(&ranks).unwrap(), "0-2");
}

#[test]
fn one_rank_at_work_frees_a_wait_for_any_but_not_a_wait_for_all() {
    assert_eq!(verdict(&[waiting(0, &[&[1], &[2]], false), receiving(1, 0)]), None);
    assert_eq!(verdict(&[waiting(0, &[&[0, 1, 2]], false), receiving(1, 0)]), None);
    assert_eq!(verdict(&[waiting(0, &[&[1], &[2]], true), receiving(1, 0)]).unwrap(), "0-1");
}

#[test]
fn a_finished_rank_frees_nobody_and_is_not_itself_stuck() {
    let finished = Statement { state: State::Finished, ..receiving(1, 2) };
    assert_eq!(verdict(std::slice::from_ref(&finished)), None);
    assert_eq!(verdict(&[receiving(0, 1), finished]).unwrap(), "0");
}

#[test]
fn a_stuck_ranks_library_frees_only_those_who_wait_for_a_library() {
    let relay = Statement { background: vec![need(&[2])], ..receiving(1, 0) };
    let mut leaf = receiving(0, 1);
    assert_eq!(verdict(&[leaf.clone(), relay.clone()]).unwrap(), "0-1");
    leaf.waits[0].needs[0].takes_program = false;
    assert_eq!(verdict(&[leaf, relay]), None);
}

#[test]
fn a_barrier_needs_a_member_that_it_is_not_yet_listening_to() {
    let mut early = receiving(0, 2);
    let members = (0..3).map(process).collect();
    early.waits[0].gathering =
        Some(Gathering { comm: WORLD, members, number: 4, needs_everyone: true });
    let late = |next| Statement { progress: vec![(WORLD, next)], ..receiving(1, 0) };
    assert_eq!(verdict(&[early.clone(), late(4)]).unwrap(), "0-1");
    assert_eq!(verdict(&[early, late(6)]), None);
}

#[test]
fn nothing_is_found_while_a_message_travels_or_a_rank_moves_or_is_silent() {
    let pair = [receiving(0, 1), receiving(1, 0)];
    let travelling = |it: Statement| Statement {
        balance: Balance { sent: it.own.rank.into(), received: 0 },
        ..it
    };
    assert_eq!(verdict_with(&pair, |_, it| Some(travelling(it))), None);
    assert_eq!(
        verdict_with(&pair, |round, it| Some(Statement { stamp: (round.into(), 0), ..it })),
        None
    );
    assert_eq!(verdict_with(&pair, |_, it| Some(it).filter(|it| it.own.rank == 0)), None);
    let arriving = |round, it| Some(if round < 8 { travelling(it) } else { it });
    assert_eq!(verdict_with(&pair, arriving).unwrap(), "0-1");
}

#[test]
fn stale_suspects_do_not_hide_a_real_deadlock() {
    let ranks = [receiving(0, 1), receiving(1, 0), receiving(2, 3), receiving(3, 2)];
    assert_eq!(
        verdict_with(&ranks, |_, it| Some(it).filter(|it| it.own.rank != 3)).unwrap(),
        "0-1"
    );
}

#[test]
fn a_long_pipeline_is_freed_from_its_head() {
    let pipeline = Vec::from_iter((0..20_000).map(|rank| receiving(rank, rank + 1)));
    assert_eq!(verdict(&pipeline), None);
}
