//! Random programs whose truth is known, with their streams cut and interleaved at random.

use muster_check::{Checker, Problem, Summary};
use muster_check_steps::{
    ANY, Amounts, Collective, Direction, ENTRY_COUNT, Ending, Message, Payload, Remark, Seat,
    Signature, Step,
};
use muster_trace_file::Record;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SIZE: usize = 4;

/// What one rank writes.
struct Stream {
    rank: u32,
    bytes: Vec<u8>,
    entry: u32,
}

impl Stream {
    fn all() -> [Stream; SIZE] {
        std::array::from_fn(|rank| {
            let (rank, size) = (rank as u32, SIZE as u32);
            let mut stream = Stream { rank, bytes: Vec::new(), entry: 0 };
            stream.remark(Remark::Joined { rank, size });
            stream.remark(Remark::Pattern(Signature::basic("MPI_INT", 4).pattern));
            stream.remark(Remark::Entered(Seat { communicator: 1, member: rank, size, divide: 0 }));
            stream
        })
    }

    fn write(&mut self, step: Step) {
        step.encode(|bytes| self.bytes.extend(bytes));
    }

    fn remark(&mut self, remark: Remark) {
        self.write(Step::Remark(Box::new(remark)));
    }

    fn start(&mut self, ticket: u32, direction: Direction, (peer, tag): (i32, i32), repeats: u64) {
        let (payload, has_rivals) = (Payload { pattern: 0, repeats }, peer == ANY);
        let message = Message { direction, peer, tag, payload, has_rivals, ..Message::default() };
        self.entry = (self.entry + 1) % ENTRY_COUNT;
        self.write(Step::Message { entry: self.entry, message });
        self.write(Step::Start { ticket, entry: self.entry });
    }

    fn end(&mut self, ticket: u32) {
        self.write(Step::End { ticket, ending: Ending::Awaited });
    }

    fn barrier(&mut self, ticket: u32) {
        let collective = Collective {
            site: 0,
            is_blocking: true,
            kind: 0,
            communicator: 1,
            member: self.rank,
            root: None,
            operation: None,
            sent: Amounts::None,
            received: Amounts::None,
        };
        self.remark(Remark::Collective { entry: 0, collective });
        self.write(Step::Start { ticket, entry: 0 });
    }

    fn flush(&mut self, length: usize, checker: &mut Checker) {
        let bytes = Vec::from_iter(self.bytes.drain(..length.min(self.bytes.len())));
        if !bytes.is_empty() {
            checker.take((0, 0), &Record::Steps { process: self.rank, bytes });
        }
    }
}

/// Each turn gives the checker some bytes of one rank's.
fn judge(
    mut checker: Checker,
    mut streams: [Stream; SIZE],
    turns: &[(usize, usize)],
) -> (Vec<Problem>, Summary) {
    streams.iter_mut().for_each(|it| it.remark(Remark::Finalizing(Some(0))));
    turns.iter().for_each(|&(rank, length)| streams[rank].flush(length, &mut checker));
    for mut stream in streams {
        stream.flush(usize::MAX, &mut checker);
        checker.take((0, 0), &Record::Steps { process: stream.rank, bytes: Vec::new() });
    }
    let summary = checker.finish(SIZE as u32);
    ((0..summary.finding_count).map(|it| checker.finding(it).problem).collect(), summary)
}

fn turns() -> impl Strategy<Value = Vec<(usize, usize)>> {
    prop::collection::vec((0..SIZE, 1..300_usize), 0..40)
}

/// One rank's start of an operation, or its wait for it.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Act {
    /// A message or a barrier.
    operation: usize,
    is_receive: bool,
    is_wait: bool,
}

