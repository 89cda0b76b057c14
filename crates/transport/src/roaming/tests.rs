use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const NAMES: [Name; 2] = [Name(7), Name(9)];

/// The first can send to the second.
fn pair(is_far: bool) -> [Roamer; 2] {
    let [mut sender, mut receiver] = NAMES.map(|name| {
        let mut roamer = Roamer::new().unwrap();
        roamer.set_name(name);
        roamer
    });
    if is_far {
        let [_, card] = [&mut sender, &mut receiver].map(|it| {
            it.far_card(&Settings::on_loopback(), |it| panic!("{it}")).unwrap().to_owned()
        });
        sender.introduce_far(NAMES[1], &card, "the receiver".into()).unwrap();
    } else {
        assert_eq!(sender.introduce_near(NAMES[1], receiver.near_card()).unwrap(), Reach::Open);
    }
    [sender, receiver]
}

fn body(number: usize, length: usize) -> Vec<u8> {
    let mut bytes = Vec::from_iter((0..251).map(|it| (it + number) as u8)).repeat(length / 251 + 1);
    bytes.truncate(length);
    bytes
}

fn expect(receiver: &mut Roamer, lengths: &[usize]) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while receiver.parcels.len() < lengths.len() {
        assert!(Instant::now() < deadline, "{} came", receiver.parcels.len());
        receiver.take_calls().unwrap();
        receiver.receive(&mut Spares::default());
    }
    for (number, parcel) in receiver.parcels.iter().enumerate() {
        assert_eq!((parcel.from, parcel.label), (NAMES[0], [number as u32; 7]));
        assert!(*parcel.body == body(number, lengths[number]), "message {number}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() })]

    #[test]
    fn messages_arrive_whole_and_in_order_whenever_the_receiver_looks(
        is_far: bool,
        steps in prop::collection::vec((prop_oneof![0..70_usize, 0..400_000_usize], 0..3), 1..30),
    ) {
        let [mut sender, mut receiver] = pair(is_far);
        for (number, &(length, looks)) in steps.iter().enumerate() {
            // Only the first may have to wait, for its link.
            while !sender.send(NAMES[1], &[number as u32; 7], &body(number, length), &mut 0) {
                prop_assert_eq!(number, 0);
            }
            receiver.take_calls().unwrap();
            (0..looks).for_each(|_| _ = receiver.receive(&mut Spares::default()));
        }
        expect(&mut receiver, &Vec::from_iter(steps.iter().map(|it| it.0)));
    }
}

#[test]
fn what_was_sent_on_a_host_outlives_its_sender() {
    let ([mut sender, mut receiver], lengths) = (pair(false), [3, 5 << 20, 0]);
    for (number, length) in lengths.into_iter().enumerate() {
        assert!(sender.send(NAMES[1], &[number as u32; 7], &body(number, length), &mut 0));
    }
    drop(sender);
    expect(&mut receiver, &lengths);
}

#[test]
fn a_sender_is_held_back_past_the_bound_and_then_goes_on() {
    for is_far in [false, true] {
        let ([mut sender, mut receiver], length, mut sent) = (pair(is_far), 280 << 20, 0);
        let bytes = body(0, length);
        assert!(!sender.send(NAMES[1], &[0; 7], &bytes, &mut sent));
        receiver.take_calls().unwrap();
        while !sender.send(NAMES[1], &[0; 7], &bytes, &mut sent) {
            receiver.receive(&mut Spares::default());
        }
        expect(&mut receiver, &[length]);
    }
}

#[test]
fn one_that_has_ended_is_gone_and_no_fault() {
    let [mut sender, receiver] = pair(false);
    let card = receiver.near_card().to_owned();
    drop(receiver);
    assert_eq!(sender.introduce_near(Name(1), &card).unwrap(), Reach::Gone);
}
