use muster_pvm_talk::{Choice, Event, Letter, Sink, Spawning, XDR};

use super::*;

const FIRST: Line = Line { rank: Rank { job: 0, rank: 0 }, number: 1 };
const MASTER: Tid = 0x40001;

/// Three hosts, of which the last is unlike the others, with one task on the first.
fn machine() -> Machine {
    let facts = |(name, architecture): (&str, &str)| Facts {
        tid: 0,
        name: name.into(),
        own_name: format!("{name}.example.org"),
        architecture: architecture.into(),
        signature: 0,
    };
    let mut machine = Machine::new([("a", "X"), ("b", "X"), ("c", "Y")].map(facts).into(), vec![0]);
    ask(&mut machine, Request::Enrol { card: "near".into(), process: 1 });
    machine
}

fn ask(machine: &mut Machine, request: Request) -> Vec<Action> {
    machine.handle_request(FIRST, 0, request, Duration::ZERO);
    actions(machine)
}

fn actions(machine: &mut Machine) -> Vec<Action> {
    std::iter::from_fn(|| machine.poll()).collect()
}

fn answer(answer: Result<Answer, Code>) -> [Action; 1] {
    [Action::Tell(FIRST, Word::Answer(answer))]
}

fn spawning(count: u32, choice: Choice, is_complement: bool) -> Request {
    let (
        program,
        arguments,
        hides_parent,
        context,
        output,
        variables,
        caller_folder,
        folder,
        beside,
    ) = Default::default();
    Request::Spawn(Box::new(Spawning {
        program,
        arguments,
        count,
        choice,
        is_complement,
        hides_parent,
        context,
        output,
        variables,
        caller_folder,
        folder,
        beside,
    }))
}

#[test]
fn tasks_go_round_the_fitting_hosts_from_where_the_last_spawn_stopped() {
    let mut machine = machine();
    for (count, choice, is_complement, hosts) in [
        (2, Choice::Any, false, vec![1, 2]),
        (4, Choice::Any, false, vec![0, 1, 2, 0]),
        (2, Choice::Host("C.example.org".into()), false, vec![2, 2]),
        (3, Choice::Host(".".into()), true, vec![1, 2, 1]),
        (2, Choice::Architecture("X".into()), false, vec![0, 1]),
    ] {
        assert_eq!(
            ask(&mut machine, spawning(count, choice, is_complement)),
            [Action::Spawn(FIRST, hosts)]
        );
    }
    assert_eq!(
        ask(&mut machine, spawning(1, Choice::Host("d".into()), false)),
        answer(Err(Code::NoHost))
    );
}

#[test]
fn a_spawn_keeps_the_tasks_of_the_hosts_that_could_start_them() {
    let mut machine = machine();
    ask(&mut machine, spawning(3, Choice::Any, false));
    machine.handle_admitted(FIRST, Some(1));
    machine.handle_started(1, 1, Err(Code::NoFile));
    machine.handle_started(1, 0, Ok(()));
    assert_eq!(actions(&mut machine), []);
    machine.handle_lost(2);
    assert_eq!(actions(&mut machine), answer(Ok(Answer::Numbers(vec![0x40002, -7, -22]))));
    assert_eq!(machine.tasks.len(), 2);
}

#[test]
fn a_lost_host_ends_its_tasks_before_its_own_end_is_told() {
    let mut machine = machine();
    ask(&mut machine, spawning(1, Choice::Any, false));
    machine.handle_admitted(FIRST, Some(1));
    machine.handle_started(1, 1, Ok(()));
    for (kind, tid) in [(Event::HostDelete, 0x80000), (Event::TaskExit, 0x80001)] {
        let sink = Sink { tid: MASTER, tag: 0, context: 0 };
        ask(&mut machine, Request::Notify { kind, sink, tids: vec![tid], cancels: false });
    }
    machine.handle_lost(1);
    let body =
        |action| if let Action::Tell(_, Word::Letter(it)) = action { it.body } else { panic!() };
    assert_eq!(
        Vec::from_iter(actions(&mut machine).into_iter().map(body)),
        [[0, 8, 0, 1], [0, 8, 0, 0]]
    );
}

#[test]
fn letters_for_a_task_that_has_not_enrolled_are_bounded() {
    let mut machine = machine();
    ask(&mut machine, spawning(1, Choice::Host("a".into()), false));
    machine.handle_admitted(FIRST, Some(1));
    let letter = Letter {
        from: MASTER,
        rank: None,
        tag: 0,
        context: 0,
        wait_id: 0,
        encoding: XDR,
        body: vec![0; 8 << 20],
    };
    let mut forward = || ask(&mut machine, Request::Forward(0x40002, letter.clone()));
    (0..4).for_each(|_| assert_eq!(forward(), answer(Ok(Answer::Number(0)))));
    assert_eq!(forward(), []);
    machine.handle_rank_ended(Rank { job: 1, rank: 0 });
    assert_eq!(actions(&mut machine), answer(Err(Code::NoTask)));
}

#[test]
fn tids_come_round_again_past_the_living_and_names_do_not() {
    let mut machine = machine();
    machine.hosts[0].last_local = (1 << 18) - 2;
    let tids = [(); 2].map(|()| machine.create(Default::default()).unwrap());
    assert_eq!(tids, [0x7ffff, 0x40002]);
    let name = machine.tasks[&0x40002].name;
    machine.end(0x40002);
    machine.hosts[0].last_local = 1;
    assert_eq!(machine.create(Default::default()), Ok(0x40002));
    assert_ne!(machine.tasks[&0x40002].name, name);
}
