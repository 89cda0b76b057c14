//! HPF's functions of an integer's bits.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::agreement::Call;
use crate::{Array, Kind, Result};

/// The numbers are those of `hpf.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bits {
    /// How many zeros it starts with.
    Leadz,
    /// How many ones it has.
    Popcnt,
    /// Whether that is odd.
    Poppar,
    /// How many bits it needs, without its sign.
    Ilen,
}

impl Bits {
    /// In the order of their numbers.
    pub const ALL: [Bits; 4] = [Bits::Leadz, Bits::Popcnt, Bits::Poppar, Bits::Ilen];

    /// For an integer of `width` bits, from 1 to 64.
    #[inline]
    pub fn of(self, value: i64, width: u32) -> i32 {
        let bits = (value as u64) << (64 - width);
        (match self {
            Bits::Leadz => bits.leading_zeros().min(width),
            Bits::Popcnt => bits.count_ones(),
            Bits::Poppar => bits.count_ones() % 2,
            Bits::Ilen => 64 - (value ^ value >> 63).leading_zeros(),
        }) as i32
    }

    fn apply<T: Pod + Into<i64>>(self, values: &[u8], results: &mut [i32]) {
        let width = 8 * size_of::<T>() as u32;
        results
            .iter_mut()
            .zip(cast_slice::<u8, T>(values))
            .for_each(|(result, &it)| *result = self.of(it.into(), width));
    }
}

impl Array {
    /// 32-bit integers, mapped as the array is.
    pub fn bits(&self, function: Bits) -> Result<Array> {
        let mut call = Call::on(["LEADZ", "POPCNT", "POPPAR", "ILEN"][function as usize], self);
        call.require(self.kind.is_integer(), || {
            format!("it does not take an array that is {}", self.kind.name())
        });
        call.agree(Ok(()))?;
        let mut result = Array::zeros(&self.team, Kind::I32, self.layout.bare());
        let (values, results) =
            (self.elements_in(&result.layout)?, cast_slice_mut(&mut result.store));
        match self.kind {
            Kind::I8 => function.apply::<i8>(&values, results),
            Kind::I16 => function.apply::<i16>(&values, results),
            Kind::I32 => function.apply::<i32>(&values, results),
            _ => function.apply::<i64>(&values, results),
        }
        Ok(result)
    }
}
