//! Shows any number of short-lived tasks on a few processors, as PGPVM2 does.

use std::io;

use muster_analysis::Run;
use muster_analysis::timeline::{Happening, Timeline};

/// A first and a last time.
type Span = [u64; 2];

/// Which processor each of a run's ranks is shown on.
pub struct Seating {
    /// By rank. One that was not recorded has none.
    pub(super) seats: Vec<Option<Seat>>,
    /// When a processor was between two tasks.
    pub(super) gaps: Vec<(u32, Span)>,
    /// How many processors are used.
    pub processor_count: usize,
    /// The most tasks that ran at once.
    pub peak_count: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub processor: u32,
    pub start_ns: u64,
    /// Whether another task was on the processor at the same time.
    pub is_shared: bool,
}

#[derive(Default)]
struct Processor {
    /// The ranks that are on it, and when each ends.
    tasks: Vec<(usize, u64)>,
    last_ns: Option<u64>,
}

impl Seating {
    /// Within the limit that the run has asked for. With none, each task has its own.
    pub fn of(run: &Run) -> io::Result<Seating> {
        let mut spans = vec![None::<Span>; run.ranks.len()];
        Timeline::of(run).play(&mut |thread, happening| {
            let [start, end] = match happening {
                Happening::Call(call) => [call.start_ns, call.end_ns],
                Happening::Begin { time_ns, .. } | Happening::End { time_ns, .. } => [time_ns; 2],
                Happening::Pause { .. } | Happening::Resume { .. } => return Ok(()),
            };
            let span = spans[run.threads[thread].rank as usize].get_or_insert([start, end]);
            *span = [span[0].min(start), span[1].max(end)];
            Ok(())
        })?;
        Ok(Seating::of_spans(&spans, run.trace.processor_limit.filter(|&it| it > 0)))
    }

    /// How many tasks have a processor.
    pub fn task_count(&self) -> usize {
        self.seats.iter().flatten().count()
    }

    fn of_spans(spans: &[Option<Span>], limit: Option<u32>) -> Seating {
        let mut tasks =
            Vec::from_iter(spans.iter().enumerate().filter_map(|(rank, it)| Some(((*it)?, rank))));
        tasks.sort_by_key(|&([start_ns, _], rank)| (start_ns, rank));
        let (mut seats, mut gaps) = (vec![None::<Seat>; spans.len()], Vec::new());
        let (mut processors, mut peak_count) = (Vec::<Processor>::new(), 0);
        for ([start_ns, end_ns], rank) in tasks {
            processors.iter_mut().for_each(|it| it.tasks.retain(|task| task.1 >= start_ns));
            peak_count =
                peak_count.max(1 + processors.iter().map(|it| it.tasks.len()).sum::<usize>());
            let number = limit.map_or(processors.len(), |limit| choose(&processors, limit));
            processors.resize_with(processors.len().max(number + 1), Processor::default);
            let Processor { tasks, last_ns } = &mut processors[number];
            let (processor, is_shared) = (number as u32, !tasks.is_empty());
            gaps.extend(last_ns.filter(|_| !is_shared).map(|it| (processor, [it, start_ns])));
            for &(other, _) in &*tasks {
                seats[other].iter_mut().for_each(|seat| seat.is_shared = true);
            }
            seats[rank] = Some(Seat { processor, start_ns, is_shared });
            tasks.push((rank, end_ns));
            *last_ns = Some(end_ns).max(*last_ns);
        }
        Seating { seats, gaps, processor_count: processors.len(), peak_count }
    }
}

/// The lowest that is free, or else the least crowded, and of those the first to be free.
fn choose(processors: &[Processor], limit: u32) -> usize {
    let free = processors.iter().position(|it| it.tasks.is_empty());
    let new = Some(processors.len()).filter(|&count| count < limit as usize);
    let crowding = |&number: &usize| (processors[number].tasks.len(), processors[number].last_ns);
    free.or(new).or_else(|| (0..processors.len()).min_by_key(crowding)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPANS: [Option<Span>; 6] =
        [Some([0, 99]), None, Some([2, 20]), Some([1, 30]), Some([40, 50]), Some([41, 60])];

    fn processors(seating: &Seating) -> Vec<Option<u32>> {
        seating.seats.iter().map(|seat| Some(seat.as_ref()?.processor)).collect()
    }

    #[test]
    fn a_task_takes_the_lowest_processor_that_is_free_when_it_starts() {
        let seating = Seating::of_spans(&SPANS, Some(8));
        assert_eq!(processors(&seating), [Some(0), None, Some(2), Some(1), Some(1), Some(2)]);
        assert_eq!(seating.gaps, [(1, [30, 40]), (2, [20, 41])]);
        assert_eq!((seating.processor_count, seating.peak_count), (3, 3));
    }

    #[test]
    fn with_no_limit_no_processor_is_used_twice_or_left_out() {
        let seating = Seating::of_spans(&SPANS, None);
        assert_eq!(processors(&seating), [Some(0), None, Some(2), Some(1), Some(3), Some(4)]);
    }

    #[test]
    fn a_task_beyond_the_limit_shares_the_processor_that_is_free_soonest() {
        let seating = Seating::of_spans(&SPANS, Some(2));
        assert_eq!(processors(&seating), [Some(0), None, Some(1), Some(1), Some(1), Some(1)]);
        let shared = Vec::from_iter(seating.seats.iter().flatten().map(|it| it.is_shared));
        assert_eq!((shared, seating.peak_count), (vec![false, true, true, true, true], 3));
    }
}
