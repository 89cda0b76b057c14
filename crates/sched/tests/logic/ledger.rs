//! A node's last word on its slots.

use muster_cluster::Grant;
use muster_sched::{
    Drain, FromNode, Holding, Job, Ledger, Refusal, Report, Share, ShareEnd, Ticket, Validity,
};

use crate::pool::{GIB, assert_has, id, node};

fn slots(slots: u32) -> Share {
    Share { ranks: slots, slots, ..Share::default() }
}

fn ticket(number: u64, share: Share) -> Ticket {
    let holding = Some(Holding { job: Job { id: id(number), ..Job::default() }, share });
    let validity = Validity { incarnation: 1, until_ms: 1000 };
    Ticket { node: "a".to_owned(), user: "ann".to_owned(), validity, holding, serial: number }
}

fn admit(ledger: &mut Ledger, number: u64, share: Share) -> Result<Grant, Refusal> {
    ledger.admit(&ticket(number, share), 0, |_| false)
}

fn end(ledger: &mut Ledger, number: u64) -> Option<u64> {
    let holding = ticket(number, Share::default()).holding.unwrap();
    ledger.end(ShareEnd { holding, ..ShareEnd::default() }).map(|forgotten| forgotten.number)
}

#[test]
fn jobs_get_processors_of_their_own_and_avoid_those_of_other_pools() {
    let mut ledger = node("a", 6).ledger();
    assert_eq!(ledger.admit(&ticket(1, slots(2)), 0, |cpu| cpu == 0).unwrap().cpus, [1, 2]);
    assert_eq!(admit(&mut ledger, 2, slots(2)).unwrap().cpus, [0, 3]);
    end(&mut ledger, 1);
    assert_eq!(ledger.admit(&ticket(3, slots(4)), 0, |_| true).unwrap().cpus, [1, 2, 4, 5]);
}

#[test]
fn with_more_slots_than_processors_those_with_fewest_jobs_are_shared() {
    let mut ledger = node("a", 2).ledger();
    ledger.standing.slots = 7;
    let cpus = [1, 2, 3, 4].map(|number| admit(&mut ledger, number, slots(1)).unwrap().cpus);
    assert_eq!(cpus, [[0], [1], [0], [1]]);
    assert_eq!(admit(&mut ledger, 5, slots(3)).unwrap().cpus, [0, 1]);
}

#[test]
fn each_gpu_goes_to_one_job_and_is_withheld_from_the_others() {
    let mut ledger = node("a", 8).with_gpus(3).ledger();
    let claim = |ledger: &mut Ledger, number, gpus| {
        let grant = admit(ledger, number, Share { gpus, ..slots(1) }).ok()?;
        assert_eq!(grant.gpus.len() + grant.withheld_gpus.len(), 3);
        Some(Vec::from_iter(grant.gpus.into_iter().map(|gpu| gpu.id)).join(","))
    };
    assert_eq!(claim(&mut ledger, 1, 1).unwrap(), "gpu0");
    assert_eq!(claim(&mut ledger, 2, 1).unwrap(), "gpu1");
    assert_eq!(claim(&mut ledger, 3, 2), None);
    assert_eq!(claim(&mut ledger, 4, 0).unwrap(), "");
    end(&mut ledger, 1);
    assert_eq!(claim(&mut ledger, 5, 2).unwrap(), "gpu0,gpu2");
}

#[test]
fn a_ticket_for_room_that_is_gone_is_stale() {
    let hungry = Share { memory_bytes: Some(3 * GIB), ..slots(1) };
    let alone = Share { exclusive: true, ..slots(1) };
    for (first, second) in
        [(slots(3), slots(2)), (hungry, hungry), (alone, slots(1)), (slots(1), alone)]
    {
        let mut ledger = node("a", 4).ledger();
        admit(&mut ledger, 1, first).unwrap();
        assert!(matches!(admit(&mut ledger, 2, second), Err(Refusal::Stale(_))));
        end(&mut ledger, 1);
        admit(&mut ledger, 2, second).unwrap();
    }
}

#[test]
fn a_ticket_serves_once_even_after_its_job_is_forgotten() {
    let mut ledger = node("a", 4).ledger();
    admit(&mut ledger, 1, slots(1)).unwrap();
    assert_has(admit(&mut ledger, 1, slots(1)).unwrap_err().to_string(), "had this job already");
    end(&mut ledger, 1);
    ledger.forget(&id(1));
    assert_has(admit(&mut ledger, 1, slots(1)).unwrap_err().to_string(), "had this job already");
}

#[test]
fn a_ticket_holds_for_one_daemon_on_one_node_for_a_time() {
    let (ticket, own) = (ticket(1, slots(1)), node("a", 4));
    let refusal = |mut ledger: Ledger, clock_ms| ledger.admit(&ticket, clock_ms, |_| false).err();
    assert_eq!(refusal(own.ledger(), 999), None);
    assert!(matches!(refusal(own.ledger(), 1000), Some(Refusal::Stale(_))));
    assert!(matches!(
        refusal(Ledger::new(own.profile, 2, own.standing), 0),
        Some(Refusal::Stale(_))
    ));
    assert!(matches!(refusal(node("b", 4).ledger(), 0), Some(Refusal::Unfit(_))));
}

#[test]
fn a_drained_node_takes_visits_but_no_jobs() {
    let mut ledger = node("a", 4).with_gpus(1).ledger();
    ledger.standing.drain = Some(Drain { by: "eve".to_owned(), reason: None });
    assert_has(admit(&mut ledger, 1, slots(1)).unwrap_err().to_string(), "drained by eve");
    let visit = Ticket { holding: None, ..ticket(2, slots(1)) };
    assert_eq!(ledger.admit(&visit, 0, |_| false).unwrap().withheld_gpus.len(), 1);
    assert_eq!(ledger.holdings().count(), 0);
}

#[test]
fn ends_are_told_until_they_are_noted_or_there_are_too_many() {
    let mut ledger = node("a", 4).ledger();
    assert_eq!(Vec::from_iter((1..=10_002).filter_map(|number| end(&mut ledger, number))), [1, 2]);
    ledger.forget(&id(3));
    let greeting = ledger.greeting(Report::default());
    assert_eq!(greeting.iter().filter(|it| matches!(it, FromNode::Ended(_))).count(), 9999);
}
