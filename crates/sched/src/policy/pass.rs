//! One pass: start jobs in order, keep room for the first that does not fit, and fill in around it.

use super::lanes::{LaneId, Shape};
use super::rank::Rank;
use super::{Attempt, Floor, Policy, Scheduler};

/// After this many refusals in a pass, a lane that was refused before waits for its turn in the tour.
const MAX_REFUSALS: usize = 16;

struct Progress {
    now_ms: u64,
    reservation: Option<Reservation>,
    toured: Vec<LaneId>,
    refusals: usize,
    /// The user, kind and slots of each job that found no room, and whether it outlasted the reservation.
    misfits: Vec<(usize, u64, u64, bool)>,
}

#[derive(Clone, Copy)]
struct Reservation {
    at_ms: u64,
    is_overdue: bool,
}

impl<Key: Ord + Clone> Scheduler<Key> {
    /// Starts what should start now. It is called after every change, and about once a second.
    pub fn pass(&mut self, now_ms: u64, floor: &mut impl Floor<Key>) {
        self.passes += 1;
        let mut progress = Progress {
            now_ms,
            reservation: None,
            toured: Vec::new(),
            refusals: 0,
            misfits: Vec::new(),
        };
        // A start changes its user's usage, and so the order.
        while !self.is_idle() && floor.free_slots() > 0 && self.start_one(&mut progress, floor) {}
    }

    fn start_one(&mut self, progress: &mut Progress, floor: &mut impl Floor<Key>) -> bool {
        let free_slots = floor.free_slots();
        let order = self.order(progress, free_slots);
        for (place, &(rank, first)) in order.iter().enumerate() {
            while self.is_open(first) {
                if progress.reservation.is_some() && self.policy == Policy::Fcfs {
                    return false;
                }
                if progress.reservation.is_some() && self.lanes[first].shape.slots > free_slots {
                    self.lanes.pass_over(first, self.passes);
                    break;
                }
                let others =
                    order[place..].iter().map(|&(_, id)| id).filter(|&id| self.is_open(id));
                let id = self.stand_in((rank, first), others, progress.now_ms);
                let is_in_way = !rank.is_overdue()
                    && self.is_in_the_way(id, &order, progress.now_ms, floor.total_slots());
                if !is_in_way && self.serve(id, rank, progress, floor) {
                    return true;
                }
                self.lanes.pass_over(id, self.passes);
            }
        }
        false
    }

    fn is_open(&self, id: LaneId) -> bool {
        self.lanes[id].passed_over_in != self.passes
    }

    fn order(&mut self, progress: &mut Progress, free_slots: u64) -> Vec<(Rank, LaneId)> {
        let lanes = &self.lanes;
        let first = lanes.oldest().take(1);
        let found = match self.policy {
            Policy::Fcfs => first.collect(),
            Policy::Easy => first.chain(lanes.within(None, free_slots)).collect(),
            Policy::Default => {
                progress.toured = self.shortlist.tour(lanes, free_slots);
                self.shortlist.gather(lanes, &progress.toured)
            }
        };
        let mut order =
            Vec::from_iter(found.into_iter().map(|id| (self.rank(id, progress.now_ms), id)));
        order.sort_unstable();
        self.shortlist.keep(order.iter().map(|&(_, id)| id).filter(|&id| !lanes[id].was_barred));
        order
    }

    /// Starts a lane's first job, or else keeps room for it if none is kept yet.
    fn serve(
        &mut self,
        id: LaneId,
        rank: Rank,
        progress: &mut Progress,
        floor: &mut impl Floor<Key>,
    ) -> bool {
        let (lane, now_ms) = (&self.lanes[id], progress.now_ms);
        let is_spent = self.policy == Policy::Default && progress.refusals >= MAX_REFUSALS;
        if is_spent && lane.was_refused && !progress.toured.contains(&id) {
            return false;
        }
        let (shape, job) = (lane.shape, lane.jobs[&lane.arrival].clone());
        let outlasts = progress.reservation.is_some_and(|kept| self.outlasts(&shape, kept, now_ms));
        let misfit = (shape.user, shape.kind, shape.slots, outlasts);
        let mut attempt = Attempt::NoRoom;
        if shape.slots <= floor.free_slots() && !progress.misfits.contains(&misfit) {
            attempt = floor.start(&job, outlasts);
            progress.misfits.extend((attempt == Attempt::NoRoom).then_some(misfit));
        } else if progress.reservation.is_some() {
            return false;
        }
        let may_reserve = attempt == Attempt::NoRoom && progress.reservation.is_none();
        if may_reserve {
            let at_ms = self.reserve(&job, now_ms, floor);
            progress.reservation =
                at_ms.map(|at_ms| Reservation { at_ms, is_overdue: rank.is_overdue() });
        }
        let lane = &mut self.lanes[id];
        let Attempt::Started(slots) = attempt else {
            lane.was_barred = attempt == Attempt::Barred || progress.reservation.is_none();
            lane.was_refused = lane.was_barred || !may_reserve;
            progress.refusals += usize::from(lane.was_refused);
            return false;
        };
        (lane.was_barred, lane.was_refused, lane.served_at_ms) = (false, false, now_ms);
        // Most of the machine is slow to empty, so overdue jobs that need it follow each other.
        if rank.is_overdue() && slots <= floor.total_slots() / 2 {
            self.accounts[shape.user].rescued_at_ms = Some(now_ms);
        }
        self.lanes.remove(&job);
        self.begin(job, Shape { slots, ..shape }, now_ms);
        true
    }

    /// Keeps room for a job, and says when it should be there.
    fn reserve(&self, job: &Key, now_ms: u64, floor: &mut impl Floor<Key>) -> Option<u64> {
        let endings = self.endings(now_ms);
        let running = Vec::from_iter(endings.iter().map(|&(_, job)| job.clone()));
        let needed = floor.reserve(job, &running)?;
        Some(endings[..needed].last().map_or(now_ms, |&(end_ms, _)| end_ms))
    }

    /// Whether a job that starts now must be taken to run still when the reservation is due.
    fn outlasts(&self, shape: &Shape, reservation: Reservation, now_ms: u64) -> bool {
        // Predictions can be wrong again and again, so an overdue job is put at no such risk.
        let may_predict = self.policy == Policy::Default && !reservation.is_overdue;
        let prediction = may_predict.then(|| self.accounts[shape.user].predict(shape)).flatten();
        // Nothing ends a job that has no limit, so it needs a margin.
        let margin = if shape.limit_ms.is_some() { 1 } else { 2 };
        let predicted_ms = prediction.map(|past| past.longest_ms.max(1).saturating_mul(margin));
        let length_ms = predicted_ms.or(shape.limit_ms);
        length_ms.is_none_or(|length_ms| now_ms.saturating_add(length_ms) > reservation.at_ms)
    }
}
