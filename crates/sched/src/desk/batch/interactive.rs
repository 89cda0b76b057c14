//! What the queue's rules mean for `muster run`, which counts under the interactive class.

use muster_batch::Step;
use muster_cluster::{Caller, Caps, INTERACTIVE_CLASS, counted};

use super::Desk;
use super::fitting::Fitter;
use super::floor::Shop;
use crate::placement::{Offer, Plan};

/// What holds for one run.
pub struct RunLimits<'a> {
    desk: &'a Desk,
    caller: &'a Caller,
    shop: Shop<'a>,
}

/// Why a run that has found room may not have it.
pub enum Excess {
    /// While other jobs run.
    Now(String),
    Always(String),
}

impl Desk {
    /// `None` if no rule could keep a run back, as in most pools.
    pub(in crate::desk) fn limits_on_runs<'a>(
        &'a self,
        caller: &'a Caller,
    ) -> Option<RunLimits<'a>> {
        let queueing = &self.rules.definition.queueing;
        let has_rules = queueing.classes.contains_key(INTERACTIVE_CLASS)
            || queueing.caps_of(&caller.name) != Caps::default()
            || !queueing.reservations.is_empty();
        has_rules.then(|| RunLimits { desk: self, caller, shop: Shop::new(self) })
    }
}

impl RunLimits<'_> {
    /// The nodes, with only the slots that the class may have. A run states no time limit, so only a
    /// reservation that has begun keeps it off one.
    pub fn clamp<'b>(&self, offers: &[Offer<'b>]) -> Vec<Offer<'b>> {
        let step = Step { class: Some(INTERACTIVE_CLASS.to_owned()), ..Step::default() };
        let fitter = Fitter::new(self.desk, &step, self.caller);
        let mut offers = fitter.clamp(offers.to_vec(), &self.shop.tally.nodes);
        for offer in &mut offers {
            let reservation = self.desk.reservation_against(offer.name(), self.caller, Some(0));
            offer.reserved_for = reservation.map(|it| it.name.clone());
        }
        offers
    }

    /// The cap or the class's rule that `plan` would break.
    pub fn excess(&self, plan: &Plan) -> Option<Excess> {
        let (class, user) = (&self.desk.batch.classes[INTERACTIVE_CLASS], &self.caller.name);
        if !class.access.admits(self.caller) {
            let refusal = format!(
                "{user} may not use the class {INTERACTIVE_CLASS}; `muster submit` queues a job"
            );
            return Some(Excess::Always(refusal));
        }
        let slots = plan.shares.values().map(|share| u64::from(share.slots)).sum();
        let gpus = plan.shares.values().map(|share| u64::from(share.gpus)).sum();
        let (caps, tally) = (self.desk.rules.definition.queueing.caps_of(user), &self.shop.tally);
        let own = tally.users.get(user).copied().unwrap_or_default();
        let (run_count, runs) =
            (tally.classes.get(INTERACTIVE_CLASS).copied(), "the interactive class");
        let rules = [
            (class.max_slots, 0, slots, "one run", "slot"),
            (caps.slots, own[1], slots, user, "slot"),
            (caps.gpus, own[2], gpus, user, "GPU"),
            (caps.jobs, own[0], 1, user, "running job"),
            (class.max_running, run_count.unwrap_or(0), 1, runs, "running job"),
        ];
        rules.into_iter().find_map(|(most, had, need, who, thing)| {
            let most = most.filter(|&most| need > 0 && had + need > most.into())?;
            let text = format!(
                "{who} may have {}, has {had}, and the run needs {need}",
                counted(most, thing)
            );
            Some(if need > most.into() { Excess::Always(text) } else { Excess::Now(text) })
        })
    }
}
