//! Type signatures: which basic types a buffer holds, in order, wherever they lie.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// A signature of more stretches counts as plain bytes.
const MAX_STRETCHES: usize = 4096;

/// Values of one basic type that follow each other.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stretch {
    /// Such as `MPI_INT`.
    pub name: String,
    /// How many there are.
    pub count: u64,
}

/// What a signature repeats.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pattern {
    /// Neighbours differ, and a lone one has one value. With none it is a byte, which fits any type.
    pub stretches: Vec<Stretch>,
    /// Its size.
    pub bytes: u64,
}

/// A pattern, so many times.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Signature {
    pub pattern: Pattern,
    pub repeats: u64,
}

/// How one signature differs from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Difference<'a> {
    /// At this position, they have these types.
    Type(u64, &'a str, &'a str),
    /// It has all of the other, and more.
    Longer,
    /// The other way round.
    Shorter,
}

impl Signature {
    /// One value.
    pub fn basic(name: &str, bytes: u64) -> Signature {
        let stretches = vec![Stretch { name: name.to_owned(), count: 1 }];
        Signature { pattern: Pattern { stretches, bytes }, repeats: 1 }
    }

    /// Of `MPI_BYTE` or `MPI_PACKED`.
    pub fn untyped(bytes: u64) -> Signature {
        Signature { pattern: Pattern { stretches: Vec::new(), bytes: 1 }, repeats: bytes }
    }

    /// Its size.
    pub fn bytes(&self) -> u64 {
        self.pattern.bytes.saturating_mul(self.repeats)
    }

    /// So many of it.
    pub fn times(self, count: u64) -> Signature {
        Signature { repeats: self.repeats.saturating_mul(count), ..self }
    }

    /// One after the other.
    pub fn join(mut members: Vec<Signature>) -> Signature {
        members.retain(|it| it.bytes() > 0);
        let bytes = members.iter().map(Signature::bytes).fold(0, u64::saturating_add);
        let Some(first) = members.first() else { return Signature::untyped(0) };
        if members.iter().all(|it| it.pattern == first.pattern) {
            let repeats = bytes / first.pattern.bytes;
            return Signature { pattern: first.pattern.clone(), repeats };
        }
        let mut stretches = Vec::<Stretch>::new();
        for Signature { pattern, repeats } in &members {
            let (turns, factor) = match pattern.stretches.len() {
                0 => return Signature::untyped(bytes),
                1 => (1, *repeats),
                _ => (*repeats, 1),
            };
            for Stretch { name, count } in (0..turns).flat_map(|_| &pattern.stretches) {
                match stretches.last_mut().filter(|last| last.name == *name) {
                    Some(last) => last.count = last.count.saturating_add(count * factor),
                    None => stretches.push(Stretch { name: name.clone(), count: count * factor }),
                }
                if stretches.len() > MAX_STRETCHES {
                    return Signature::untyped(bytes);
                }
            }
        }
        Signature { pattern: Pattern { stretches, bytes }, repeats: 1 }
    }
}

impl Pattern {
    /// Of `repeats` of it from `other_repeats` of `other`. Values are counted, since unlike machines' sizes differ.
    pub fn difference<'a>(
        &'a self,
        repeats: u64,
        other: &'a Pattern,
        other_repeats: u64,
    ) -> Option<Difference<'a>> {
        let is_typed = !self.stretches.is_empty() && !other.stretches.is_empty();
        let [own_period, other_period] =
            [self, other].map(|it| if is_typed { it.value_count() } else { it.bytes });
        let own_length = own_period.saturating_mul(repeats);
        let other_length = other_period.saturating_mul(other_repeats);
        if is_typed {
            // Two periodic sequences that agree for the sum of their periods agree for ever.
            let end = own_length.min(other_length).min(own_period.saturating_add(other_period));
            let (mut own, mut others) = (self.ends(), other.ends());
            let (mut position, mut left, mut right) = (0, own.next()?, others.next()?);
            while position < end {
                if left.1 != right.1 {
                    return Some(Difference::Type(position, left.1, right.1));
                }
                position = left.0.min(right.0);
                left = if left.0 == position { own.next()? } else { left };
                right = if right.0 == position { others.next()? } else { right };
            }
        }
        match own_length.cmp(&other_length) {
            Ordering::Less => Some(Difference::Shorter),
            Ordering::Equal => None,
            Ordering::Greater => Some(Difference::Longer),
        }
    }

    fn value_count(&self) -> u64 {
        self.stretches.iter().map(|it| it.count).fold(0, u64::saturating_add)
    }

    /// Where each stretch ends, and its type, without end.
    fn ends(&self) -> impl Iterator<Item = (u64, &str)> {
        let is_lone = self.stretches.len() == 1;
        self.stretches.iter().cycle().scan(0_u64, move |end, it| {
            *end = end.saturating_add(if is_lone { u64::MAX } else { it.count.max(1) });
            Some((*end, &*it.name))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// With all of its values.
    fn signature() -> impl Strategy<Value = (Signature, Vec<&'static str>)> {
        let basic = prop_oneof![4 => Just("MPI_INT"), 1 => Just("MPI_FLOAT")];
        basic.prop_map(|it| (Signature::basic(it, 4), vec![it])).prop_recursive(3, 12, 3, |inner| {
            prop::collection::vec((inner, 0..4_usize), 1..4).prop_map(|members| {
                let values = members.iter().flat_map(|(it, count)| it.1.repeat(*count)).collect();
                let members = members.into_iter().map(|(it, count)| it.0.times(count as u64));
                (Signature::join(members.collect()), values)
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(1000) })]

        #[test]
        fn signatures_differ_where_their_values_do(
            (one, these) in signature(), count in 0..9_usize,
            (other, those) in signature(), other_count in 0..9_usize,
        ) {
            let (one, other) = (one.times(count as u64), other.times(other_count as u64));
            let (these, those) = (these.repeat(count), those.repeat(other_count));
            let expected = match these.iter().zip(&those).position(|(a, b)| a != b) {
                Some(at) => Some(Difference::Type(at as u64, these[at], those[at])),
                None if these.len() < those.len() => Some(Difference::Shorter),
                None => (these.len() > those.len()).then_some(Difference::Longer),
            };
            let found = one.pattern.difference(one.repeats, &other.pattern, other.repeats);
            prop_assert_eq!(found, expected);
        }
    }

    #[test]
    fn bytes_fit_any_type_and_only_their_number_counts() {
        let (byte, double) =
            (Signature::untyped(1).pattern, Signature::basic("MPI_DOUBLE", 8).pattern);
        assert_eq!(byte.difference(16, &double, 2), None);
        assert_eq!(byte.difference(17, &double, 2), Some(Difference::Longer));
    }
}
