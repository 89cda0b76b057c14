//! The loop around a desk: it hears, stores, and only then sends.

use std::time::Duration;

use muster_sched::{Answer, Clock, Desk, FromNode, Outgoing, Role};
use muster_seal::Key;

use crate::machine::name_of;
use crate::network::{Packet, Process};
use crate::store::Store;
use crate::world::Surroundings;

/// A desk's clock skips what passes this between two turns.
const LONGEST_TURN_MS: u64 = 2000;

pub struct Counter {
    pub desk: Desk,
    process: Process,
    steady_ms: u64,
    woken_at_ms: u64,
    /// Whether it is to die in its next turn that has something to send.
    pub is_doomed: bool,
}

impl Counter {
    pub fn open(process: Process, store: &Store, around: &mut Surroundings) -> Counter {
        let role = match process {
            Process::LoadServer(node) => Role::LoadServer(name_of(node)),
            _ => Role::Manager,
        };
        around.network.listen(process);
        let desk = Desk::new(role, Key::random(), store.load()).unwrap();
        Counter { desk, process, steady_ms: 0, woken_at_ms: around.now_ms, is_doomed: false }
    }

    /// Says whether it has survived.
    pub fn turn(&mut self, store: &mut Store, around: &mut Surroundings) -> bool {
        let Surroundings { now_ms, network, truth, random } = around;
        let elapsed_ms = *now_ms - self.woken_at_ms;
        if !network.has_mail(self.process)
            && u128::from(elapsed_ms) < self.desk.patience().as_millis()
        {
            return true;
        }
        self.woken_at_ms = *now_ms;
        self.steady_ms += elapsed_ms.min(LONGEST_TURN_MS);
        let steady = Duration::from_millis(self.steady_ms);
        self.desk.handle_time(Clock { steady, wall_ms: *now_ms });
        let (mut asks, mut leavers) = (Vec::new(), Vec::new());
        while let Some((line, packet)) = network.receive(self.process) {
            truth.tell(format_args!("{:?} hears on {line}: {packet:?}", self.process));
            match packet {
                Packet::Call(pass) => {
                    network.send(self.process, line, Packet::Answered);
                    self.desk.handle_caller(line, pass);
                }
                Packet::FromNode(FromNode::Leaving) => {
                    self.desk.handle_node(line, FromNode::Leaving, store);
                    leavers.extend(network.caller(line).map(Process::host));
                }
                Packet::FromNode(message) => self.desk.handle_node(line, message, store),
                Packet::Ask(ask) => {
                    asks.push((line, ask.clone()));
                    self.desk.handle_ask(line, ask, store);
                }
                Packet::Closed => self.desk.handle_closed(line),
                other => panic!("a desk has got {other:?}"),
            }
        }
        self.desk.schedule(store);
        let (changes, mut outgoing) = self.desk.end_turn();
        let dies = self.is_doomed && !(outgoing.is_empty() && changes.filed.is_empty());
        if dies && random.one_in(3) {
            truth.note("a desk dies before its commit", self.process);
            return false;
        }
        store.save(changes, outgoing.is_empty());
        let answers = self.desk.handle_stored(None).into_iter();
        outgoing.extend(answers.map(|(line, answer)| (line, Outgoing::Answer(answer))));
        for (line, ask) in asks {
            let is_refusal =
                |it: &(_, _)| it.0 == line && matches!(it.1, Outgoing::Answer(Answer::Refused(_)));
            if !outgoing.iter().any(is_refusal) {
                truth.accept(ask, self.process == Process::Manager);
            }
        }
        // A drain goes with its node, even one that came while the node was leaving.
        truth.drains.retain(|node, _| !leavers.contains(node));
        if dies {
            truth.note("a desk dies between its commit and its sends", self.process);
            outgoing.truncate(random.below(outgoing.len()));
        }
        for (line, outgoing) in outgoing {
            let packet = match outgoing {
                Outgoing::Answer(Answer::LoadServers(_)) => continue,
                Outgoing::Answer(answer) => Packet::Answer(answer),
                Outgoing::Order(order) => Packet::ToNode(order),
                Outgoing::Close => Packet::Closed,
                other => panic!("nobody has asked for {other:?}"),
            };
            network.send(self.process, line, packet);
        }
        !dies
    }
}