/// Whether the programs end if a wait needs all who take part to have started.
fn ends_unbuffered(programs: &[Vec<Act>]) -> bool {
    let mut done = [0; SIZE];
    let is_free = |done: &[usize], act: &Act| {
        let mut ahead = programs.iter().zip(done).flat_map(|(program, &done)| &program[done..]);
        !act.is_wait || !ahead.any(|it| it.operation == act.operation && !it.is_wait)
    };
    while let Some(rank) =
        (0..SIZE).find(|&it| programs[it].get(done[it]).is_some_and(|act| is_free(&done, act)))
    {
        done[rank] += 1;
    }
    programs.iter().zip(done).all(|(program, done)| program.len() == done)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(600) })]

    /// An operation has a sender and a receiver, or is a barrier. Its times let it end if sends are buffered.
    #[test]
    fn buffering_is_blamed_just_where_the_program_needs_it(
        operations in prop::collection::vec((0..=SIZE, 0..SIZE, [0..3_usize, 0..30, 0..9, 0..9]), 1..9),
        turns in turns(),
    ) {
        let mut timed: [Vec<(usize, Act)>; SIZE] = Default::default();
        for (operation, &(source, target, [lead, delay, sending, receiving])) in operations.iter().enumerate() {
            let mut add = |rank: usize, is_receive, times: [usize; 2]| {
                let act = |is_wait| Act { operation, is_receive, is_wait };
                timed[rank].extend(times.into_iter().zip([act(false), act(true)]));
            };
            let sent_at = 10 + 4 * operation;
            if source == SIZE {
                (0..SIZE).for_each(|rank| add(rank, false, [sent_at; 2]));
            } else {
                let posted_at = sent_at + delay - 5 * lead;
                add(source, false, [sent_at, sent_at + sending * lead]);
                add(target, true, [posted_at, posted_at.max(sent_at) + 1 + receiving * lead]);
            }
        }
        let programs = timed.map(|mut acts| {
            acts.sort_by_key(|it| it.0);
            Vec::from_iter(acts.into_iter().map(|it| it.1))
        });
        let mut streams = Stream::all();
        for (stream, program) in streams.iter_mut().zip(&programs) {
            for &Act { operation, is_receive, is_wait } in program {
                let ((source, target, _), tag) = (operations[operation], operation as i32);
                let ticket = 2 * operation as u32 + u32::from(is_receive);
                match (is_wait, is_receive) {
                    (true, _) => stream.end(ticket),
                    _ if source == SIZE => stream.barrier(ticket),
                    (_, true) => stream.start(ticket, Direction::Receive, (source as i32, tag), 1),
                    (_, false) => stream.start(ticket, Direction::Send, (target as i32, tag), 1),
                }
            }
        }
        let expected = Vec::from_iter((!ends_unbuffered(&programs)).then_some(Problem::NeedsBuffering));
        prop_assert_eq!(judge(Checker::default(), streams, &turns).0, expected);
    }

    /// Every message has a length of its own and every receive just room for its message, so any wrong pair would show.
    #[test]
    fn receives_with_wildcards_and_cancelled_ones_are_paired_as_mpi_pairs_them(
        sends in prop::collection::vec((1..SIZE as i32, 0..2), 1..14),
        receives in prop::collection::vec((0..SIZE as i32, ANY..2, 0..20_usize), 0..14),
        short in prop::option::of(0..14_usize),
        turns in turns(),
    ) {
        let mut streams = Stream::all();
        for (number, &(source, tag)) in sends.iter().enumerate() {
            streams[source as usize].start(0, Direction::LocalSend, (0, tag), number as u64 + 1);
            streams[source as usize].end(0);
        }
        let open = receives.iter().map(|&(source, tag, delay)| (if source == 0 { ANY } else { source }, tag, delay));
        let (mut left, mut ends) = (Vec::from_iter(0..sends.len()), Vec::new());
        let all = Vec::from_iter(open.chain(sends.iter().map(|&(source, tag)| (source, tag, 0))));
        for (time, &(source, tag, delay)) in all.iter().enumerate() {
            let fits = |&it: &usize| [ANY, sends[it].0].contains(&source) && [ANY, sends[it].1].contains(&tag);
            let taken = left.iter().position(fits).map(|it| left.remove(it));
            let room = taken.map_or(0, |it| it as u64 + u64::from(short != Some(it)));
            streams[0].start(time as u32, Direction::Receive, (source, tag), room);
            ends.push((time + delay, time as u32, taken));
            for (_, ticket, taken) in ends.extract_if(.., |it| it.0 == time || time + 1 == all.len()) {
                taken.into_iter().for_each(|it| streams[0].write(Step::Matched { ticket, source: sends[it].0, tag: sends[it].1 }));
                let ending = if taken.is_some() { Ending::Awaited } else { Ending::Withdrawn };
                streams[0].write(Step::End { ticket, ending });
            }
        }
        let expected = Vec::from_iter(short.filter(|&it| it < sends.len()).map(|_| Problem::MessageTooLong));
        prop_assert_eq!(judge(Checker::default(), streams, &turns).0, expected);
    }

    #[test]
    fn a_stream_that_was_scribbled_over_is_survived(
        scribbles in prop::collection::vec((0..SIZE, 0..300_usize, any::<u8>()), 1..4),
        turns in turns(),
    ) {
        let mut streams = Stream::all();
        for (rank, stream) in streams.iter_mut().enumerate() {
            stream.start(0, Direction::Receive, (ANY, 0), 1);
            stream.start(1, Direction::Send, (rank as i32 ^ 1, 0), 1);
            stream.write(Step::Matched { ticket: 0, source: rank as i32 ^ 1, tag: 0 });
            stream.barrier(2);
            (0..3).for_each(|it| stream.end(it));
        }
        for (rank, position, byte) in scribbles {
            let bytes = &mut streams[rank].bytes;
            let position = position % bytes.len();
            bytes[position] = byte;
        }
        prop_assert!(judge(Checker::default(), streams, &turns).1.operation_count >= 3);
    }
}

