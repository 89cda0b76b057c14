//! Numbers as unsigned words that are in the same order, and back.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::Order;
use crate::{Kind, Result};

const SIGN: u64 = 1 << 63;
/// How many patterns lie beyond the infinity of one sign. Turning the keys by that much brings all NaNs to the end.
const NANS: u64 = (1 << 52) - 1;
const SHORT_NANS: u32 = (1 << 23) - 1;

#[derive(Clone, Copy)]
pub struct Coding {
    kind: Kind,
    /// All ones for a falling order.
    flip: u64,
    /// Whether both zeros, and all NaNs, are to be equal. Such keys cannot be decoded.
    equates: bool,
}

impl Coding {
    pub fn new(kind: Kind, order: Order, equates: bool) -> Result<Coding> {
        let coding =
            Coding { kind, flip: if order == Order::Down { u64::MAX } else { 0 }, equates };
        let is_ordered = kind.is_integer() || matches!(kind, Kind::F32 | Kind::F64);
        is_ordered
            .then_some(coding)
            .ok_or_else(|| format!("it does not take an array that is {}", kind.name()))
    }

    /// Into every `width`th word.
    pub fn encode(self, values: &[u8], words: &mut [u64], width: usize) {
        fn each<T: Pod>(values: &[u8], words: &mut [u64], width: usize, key: impl Fn(T) -> u64) {
            let values = cast_slice::<u8, T>(values);
            match width {
                1 => words.iter_mut().zip(values).for_each(|(word, &value)| *word = key(value)),
                _ => words
                    .iter_mut()
                    .step_by(width)
                    .zip(values)
                    .for_each(|(word, &value)| *word = key(value)),
            }
        }
        let (Coding { flip, equates, .. }, integer) =
            (self, |value: i64| value as u64 ^ SIGN ^ self.flip);
        match self.kind {
            Kind::I8 => each(values, words, width, |it: i8| integer(it.into())),
            Kind::I16 => each(values, words, width, |it: i16| integer(it.into())),
            Kind::I32 => each(values, words, width, |it: i32| integer(it.into())),
            Kind::I64 => each(values, words, width, integer),
            Kind::F32 => each(values, words, width, |it: f32| {
                let bits = if !equates {
                    it
                } else if it.is_nan() {
                    f32::NAN
                } else {
                    it + 0.0
                }
                .to_bits();
                (bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) ^ flip as u32)
                    .wrapping_sub(SHORT_NANS)
                    .into()
            }),
            _ => each(values, words, width, |it: f64| {
                let bits = if !equates {
                    it
                } else if it.is_nan() {
                    f64::NAN
                } else {
                    it + 0.0
                }
                .to_bits();
                (bits ^ ((bits as i64 >> 63) as u64 | SIGN) ^ flip).wrapping_sub(NANS)
            }),
        }
    }

    /// From the last of every `width` words.
    pub fn decode(self, words: &[u64], width: usize, values: &mut [u8]) {
        fn each<T: Pod>(words: &[u64], width: usize, values: &mut [u8], value: impl Fn(u64) -> T) {
            cast_slice_mut(values)
                .iter_mut()
                .zip(words.chunks_exact(width))
                .for_each(|(to, key)| *to = value(key[width - 1]));
        }
        match self.kind {
            Kind::I8 => each(words, width, values, |it| self.bits_of(it) as u8),
            Kind::I16 => each(words, width, values, |it| self.bits_of(it) as u16),
            Kind::I32 => each(words, width, values, |it| self.bits_of(it) as u32),
            Kind::F32 => each(words, width, values, |it| {
                let key = (it as u32).wrapping_add(SHORT_NANS) ^ self.flip as u32;
                key ^ ((!key as i32 >> 31) as u32 | 1 << 31)
            }),
            _ => each(words, width, values, |it| self.bits_of(it)),
        }
    }

    /// For a kind of eight bytes.
    pub fn decode_in_place(self, words: &mut [u64]) {
        words.iter_mut().for_each(|word| *word = self.bits_of(*word));
    }

    #[inline(always)]
    fn bits_of(self, key: u64) -> u64 {
        if self.kind != Kind::F64 {
            return key ^ SIGN ^ self.flip;
        }
        let key = key.wrapping_add(NANS) ^ self.flip;
        key ^ ((!key as i64 >> 63) as u64 | SIGN)
    }
}
