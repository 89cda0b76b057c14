//! The loops that combine elements, written once for every type and operation.
//!
//! A rank's part is a bundle of lanes, each of which is scanned or reduced by itself. What a stretch of a lane
//! comes to is a value and a state, and two of those merge into that of the joined stretch.

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::store::Store;

/// The bits of a state. The stretch has an element, and one of its last segment has contributed.
const SEEN: u8 = 1;
const VALUED: u8 = 2;
/// SEGMENT at its start and at its end, and whether that changes in between.
const STARTS_TRUE: u8 = 4;
const ENDS_TRUE: u8 = 8;
const BROKEN: u8 = 16;

/// So many sums are kept apart, so that each need not wait for the last.
const WAYS: usize = 16;

pub trait Rule<T>: 'static {
    /// What changes nothing. Without one, a scatter overwrites.
    const NEUTRAL: Option<T>;
    /// The result where nothing contributes.
    const DEFAULT: T;
    fn apply(earlier: T, later: T) -> T;
}

/// Elements in row-major order, of which the middle dimension runs along the lanes.
#[derive(Clone, Copy, Default)]
pub struct Bundle<'a> {
    pub length: usize,
    pub inner: usize,
    pub values: &'a [u8],
    pub mask: Option<&'a [u8]>,
    pub segment: Option<&'a [u8]>,
    pub is_backward: bool,
    pub is_exclusive: bool,
}

/// What a stretch of each lane comes to.
pub struct Totals {
    pub values: Store,
    pub states: Store,
}

impl Totals {
    /// Those of no elements.
    pub fn new(lanes: usize, element_bytes: usize) -> Totals {
        Totals { values: Store::new(lanes * element_bytes), states: Store::new(lanes) }
    }

    /// Whether anything has contributed to the first lane.
    pub fn is_valued(&self) -> bool {
        self.states[0] & VALUED != 0
    }
}

pub trait Kernel: Sync {
    /// Takes the bundle into the totals. `results` get what each element has come to.
    fn sweep(&self, bundle: Bundle, totals: &mut Totals, results: Option<&mut [u8]>);
    /// Puts `earlier` before `later`.
    fn merge(&self, earlier: &Totals, later: &mut Totals);
    /// Each lane's result.
    fn conclude(&self, totals: Totals) -> Store;
    fn scatter(&self, base: &mut [u8], positions: &[u64], values: &[u8]);
}

pub struct Generic<T, R>(PhantomData<fn(T, R)>);

impl<T: Pod, R: Rule<T>> Generic<T, R> {
    pub const KERNEL: Self = Generic(PhantomData);

    #[inline(always)]
    fn shown(total: T, state: u8) -> T {
        if state & VALUED != 0 { total } else { R::DEFAULT }
    }

    #[inline(always)]
    fn take(total: &mut T, state: &mut u8, value: T) {
        *total = match R::NEUTRAL {
            _ if *state & VALUED != 0 => R::apply(*total, value),
            Some(neutral) => R::apply(neutral, value),
            None => value,
        };
        *state |= VALUED;
    }

    /// One element of a lane, with all that a call may ask for.
    #[inline(always)]
    fn step(bundle: &Bundle, position: usize, value: T, total: &mut T, state: &mut u8) -> T {
        let is_true = bundle.segment.is_some_and(|segment| segment[position] != 0);
        let side = if is_true { ENDS_TRUE } else { 0 };
        if *state & SEEN == 0 {
            *state = SEEN | side | if is_true { STARTS_TRUE } else { 0 };
        } else if *state & ENDS_TRUE != side {
            *state = *state & STARTS_TRUE | SEEN | BROKEN | side;
        }
        let before = Self::shown(*total, *state);
        if bundle.mask.is_none_or(|mask| mask[position] != 0) {
            Self::take(total, state, value);
        }
        if bundle.is_exclusive { before } else { Self::shown(*total, *state) }
    }

