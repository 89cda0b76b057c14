//! Which ranks can never go on, if their statements all hold at one moment and no message is on its way.
//!
//! A rank with no statement is taken to be at work. Freedom then spreads from rank to rank until it stops.
//! A program and its library are freed apart, since a stuck rank still serves windows and nonblocking collectives.

use std::collections::BTreeMap;

use muster_witness::{CommId, Gathering, Need, Peers, Process, State, Statement, Wait};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Program,
    Library,
}

/// Opens once `lacking` of its inputs have, which is one for a choice and all for a conjunction.
#[derive(Default)]
struct Gate {
    lacking: usize,
    outputs: Vec<usize>,
}

struct Circuit<'a> {
    /// Each rank's program comes first, and then each rank's library.
    gates: Vec<Gate>,
    ranks: BTreeMap<Process, (usize, &'a Statement)>,
    open: usize,
    /// Many ranks name the same set, which must not cost its size each time.
    choices: BTreeMap<(&'a Peers, Part), usize>,
    gatherings: BTreeMap<(CommId, i32), usize>,
}

/// For each statement, whether its rank is blocked for ever.
pub fn find(statements: &[&Statement]) -> Vec<bool> {
    let count = statements.len();
    let mut circuit = Circuit {
        gates: (0..=2 * count).map(|_| Gate { lacking: 1, ..Gate::default() }).collect(),
        ranks: statements.iter().enumerate().map(|(at, &it)| (it.own, (at, it))).collect(),
        open: 2 * count,
        choices: BTreeMap::new(),
        gatherings: BTreeMap::new(),
    };
    circuit.gates[2 * count].lacking = 0;
    for (program, statement) in statements.iter().enumerate() {
        let inputs = match statement.state {
            State::Free => vec![circuit.open],
            State::Blocked => statement.waits.iter().map(|wait| circuit.wait(wait)).collect(),
            State::Finished => Vec::new(),
        };
        circuit.connect(inputs, program);
        let needs = Vec::from_iter(statement.background.iter().map(|need| circuit.need(need)));
        circuit.connect(needs.into_iter().chain([program]), count + program);
    }
    let gates = &mut circuit.gates;
    let mut opened = Vec::from_iter((0..gates.len()).filter(|&gate| gates[gate].lacking == 0));
    while let Some(gate) = opened.pop() {
        for output in std::mem::take(&mut gates[gate].outputs) {
            opened.extend((gates[output].lacking == 1).then_some(output));
            gates[output].lacking = gates[output].lacking.saturating_sub(1);
        }
    }
    let is_stuck =
        |(it, gate): (&&Statement, &Gate)| it.state == State::Blocked && gate.lacking > 0;
    statements.iter().zip(&*gates).map(is_stuck).collect()
}

impl<'a> Circuit<'a> {
    fn connect(&mut self, inputs: impl IntoIterator<Item = usize>, output: usize) {
        inputs.into_iter().for_each(|input| self.gates[input].outputs.push(output));
    }

    fn gate(&mut self, inputs: Vec<usize>, needs_all: bool) -> usize {
        let lacking = if needs_all { inputs.len() } else { inputs.len().min(1) };
        self.gates.push(Gate { lacking, outputs: Vec::new() });
        self.connect(inputs, self.gates.len() - 1);
        self.gates.len() - 1
    }

    fn wait(&mut self, wait: &'a Wait) -> usize {
        let needs = wait.needs.iter().map(|need| self.need(need)).collect();
        let needs = self.gate(needs, wait.needs_all);
        let everyone = wait.gathering.as_ref().filter(|it| it.needs_everyone);
        let everyone = everyone.map(|gathering| self.laggards(gathering));
        everyone.map_or(needs, |everyone| self.gate(vec![needs, everyone], true))
    }

    fn need(&mut self, need: &'a Need) -> usize {
        let Some(from) = &need.from else { return self.open };
        let part = if need.takes_program { Part::Program } else { Part::Library };
        if let Some(&gate) = self.choices.get(&(from, part)) {
            return gate;
        }
        let first = if part == Part::Program { 0 } else { self.open / 2 };
        let inputs = from.iter().map(|peer| Some(first + self.ranks.get(&peer)?.0));
        let gate = inputs.collect::<Option<_>>().map_or(self.open, |it| self.gate(it, false));
        self.choices.insert((from, part), gate);
        gate
    }

    /// Opens once every member that has yet to begin it can go on.
    fn laggards(&mut self, gathering: &Gathering) -> usize {
        let key = (gathering.comm, gathering.number);
        if let Some(&gate) = self.gatherings.get(&key) {
            return gate;
        }
        let members =
            gathering.members.runs().flat_map(|(first, last)| self.ranks.range(first..=last));
        let inputs = members.filter(|(_, it)| gathering.is_ahead_of(it.1)).map(|(_, it)| it.0);
        let gate = self.gate(inputs.collect(), true);
        self.gatherings.insert(key, gate);
        gate
    }
}