#[test]
fn a_flood_whose_receiver_is_not_heard_from_is_let_go_and_not_blamed() {
    let (mut checker, mut streams) = (Checker::default(), Stream::all());
    streams[1].start(0, Direction::LocalSend, (0, 0), 1);
    streams[1].end(0);
    streams[1].flush(usize::MAX, &mut checker);
    for _ in 0..10_000 {
        streams[1].write(Step::Start { ticket: 0, entry: 1 });
        streams[1].end(0);
    }
    let record = Record::Steps { process: 1, bytes: std::mem::take(&mut streams[1].bytes) };
    (0..115).for_each(|_| checker.take((0, 0), &record));
    let (problems, summary) = judge(checker, streams, &[]);
    assert_eq!((problems, summary.is_partial), (vec![], true));
}

/// Rank 0 passes a message to each other rank and gets it back, and then all meet. `odd` is a turn that goes wrong.
fn looping(turn_count: usize, odd: Option<(usize, Problem)>) -> [Stream; SIZE] {
    let mut streams = Stream::all();
    for (rank, stream) in streams.iter_mut().enumerate() {
        let peers = if rank == 0 { 1..SIZE as i32 } else { 0..1 };
        let ways = [(Direction::Send, 1), (Direction::Receive, 1), (Direction::Receive, 0)];
        for (peer, (way, (direction, repeats))) in
            peers.clone().flat_map(|it| ways.into_iter().enumerate().map(move |way| (it, way)))
        {
            let message = Message {
                direction,
                peer,
                payload: Payload { pattern: 0, repeats },
                ..Message::default()
            };
            stream.write(Step::Message { entry: 1 + 3 * peer as u32 + way as u32, message });
        }
        stream.barrier(0);
        stream.end(0);
        for turn in 0..turn_count {
            let ways = match odd.filter(|it| it.0 == turn && rank == 2) {
                Some((_, Problem::NeedsBuffering)) => [0, 1],
                Some(_) => [2, 0],
                None if rank == 0 => [0, 1],
                None => [1, 0],
            };
            for entry in peers
                .clone()
                .flat_map(|peer| ways.iter().map(move |way| 1 + 3 * peer as u32 + way))
                .chain([0])
            {
                stream.write(Step::Start { ticket: 0, entry });
                stream.end(0);
            }
        }
    }
    streams
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(10) })]

    #[test]
    fn one_wrong_turn_of_a_long_loop_is_found_and_every_operation_is_counted(
        odd in prop::option::weighted(0.8, (0..6000_usize, prop::sample::select(&[Problem::NeedsBuffering, Problem::MessageTooLong]))),
        piece_bytes in 5000..70_000_usize,
    ) {
        let turns = Vec::from_iter((0..40 * SIZE).map(|it| (it % SIZE, piece_bytes * if it % SIZE == 0 { 2 } else { 1 })));
        let (problems, summary) = judge(Checker::default(), looping(6000, odd), &turns);
        prop_assert_eq!(problems, Vec::from_iter(odd.map(|it| it.1)));
        prop_assert_eq!(summary.operation_count, 4 + 16 * 6000);
    }
}
