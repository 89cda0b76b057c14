//! Framing over a pipe that takes and gives bytes in seeded, awkward amounts.

use super::*;
use crate::{Error, FRAGMENT_UNIT};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use std::cell::RefCell;
use std::collections::VecDeque;

/// What is written to any peer is read back from peer 0.
struct Pipe {
    bytes: Rc<RefCell<VecDeque<u8>>>,
    amounts: std::iter::Cycle<std::vec::IntoIter<usize>>,
}

impl Carrier for Pipe {
    fn write(&mut self, _: Peer, parts: [&[u8]; 2], least: usize, _: bool) -> usize {
        let room = self.amounts.next().unwrap();
        let count =
            if room == 0 { 0 } else { room.max(least).min(parts[0].len() + parts[1].len()) };
        self.bytes.borrow_mut().extend(parts.into_iter().flatten().take(count));
        count
    }

    fn flush(&mut self) -> bool {
        true
    }

    fn find_readable(&mut self, peers: &mut Vec<Peer>) {
        peers.push(Peer(0));
    }

    fn read(&mut self, _: Peer, rooms: [&mut [u8]; 2]) -> Result<usize, Ended> {
        let mut bytes = self.bytes.borrow_mut();
        let count = self.amounts.next().unwrap().min(bytes.len());
        let count = count.min(rooms[0].len() + rooms[1].len());
        rooms.into_iter().flatten().zip(bytes.drain(..count)).for_each(|(to, byte)| *to = byte);
        Ok(count)
    }

    fn prepare_sleep(&mut self) -> Option<Vec<PollFd<'_>>> {
        None
    }

    fn title(&mut self, _: Peer) -> String {
        "pipe".to_owned()
    }
}

struct NoLauncher;

impl Launcher for NoLauncher {
    fn put(&self, _: &str, _: &str) -> Result<(), Error> {
        unreachable!()
    }

    fn get(&self, _: &str) -> Result<Option<String>, Error> {
        unreachable!()
    }

    fn barrier(&self) -> Result<(), Error> {
        unreachable!()
    }

    fn abort(&self, message: &str) -> ! {
        panic!("{message}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Frame,
    RunInPieces,
    RunInPlace,
}

/// Each message's head is its number.
struct Collector {
    forms: Vec<Form>,
    rooms: Vec<Vec<u8>>,
    filled: Vec<usize>,
    /// How many messages are whole.
    whole: usize,
}

impl Receiver for Collector {
    fn on_frame(&mut self, Frame { from, head, payload, .. }: Frame<'_>) -> Flow {
        let number = head as usize;
        let (filled, room) = (self.filled[number], &mut self.rooms[number]);
        room[filled..][..payload.len()].copy_from_slice(payload);
        let is_last = filled + payload.len() == room.len();
        match self.forms[number] {
            Form::Frame => assert!(is_last && filled == 0),
            Form::RunInPieces => assert!(is_last || payload.len().is_multiple_of(FRAGMENT_UNIT)),
            Form::RunInPlace => {}
        }
        self.on_stored(from, head, payload.len())
    }

    fn room_for(&mut self, _: Peer, head: Head) -> Option<&mut [u8]> {
        let number = head as usize;
        (self.forms[number] == Form::RunInPlace)
            .then(|| &mut self.rooms[number][self.filled[number]..])
    }

    fn on_stored(&mut self, _: Peer, head: Head, count: usize) -> Flow {
        assert_eq!(head as usize, self.whole, "out of order");
        self.filled[self.whole] += count;
        self.whole += usize::from(self.filled[self.whole] == self.rooms[self.whole].len());
        if count.is_multiple_of(3) { Flow::Enough } else { Flow::More }
    }
}

fn pair(amounts: Vec<usize>) -> [Remote; 2] {
    let bytes = Rc::default();
    [(); 2].map(|()| {
        let pipe = Pipe { bytes: Rc::clone(&bytes), amounts: amounts.clone().into_iter().cycle() };
        Remote::new(Box::new(pipe), 1, Rc::new(NoLauncher))
    })
}

fn message() -> impl Strategy<Value = (Form, usize)> {
    let run_length = || prop_oneof![1..100usize, 1..200_000usize];
    prop_oneof![
        (Just(Form::Frame), prop_oneof![0..50usize, 0..=MAX_PAYLOAD]),
        (Just(Form::RunInPieces), run_length()),
        (Just(Form::RunInPlace), run_length()),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn frames_and_runs_survive_any_cuts_with_signals_among_them(
        plan in prop::collection::vec(message(), 1..12),
        mut amounts in prop::collection::vec(prop_oneof![0..45usize, 0..70_000usize], 0..6),
    ) {
        amounts.push(5000);
        let [mut sender, mut reader] = pair(amounts);
        let bytes = |(number, &(_, length))| (number..number + length).map(|it: usize| (it % 251) as u8).collect();
        let messages: Vec<Vec<u8>> = plan.iter().enumerate().map(bytes).collect();
        let mut collector = Collector {
            forms: plan.iter().map(|&(form, _)| form).collect(),
            rooms: plan.iter().map(|&(_, length)| vec![0; length]).collect(),
            filled: vec![0; plan.len()],
            whole: 0,
        };
        let mut is_congested = false;
        for (number, message) in messages.iter().enumerate() {
            let mut rest = Some(&message[..]);
            while let Some(bytes) = rest {
                rest = match plan[number].0 {
                    Form::Frame => rest.filter(|_| !sender.send(Peer(0), Kind::Frame, number as Head, bytes)),
                    _ => Some(&bytes[sender.send_run(Peer(0), number as Head, bytes)..]).filter(|it| !it.is_empty()),
                };
                if bytes.len().is_multiple_of(2) {
                    is_congested = !is_congested;
                    sender.set_congested(is_congested);
                }
                reader.receive(&mut collector);
            }
        }
        for _ in 0..10_000 {
            sender.flush();
            reader.receive(&mut collector);
        }
        prop_assert_eq!(collector.whole, plan.len());
        prop_assert!(collector.rooms == messages);
        prop_assert_eq!(reader.is_congested(Peer(0)), is_congested);
    }
}

#[test]
fn a_rank_that_has_sent_much_takes_only_part_of_a_flood_in_one_look() {
    const LENGTH: usize = 16 << 10;
    const FRAMES: usize = 8 * BYTES_PER_LOOK / LENGTH;
    let [mut sender, mut reader] = pair(vec![usize::MAX]);
    let payload = vec![1; LENGTH];
    for number in 0..FRAMES {
        assert!(sender.send(Peer(0), Kind::Frame, number as Head, &payload));
    }
    let mut collector = Collector {
        forms: vec![Form::Frame; FRAMES],
        rooms: vec![payload; FRAMES],
        filled: vec![0; FRAMES],
        whole: 0,
    };
    for look in 1..=3 {
        reader.bytes_since_look = BYTES_PER_LOOK + 1;
        reader.receive(&mut collector);
        assert_eq!(collector.whole, look * FRAMES / 8);
    }
}

#[test]
fn a_goodbye_gets_past_a_run_that_was_left_half_written() {
    let [mut sender, mut reader] = pair(vec![100]);
    assert!(sender.send_run(Peer(0), 0, &[1; 1000]) < 1000);
    sender.tell_all(Kind::Goodbye);
    sender.pad_unfinished_runs();
    sender.flush();
    (0..100).for_each(|_| _ = reader.receive(&mut Bin));
    assert!(reader.contact(Peer(0)).0.reader.has_said_goodbye);
}
