//! Who may ask what.

use std::time::Duration;

use muster_sched::{Answer, Ask, Pass, Role, Stored};

use crate::pool::*;

const DEFINITION: &str = "users = 'ann, bob, eve'\nadministrators = 'eve, ida'\n\
    [partitions.private]\nmembers = 'a, b'\ngroups = 'anns'\n[partitions.public]\nmembers = 'b'\n";

fn shared_pool() -> Pool {
    Pool::new(DEFINITION, [node("a", 2), node("b", 2), node("c", 2)])
}

fn administration() -> [Ask; 5] {
    let nodes = || vec!["c".to_owned()];
    [
        Ask::Apply { text: DEFINITION.to_owned(), replaces: None },
        Ask::Drain { nodes: nodes(), reason: None },
        Ask::Resume { nodes: nodes() },
        Ask::Sign { purpose: "zone".to_owned(), text: String::new() },
        Ask::Backup,
    ]
}

#[test]
fn a_stranger_can_neither_run_nor_look() {
    let looks = [Ask::Nodes, Ask::Jobs { history: 1 }, Ask::Job(id(1)), Ask::Definition];
    for ask in looks.into_iter().chain([place(ranks(1), false), Ask::Visit(ranks(1))]) {
        assert_has(shared_pool().tell("max", ask), "max is not among the pool's users");
    }
}

#[test]
fn an_administrator_who_is_no_user_can_look_but_not_run() {
    assert_has(shared_pool().tell("ida", Ask::Nodes), "Nodes(");
    assert_has(shared_pool().tell("ida", place(ranks(1), false)), "not among the pool's users");
}

#[test]
fn the_pools_owner_passes_its_list_of_users_but_not_a_partitions() {
    let mut pool = shared_pool();
    assert_has(pool.tell("root", place(within("private", 1), false)), "`muster config edit`");
    assert_eq!(pool.tell("root", place(ranks(4), false)), "b:2 c:2");
}

#[test]
fn a_partition_admits_only_its_users() {
    let mut pool = shared_pool();
    let run = || place(within("private", 4), false);
    assert_has(pool.tell("bob", run()), "bob is not among the users or groups of the partition");
    assert_eq!(pool.tell("ann", run()), "a:2 b:2");
}

#[test]
fn the_partition_of_all_nodes_is_no_way_around_a_list_of_users() {
    let mut pool = shared_pool();
    assert_has(pool.tell("bob", place(within("all", 5), false)), "the pool has only 4");
    let named = place(demand([on("a", 1)]), false);
    assert_has(pool.tell("bob", named), "a is only in partitions that bob may not use");
    let line = pool.call_as("bob");
    let Some(Answer::Placed(visit)) = pool.ask(line, Ask::Visit(ranks(1))) else { panic!() };
    assert_eq!(Vec::from_iter(tickets(&visit).into_iter().map(|it| it.node)), ["b", "c"]);
    assert_eq!(pool.tell("bob", place(ranks(4), false)), "b:2 c:2");
}

#[test]
fn only_its_owner_or_an_administrator_signals_a_job_or_sees_its_arguments() {
    let mut pool = shared_pool();
    pool.start(demand([on("a", 1)]));
    let signal = || Ask::Kill { job: id(1), signal: Some(10) };
    assert_has(pool.tell("bob", signal()), "job 1 is ann's");
    assert_eq!(pool.kills("a"), []);
    for ask in [Ask::Job(id(1)), Ask::Jobs { history: 0 }] {
        assert_has(pool.tell("bob", ask), r#"command: ["solver"]"#);
    }
    for user in ["ann", "eve", "root"] {
        assert_eq!(pool.tell(user, signal()), "Done");
        assert_eq!(pool.kills("a"), [id(1)]);
        assert_has(pool.tell(user, Ask::Job(id(1))), "--password");
    }
}

#[test]
fn only_an_administrator_changes_the_pool_and_only_at_the_manager() {
    let stored = Stored { definition: DEFINITION.to_owned(), ..Stored::default() };
    let mut server = Pool::starting(Role::LoadServer("a".to_owned()), stored);
    for ask in administration() {
        assert_has(shared_pool().tell("ann", ask.clone()), "ann is not an administrator");
        assert_has(server.tell("eve", ask.clone()), "only the manager can");
        assert!(!shared_pool().tell("eve", ask).contains("refused"));
    }
}

#[test]
fn only_the_pools_owner_makes_tokens_stops_nodes_or_changes_what_reaches_into_accounts() {
    let apply = |text| Ask::Apply { text, replaces: None };
    for ask in [
        Ask::Token { life: Duration::from_secs(60) },
        Ask::Remove { nodes: vec!["c".to_owned()] },
        Ask::Stop,
        apply(format!("health_check = 'true'\n{DEFINITION}")),
        apply(format!("{DEFINITION}[nodes.a]\nscratch = '/home/eve'")),
    ] {
        assert_has(shared_pool().tell("eve", ask.clone()), "only root can");
        assert!(!shared_pool().tell("root", ask).contains("refused"));
    }
}

#[test]
fn a_token_serves_only_to_join_and_only_until_it_expires() {
    let mut pool = shared_pool();
    assert_has(pool.tell("root", Ask::Join), "joining takes a token");
    let line = pool.call(Pass::Joiner { expires_at_ms: u64::MAX });
    assert_has(shown(&pool.ask(line, Ask::Nodes).unwrap()), "serves only to join");
    assert_has(shown(&pool.ask(line, Ask::Join).unwrap()), "Joined");
    let line = pool.call(Pass::Joiner { expires_at_ms: 1 });
    assert_has(shown(&pool.ask(line, Ask::Join).unwrap()), "the token has expired");
}

#[test]
fn a_user_cannot_speak_as_a_node() {
    let mut pool = shared_pool();
    let line = pool.call_as("root");
    for message in node("d", 2).greeting() {
        pool.desk.handle_node(line, message, &pool.history);
    }
    assert_eq!(pool.desk.node_views().len(), 3);
}