    /// The rest of a lane that lies in one piece, has begun, and has no mask or segment.
    fn run(bundle: &Bundle, values: &[T], mut total: T, results: Option<&mut [T]>) -> T {
        let Some(results) = results else {
            let Some(neutral) = R::NEUTRAL else { return total };
            let ((groups, rest), mut ways) = (values.as_chunks::<WAYS>(), [neutral; WAYS]);
            groups.iter().for_each(|group| {
                ways = std::array::from_fn(|way| R::apply(ways[way], group[way]))
            });
            return ways[..if groups.is_empty() { 0 } else { WAYS }]
                .iter()
                .chain(rest)
                .fold(total, |total, &it| R::apply(total, it));
        };
        let pairs = results.iter_mut().zip(values);
        let mut advance = |(result, &value): (&mut T, &T)| {
            let before = total;
            total = R::apply(total, value);
            *result = if bundle.is_exclusive { before } else { total };
        };
        if bundle.is_backward {
            pairs.rev().for_each(&mut advance)
        } else {
            pairs.for_each(&mut advance)
        }
        total
    }
}

impl<T: Pod, R: Rule<T>> Kernel for Generic<T, R> {
    fn sweep(&self, bundle: Bundle, totals: &mut Totals, results: Option<&mut [u8]>) {
        let (Bundle { length, inner, .. }, values) = (bundle, cast_slice::<u8, T>(bundle.values));
        let mut results = results.map(cast_slice_mut::<u8, T>);
        let is_plain = bundle.mask.is_none() && bundle.segment.is_none();
        let sheets = cast_slice_mut::<u8, T>(&mut totals.values)
            .chunks_mut(inner.max(1))
            .zip(totals.states.chunks_mut(inner.max(1)));
        for (sheet, (totals, states)) in sheets.enumerate() {
            for turn in 0..length {
                let first = (sheet * length
                    + if bundle.is_backward { length - 1 - turn } else { turn })
                    * inner;
                if is_plain && turn > 0 && inner == 1 {
                    let rest = if bundle.is_backward {
                        sheet * length..first + 1
                    } else {
                        first..(sheet + 1) * length
                    };
                    totals[0] = Self::run(
                        &bundle,
                        &values[rest.clone()],
                        totals[0],
                        results.as_deref_mut().map(|it| &mut it[rest]),
                    );
                    break;
                }
                if is_plain && turn > 0 && results.is_none() {
                    totals
                        .iter_mut()
                        .zip(&values[first..])
                        .for_each(|(total, &value)| *total = R::apply(*total, value));
                    continue;
                }
                for (position, (total, state)) in (first..).zip(totals.iter_mut().zip(&mut *states))
                {
                    let result = Self::step(&bundle, position, values[position], total, state);
                    results.iter_mut().for_each(|results| results[position] = result);
                }
            }
        }
    }

    fn merge(&self, earlier: &Totals, later: &mut Totals) {
        let earlier = cast_slice::<u8, T>(&earlier.values).iter().zip(&*earlier.states);
        let later = cast_slice_mut::<u8, T>(&mut later.values).iter_mut().zip(&mut *later.states);
        for ((&first, &first_state), (total, state)) in
            earlier.zip(later).filter(|it| it.0.1 & SEEN != 0)
        {
            let is_broken = *state & BROKEN != 0
                || (*state & STARTS_TRUE != 0) != (first_state & ENDS_TRUE != 0);
            if *state & SEEN == 0 {
                (*total, *state) = (first, first_state);
                continue;
            }
            if !is_broken && first_state & VALUED != 0 {
                *total = if *state & VALUED != 0 { R::apply(first, *total) } else { first };
                *state |= VALUED;
            }
            *state = *state & !STARTS_TRUE
                | first_state & (STARTS_TRUE | BROKEN)
                | if is_broken { BROKEN } else { 0 };
        }
    }

    fn conclude(&self, Totals { mut values, states }: Totals) -> Store {
        cast_slice_mut::<u8, T>(&mut values)
            .iter_mut()
            .zip(&*states)
            .for_each(|(it, &state)| *it = Self::shown(*it, state));
        values
    }

    fn scatter(&self, base: &mut [u8], positions: &[u64], values: &[u8]) {
        let base = cast_slice_mut::<u8, T>(base);
        for (&position, &value) in positions.iter().zip(cast_slice(values)) {
            let element = &mut base[position as usize];
            *element = if R::NEUTRAL.is_some() { R::apply(*element, value) } else { value };
        }
    }
}
