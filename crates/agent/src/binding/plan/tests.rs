use super::*;

/// A machine numbered as Linux does on x86: first threads of all cores, then second threads.
fn machine(sockets: usize, cores_per_socket: usize, threads_per_core: usize) -> Topology {
    let core_count = sockets * cores_per_socket;
    let core = |core| (0..threads_per_core).map(|thread| core + thread * core_count).collect();
    let socket = |socket| (socket * cores_per_socket..).take(cores_per_socket).map(core).collect();
    Topology { sockets: (0..sockets).map(socket).collect() }
}

fn request(binding: Binding, rank_count: usize, thread_count: usize) -> Request {
    Request { binding, rank_count, thread_count, usable_cpus: usize::MAX }
}

fn auto(rank_count: usize, thread_count: usize) -> Request {
    request(Binding::Auto, rank_count, thread_count)
}

fn alone(topology: &Topology, request: &Request) -> Option<Vec<Vec<Cpu>>> {
    plan(topology, &BTreeSet::new(), request).map(|plan| plan.masks)
}

#[test]
fn two_ranks_on_two_cores_get_one_each() {
    assert_eq!(alone(&machine(1, 2, 1), &auto(2, 1)).unwrap(), [[0], [1]]);
}

#[test]
fn a_lone_job_of_any_size_shares_out_the_whole_machine() {
    for topology in [machine(2, 24, 2), machine(4, 7, 1), machine(1, 10, 4)] {
        let mut all = topology.sockets.concat().concat();
        all.sort_unstable();
        for thread_count in [1, 2, 3, 8] {
            for rank_count in 1..=all.len() / thread_count {
                let masks = alone(&topology, &auto(rank_count, thread_count)).unwrap();
                assert_eq!(masks.len(), rank_count);
                assert!(masks.iter().all(|mask| mask.len() >= thread_count));
                let mut used = masks.concat();
                used.sort_unstable();
                assert_eq!(used, all, "{rank_count} ranks of {thread_count} threads");
            }
        }
    }
}

#[test]
fn shares_are_whole_cores_of_one_socket() {
    let masks = alone(&machine(2, 4, 2), &auto(3, 1)).unwrap();
    assert_eq!(masks, [vec![0, 8, 1, 9], vec![2, 10, 3, 11], vec![4, 12, 5, 13, 6, 14, 7, 15]]);
}

#[test]
fn more_ranks_than_cores_get_hardware_threads() {
    assert_eq!(alone(&machine(1, 2, 2), &auto(3, 1)).unwrap(), [vec![0], vec![2], vec![1, 3]]);
}

#[test]
fn a_crowded_job_is_not_bound() {
    let topology = machine(2, 8, 2);
    assert_eq!(alone(&topology, &auto(33, 1)), None);
    assert_eq!(alone(&topology, &auto(8, 5)), None);
    assert_eq!(alone(&topology, &auto(2, usize::MAX)), None);
    assert_eq!(alone(&topology, &Request { usable_cpus: 3, ..auto(4, 1) }), None);
}

#[test]
fn jobs_that_fit_together_each_get_cores_of_their_own() {
    let topology = machine(2, 32, 2);
    let mut taken = BTreeSet::new();
    for (rank_count, thread_count) in [(2, 1), (5, 3), (16, 1), (3, 8), (7, 1)] {
        let plan = plan(&topology, &taken, &auto(rank_count, thread_count)).unwrap();
        for mask in &plan.masks {
            assert!(mask.iter().all(|cpu| !taken.contains(&(cpu % 64))));
            assert_eq!(mask.iter().filter(|cpu| plan.claims.contains(cpu)).count(), thread_count);
        }
        taken.extend(plan.claims);
    }
    assert_eq!(taken.len(), 64);
    assert_eq!(plan(&topology, &taken, &auto(2, 1)), None);
}

#[test]
fn a_job_is_not_packed_onto_the_threads_of_the_last_free_core() {
    assert_eq!(plan(&machine(1, 4, 2), &[0, 1, 2].into(), &auto(2, 1)), None);
}

#[test]
fn core_binding_gives_a_free_core_for_each_thread() {
    let plan = plan(&machine(2, 4, 1), &[0].into(), &request(Binding::Core, 2, 2)).unwrap();
    assert_eq!(plan.masks, [[1, 2], [4, 5]]);
}

#[test]
fn socket_binding_spreads_ranks_over_sockets() {
    let masks = alone(&machine(2, 2, 1), &request(Binding::Socket, 4, 1)).unwrap();
    assert_eq!(masks, [[0, 1], [0, 1], [2, 3], [2, 3]]);
}

#[test]
fn a_named_binding_holds_even_when_crowded() {
    let plan = plan(&machine(1, 2, 1), &[0].into(), &request(Binding::Core, 4, 1)).unwrap();
    assert_eq!(plan.masks, [[0], [0], [1], [1]]);
    assert!(plan.claims.is_empty());
}
