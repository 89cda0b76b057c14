//! Rust's side of `arrays.c`, with the same arguments, data and digest. It sorts in place, so it makes no result.

use std::time::Instant;

fn drawn(index: u64) -> u64 {
    let bits = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn measure<T>(values: impl Iterator<Item = T>, sort: impl Fn(&mut [T]), bits: impl Fn(T) -> u64) {
    let mut values = Vec::from_iter(values);
    let began = Instant::now();
    sort(&mut values);
    let seconds = began.elapsed().as_secs_f64();
    let term = |(bits, index): (u64, u64)| (bits ^ bits >> 32).wrapping_mul(2 * index + 1);
    let digest = values.into_iter().map(bits).zip(0..).map(term).fold(0, u64::wrapping_add);
    println!("{seconds:.9} {digest}");
}

fn main() {
    let words = Vec::from_iter(std::env::args());
    let bits = (0..words[3].parse().expect("a count of elements")).map(drawn);
    match words[2].as_str() {
        "doubles" => measure(
            bits.map(|it| (it >> 11) as f64 / (1_u64 << 53) as f64),
            |values| values.sort_by(|a, b| a.partial_cmp(b).expect("none is a NaN")),
            f64::to_bits,
        ),
        "repeated" => measure(bits.map(|it| (it % 100) as i64), <[_]>::sort, |it| it as u64),
        _ => measure(bits.map(|it| it as i64), <[_]>::sort, |it| it as u64),
    }
}
