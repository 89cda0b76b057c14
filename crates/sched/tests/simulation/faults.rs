//! What goes wrong, and what people change meanwhile.

use muster_sched::{Ask, Reason};

use crate::client::DESKS;
use crate::machine::name_of;
use crate::network::{HOST_COUNT, MANAGER_HOST, NODE_COUNT, Process};
use crate::random::Random;
use crate::world::World;

/// Each pool meets only some of them, so that those meet each other often.
pub const FAULTS: [fn(&mut World); 16] = [
    kill_manager,
    doom_desk,
    cut_managers_power,
    kill_daemon,
    reboot_node,
    end_warden,
    cut_link,
    cut_host_off,
    change_delays,
    freeze,
    kill_client,
    kill_job,
    kill_job_out_of_reach,
    drain_or_resume,
    change_definition,
    change_health,
];

/// With these an administrator gives up what the manager knows of tasks, so that some may run again.
pub const DISAVOWALS: [fn(&mut World); 2] = [back_up_or_restore, remove_node];

pub fn random_definition(random: &mut Random, has_load_servers: bool) -> String {
    let servers =
        if has_load_servers { random.pick(&["n0", "n0, n1", "n0, n1", "n1"]) } else { "" };
    format!(
        "load_servers = {servers:?}\nreport_period = \"{}s\"\n\
         [nodes.n{}]\nslots = {}\nmemory = \"{}GiB\"\n\
         [partitions.pair]\nmembers = \"n1, n2\"\nexclusive = {}\n",
        random.pick(&[2, 5]),
        random.below(NODE_COUNT),
        random.pick(&[0, 1, 3, 6]),
        random.pick(&[2, 16]),
        random.one_in(2),
    )
}

fn kill_manager(world: &mut World) {
    world.around.truth.note("the manager is killed", ());
    world.kill_manager();
}

fn doom_desk(world: &mut World) {
    let counter = match world.around.random.pick(&DESKS) {
        Process::LoadServer(node) => {
            world.machines[node].daemon.as_mut().and_then(|it| it.load_server.as_mut())
        }
        _ => world.manager.as_mut(),
    };
    counter.into_iter().for_each(|counter| counter.is_doomed = true);
}

fn cut_managers_power(world: &mut World) {
    world.around.truth.note("the manager loses power", ());
    world.around.network.power_off(MANAGER_HOST);
    world.kill_manager();
    world.store.lose_power(&mut world.around.random);
}

fn back_up_or_restore(world: &mut World) {
    match world.backup.take().filter(|backup| world.store.can_restore(backup)) {
        Some(backup) => {
            world.around.truth.note("the manager is restored", ());
            world.around.truth.go_back();
            world.kill_manager();
            world.store.restore(backup);
        }
        None => world.backup = Some(world.store.tables.clone()),
    }
}

fn kill_daemon(world: &mut World) {
    let node = world.around.random.below(NODE_COUNT);
    world.around.truth.note("a daemon is killed", node);
    world.machines[node].kill_daemon(&mut world.around);
}

fn reboot_node(world: &mut World) {
    let node = world.around.random.below(NODE_COUNT);
    world.around.truth.note("a node reboots", node);
    world.machines[node].reboot(&mut world.around);
}

fn end_warden(World { machines, around, .. }: &mut World) {
    let machine = &mut machines[around.random.below(NODE_COUNT)];
    let Some(job) = machine.wardens.keys().next().cloned() else { return };
    if around.random.one_in(2) {
        around.truth.note("a warden dies", (&job, machine.node));
        return machine.kill_warden(&job, around);
    }
    around.truth.note("a job runs out of memory", (&job, machine.node));
    let reason = Reason::OutOfMemory { node: name_of(machine.node), limit_bytes: 1 };
    machine.wardens.get_mut(&job).unwrap().cut_short(&reason, around);
}

fn cut_link(World { around, .. }: &mut World) {
    let [from, to] = [(); 2].map(|()| around.random.below(HOST_COUNT));
    let (until_ms, is_mutual) = (around.after_outage(), around.random.one_in(2));
    around.truth.note("a link is cut", (from, to, is_mutual, until_ms));
    around.network.cut_until_ms[from][to] = until_ms;
    if is_mutual {
        around.network.cut_until_ms[to][from] = until_ms;
    }
}

fn cut_host_off(World { around, .. }: &mut World) {
    let (host, until_ms) = (around.random.below(HOST_COUNT), around.after_outage());
    around.truth.note("a host is cut off", (host, until_ms));
    for other in (0..HOST_COUNT).filter(|&other| other != host) {
        around.network.cut_until_ms[host][other] = until_ms;
        around.network.cut_until_ms[other][host] = until_ms;
    }
}

fn change_delays(World { around, .. }: &mut World) {
    around.network.longest_delay_ms = around.random.pick(&[1, 200, 1000, 3000]);
}

fn freeze(World { around, machines, clients, manager_absent_until_ms, .. }: &mut World) {
    let (which, until_ms) = (around.random.below(NODE_COUNT + 3), around.after_outage());
    around.truth.note("a process freezes", (which, until_ms));
    match (machines.get_mut(which), clients.last_mut()) {
        (Some(machine), _) => machine.absent_until_ms = until_ms,
        (None, Some(client)) if which > MANAGER_HOST => client.frozen_until_ms = until_ms,
        _ => *manager_absent_until_ms = until_ms,
    }
}

fn kill_client(World { around, clients, .. }: &mut World) {
    let position = around.random.below(clients.len().max(1));
    let Some(client) = clients.get_mut(position) else { return };
    around.truth.note("a client dies", (client.number, client.step));
    client.exit(around);
}

fn kill_job(world: &mut World) {
    let jobs = Vec::from_iter(world.clients.iter().filter_map(|client| client.job.clone()));
    if !jobs.is_empty() {
        let job = world.around.random.pick(&jobs);
        let desk = world.around.random.pick(&[DESKS[0], DESKS[0], DESKS[1]]);
        world.administer(desk, Ask::Kill { job, signal: None });
    }
}

/// The order has to be remembered until the node is back.
fn kill_job_out_of_reach(world: &mut World) {
    let machine = &mut world.machines[world.around.random.below(NODE_COUNT)];
    let Some(job) = machine.wardens.keys().next_back().cloned() else { return };
    world.around.truth.note("a daemon is killed", machine.node);
    machine.kill_daemon(&mut world.around);
    world.administer(Process::Manager, Ask::Kill { job, signal: None });
}

fn drain_or_resume(world: &mut World) {
    let nodes = vec![name_of(world.around.random.below(NODE_COUNT))];
    let ask = match world.around.random.one_in(2) {
        true => Ask::Drain { nodes, reason: None },
        false => Ask::Resume { nodes },
    };
    world.administer(Process::Manager, ask);
}

/// Load servers stay, since one that leaves loses its store, and counts from 1 if it returns.
fn remove_node(world: &mut World) {
    let nodes = vec![name_of(world.around.random.pick(&[2, 3]))];
    world.administer(Process::Manager, Ask::Remove { nodes });
}

fn change_definition(world: &mut World) {
    let has_load_servers = !world.around.random.one_in(5);
    let text = random_definition(&mut world.around.random, has_load_servers);
    world.administer(Process::Manager, Ask::Apply { text, replaces: None });
}

fn change_health(World { around, machines, .. }: &mut World) {
    let machine = &mut machines[around.random.below(NODE_COUNT)];
    machine.sickness = around.random.one_in(3).then(|| "its disk is full".to_owned());
}
