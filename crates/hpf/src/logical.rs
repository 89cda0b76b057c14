//! Logical values as numbers.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::Kind;
use crate::store::{Elements, Store};

/// Turns logical elements into 0 and 1 of the result's size. Compilers differ in what they store for true.
pub fn as_numbers(elements: Elements<'_>, kind: Kind, result: Kind) -> Elements<'_> {
    if !kind.is_logical() || (kind, result) == (Kind::Bool, Kind::Bool) {
        return elements;
    }
    fn convert<T: Pod + From<bool>>(flags: &[u8], kind: Kind, numbers: &mut [u8]) {
        let numbers = cast_slice_mut::<u8, T>(numbers).iter_mut();
        match kind {
            Kind::Bool => numbers.zip(flags).for_each(|(to, &it)| *to = (it != 0).into()),
            _ => numbers
                .zip(cast_slice::<u8, u32>(flags))
                .for_each(|(to, &it)| *to = (it != 0).into()),
        }
    }
    let mut numbers = Store::new(elements.len() / kind.bytes() * result.bytes());
    match result.bytes() {
        1 => convert::<u8>(&elements, kind, &mut numbers),
        2 => convert::<u16>(&elements, kind, &mut numbers),
        4 => convert::<u32>(&elements, kind, &mut numbers),
        _ => convert::<u64>(&elements, kind, &mut numbers),
    }
    Elements::Copied(numbers)
}

/// How many logical elements are true, as one number of the result's kind.
pub fn tally(flags: &[u8], kind: Kind, result: Kind) -> Store {
    fn count<T: Pod + Default + PartialEq>(flags: &[u8]) -> i64 {
        // Sums that fit a byte let the compiler take a whole register of flags at a time.
        let (groups, rest) = cast_slice::<u8, T>(flags).as_chunks::<128>();
        let of = |flags: &[T]| flags.iter().map(|it| u8::from(*it != T::default())).sum::<u8>();
        groups.iter().map(|it| of(it)).chain([of(rest)]).map(i64::from).sum()
    }
    let count = if kind == Kind::Bool { count::<u8>(flags) } else { count::<u32>(flags) };
    match result {
        Kind::I32 => Store::copy_of(&(count as i32).to_ne_bytes()),
        _ => Store::copy_of(&count.to_ne_bytes()),
    }
}
