//! Whether the members of one collective agree.

use muster_check_steps::{Amounts, Collective, Difference, OPERATIONS, Payload};

use crate::finding::{Deed, Problem};
use crate::ledger::Ledger;

/// So many different calls are compared with each other before equal ones are no longer looked for.
const MAX_MODELS: usize = 8;

/// The calls that have come so far. `divide` is the first member of an intercommunicator's second group, or 0.
pub struct Meeting<'a> {
    pub calls: &'a [&'a Collective],
    pub divide: u32,
}

impl Meeting<'_> {
    /// The gravest problem, and what some of the calls have done.
    pub fn problem(&self, ledger: &Ledger) -> Option<(Problem, Vec<(&Collective, Deed)>)> {
        let calls = self.calls.iter().copied();
        if differ(calls.clone().map(|it| it.kind)) {
            return Some((Problem::CollectiveKind, calls.map(|it| (it, Deed::Calls)).collect()));
        }
        if differ(calls.clone().filter_map(|it| it.root)) {
            let deed = |root| Deed::NamesRoot(self.rank_of(root));
            let deeds = calls.filter_map(|it| Some((it, deed(it.root?))));
            return Some((Problem::CollectiveRoot, deeds.collect()));
        }
        self.amount_problem(ledger).or_else(|| {
            let deed = |it: u8| Deed::Applies(OPERATIONS.get(usize::from(it)).copied());
            let deeds = calls.clone().filter_map(|it| Some((it, deed(it.operation?))));
            differ(calls.clone().filter_map(|it| it.operation))
                .then(|| (Problem::CollectiveOperation, deeds.collect()))
        })
    }

    fn amount_problem(&self, ledger: &Ledger) -> Option<(Problem, Vec<(&Collective, Deed)>)> {
        let (senders, receivers) = (self.models(|it| &it.sent), self.models(|it| &it.received));
        let pairs = senders.iter().flat_map(|&from| receivers.iter().map(move |&to| (from, to)));
        let mut worst: Option<((bool, bool), _, _, _, _)> = None;
        // A member that disagrees with itself is named only if it agrees with all others.
        for (from, to) in pairs {
            let Some((sent, expected)) = self.exchange(from, to) else { continue };
            let Some(difference) = ledger.difference(sent, expected) else { continue };
            let bytes = |it| ledger.signature(it).map(|it| it.bytes());
            let is_harmless =
                matches!(difference, Difference::Type(..)) && bytes(sent) == bytes(expected);
            let weight = (!is_harmless, from.member != to.member);
            if worst.is_none_or(|(before, ..)| weight > before) {
                worst = Some((weight, from, to, sent, expected));
            }
        }
        let ((is_grave, _), from, to, sent, expected) = worst?;
        let [sends, expects] = ledger.deeds(sent, expected)?;
        let is_like = |one, other| self.exchange(one, other) == Some((sent, expected));
        let senders = self.calls.iter().filter(|it| is_like(it, to)).map(|&it| (it, sends.clone()));
        let receivers =
            self.calls.iter().filter(|it| is_like(from, it)).map(|&it| (it, expects.clone()));
        let problem = if is_grave { Problem::CollectiveCount } else { Problem::CollectiveType };
        Some((problem, senders.chain(receivers).collect()))
    }

    /// The calls that have such amounts, of which one stands for its equals where no call has an array of counts.
    fn models(&self, amounts: fn(&Collective) -> &Amounts) -> Vec<&Collective> {
        let mut models = Vec::<&Collective>::new();
        let mut all = self.calls.iter().flat_map(|it| [&it.sent, &it.received]);
        let is_even = !all.any(|it| matches!(it, Amounts::PerPeer(_)));
        for &call in self.calls.iter().filter(|it| *amounts(it) != Amounts::None) {
            let is_twin = |it: &&Collective| {
                amounts(it) == amounts(call)
                    && self.is_second(it.member) == self.is_second(call.member)
            };
            if !(is_even && models.iter().take(MAX_MODELS).any(is_twin)) {
                models.push(call);
            }
        }
        models
    }

    /// What one says that it sends the other, and what that one expects of it.
    fn exchange(&self, from: &Collective, to: &Collective) -> Option<(Payload, Payload)> {
        if self.divide > 0 && self.is_second(from.member) == self.is_second(to.member) {
            return None;
        }
        let amount = |amounts: &Amounts, peer| match amounts {
            Amounts::None => None,
            Amounts::Each(payload) => Some(*payload),
            Amounts::PerPeer(payloads) => payloads.get(self.rank_of(peer) as usize).copied(),
        };
        amount(&from.sent, to.member).zip(amount(&to.received, from.member))
    }

    fn is_second(&self, member: u32) -> bool {
        member >= self.divide
    }

    fn rank_of(&self, member: u32) -> u32 {
        member.checked_sub(self.divide).unwrap_or(member)
    }
}

fn differ<Value: PartialEq>(mut values: impl Iterator<Item = Value>) -> bool {
    values.next().is_some_and(|first| values.any(|it| it != first))
}
