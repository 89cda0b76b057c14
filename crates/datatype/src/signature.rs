//! The type signature: which primitives the packed form holds, and in what order.

use std::fmt;
use std::sync::Arc;

use crate::{Datatype, Primitive};

/// The unit that repeats throughout a type's packed form. Only a struct of unlike members makes a
/// new one; every other constructor keeps that of the type it is given.
#[derive(Clone, Debug)]
pub(crate) enum Signature {
    Empty,
    Primitive(Primitive),
    Pair(Primitive, Primitive),
    Mixed(Arc<[Member]>),
}

/// What a predefined datatype holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basic {
    /// One value.
    Single(Primitive),
    /// A value and its index.
    Pair(Primitive, Primitive),
}

impl Basic {
    /// Its packed length.
    pub fn size(self) -> usize {
        match self {
            Self::Single(value) => value.size(),
            Self::Pair(value, index) => value.size() + index.size(),
        }
    }
}

/// A stretch of a mixed unit, filled with repeats of one signature.
#[derive(Debug)]
pub(crate) struct Member {
    signature: Signature,
    end: Position,
}

/// A place in the packed form, in both of its measures.
#[derive(Clone, Copy, Debug, Default)]
struct Position {
    bytes: usize,
    primitives: usize,
}

impl Position {
    fn plus(self, times: usize, other: Position) -> Option<Position> {
        let bytes = self.bytes.checked_add(other.bytes.checked_mul(times)?)?;
        // A primitive takes at least a byte, so these fit if the bytes do.
        Some(Position { bytes, primitives: self.primitives + other.primitives * times })
    }
}

impl Signature {
    /// The signature of these stretches in turn, each given with its length in bytes.
    pub fn sequence<'a>(stretches: impl Iterator<Item = (&'a Signature, usize)>) -> Signature {
        let mut members: Vec<Member> = Vec::new();
        let mut end = Position::default();
        for (signature, bytes) in stretches.filter(|&(_, bytes)| bytes > 0) {
            let unit = signature.unit();
            end.bytes += bytes;
            end.primitives += bytes / unit.bytes * unit.primitives;
            match members.last_mut() {
                Some(last) if last.signature.is(signature) => last.end = end,
                _ => members.push(Member { signature: signature.clone(), end }),
            }
        }
        match members.len() {
            0 => Signature::Empty,
            1 => members.remove(0).signature,
            _ => Signature::Mixed(members.into()),
        }
    }

    fn is(&self, other: &Signature) -> bool {
        match (self, other) {
            (Self::Primitive(one), Self::Primitive(other)) => one == other,
            (Self::Pair(a, b), Self::Pair(c, d)) => (a, b) == (c, d),
            (Self::Mixed(one), Self::Mixed(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }

    #[inline]
    pub fn unit_bytes(&self) -> usize {
        self.unit().bytes
    }

    #[inline]
    fn unit(&self) -> Position {
        match self {
            Self::Empty => Position::default(),
            Self::Primitive(primitive) => Position { bytes: primitive.size(), primitives: 1 },
            Self::Pair(value, index) => {
                Position { bytes: value.size() + index.size(), primitives: 2 }
            }
            Self::Mixed(members) => members[members.len() - 1].end,
        }
    }

    /// The boundary between primitives that lies at `target` by `measure`, if one does.
    fn locate(&self, target: usize, measure: fn(Position) -> usize) -> Option<Position> {
        if target == 0 {
            return Some(Position::default());
        }
        let unit = self.unit();
        let (units, rest) = (target.checked_div(measure(unit))?, target % measure(unit));
        let within = match self {
            _ if rest == 0 => Position::default(),
            Self::Empty | Self::Primitive(_) => return None,
            Self::Pair(value, _) => Self::Primitive(*value)
                .locate(rest, measure)
                .filter(|position| position.primitives == 1)?,
            Self::Mixed(members) => {
                let index = members.partition_point(|member| measure(member.end) <= rest);
                let start = members[..index].last().map_or(Position::default(), |last| last.end);
                start.plus(1, members[index].signature.locate(rest - measure(start), measure)?)?
            }
        };
        within.plus(units, unit)
    }

    fn stretch_at(&self, offset: usize) -> (Basic, usize) {
        match *self {
            Self::Empty => (Basic::Single(Primitive::Byte), usize::MAX),
            Self::Primitive(primitive) => (Basic::Single(primitive), usize::MAX),
            Self::Pair(value, index) => (Basic::Pair(value, index), usize::MAX),
            Self::Mixed(ref members) => {
                let rest = offset % self.unit_bytes();
                let index = members.partition_point(|member| member.end.bytes <= rest);
                let start = members[..index].last().map_or(0, |last| last.end.bytes);
                let (basic, bytes) = members[index].signature.stretch_at(rest - start);
                (basic, bytes.min(members[index].end.bytes - rest))
            }
        }
    }

    fn visit(&self, bytes: usize, visit: &mut impl FnMut(Primitive, usize)) {
        let units = bytes.checked_div(self.unit_bytes()).unwrap_or(0);
        match self {
            _ if units == 0 => {}
            Self::Empty => {}
            Self::Primitive(primitive) => visit(*primitive, units),
            Self::Pair(value, index) => (0..units).for_each(|_| {
                visit(*value, 1);
                visit(*index, 1);
            }),
            Self::Mixed(members) => (0..units).for_each(|_| {
                let mut start = 0;
                for member in members.iter() {
                    member.signature.visit(member.end.bytes - start, visit);
                    start = member.end.bytes;
                }
            }),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => write!(formatter, "an empty datatype"),
            Self::Primitive(primitive) => write!(formatter, "{primitive} values"),
            Self::Pair(value, index) => write!(formatter, "pairs of {value} and {index}"),
            Self::Mixed(_) => write!(formatter, "a datatype that mixes basic types"),
        }
    }
}

impl Datatype {
    /// How many primitives the first `bytes` of a packed stream of this type hold
    /// (`MPI_Get_elements`). `None` if they end inside a primitive.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        Some(self.description().signature.locate(bytes, |at| at.bytes)?.primitives)
    }

    /// How many bytes the first `elements` primitives of a packed stream of this type take
    /// (`MPI_Status_set_elements`). `None` on overflow, or if an empty type is asked for any.
    pub fn bytes_in(&self, elements: usize) -> Option<usize> {
        Some(self.description().signature.locate(elements, |at| at.primitives)?.bytes)
    }

    /// The basic type at `offset` of an endless packed stream, and for how many bytes it lasts.
    pub fn stretch_at(&self, offset: usize) -> (Basic, usize) {
        self.description().signature.stretch_at(offset)
    }

    /// Visits the type signature of one element in order, as stretches of one primitive and their
    /// lengths in values.
    pub fn for_each_primitive(&self, mut visit: impl FnMut(Primitive, usize)) {
        self.description().signature.visit(self.size(), &mut visit);
    }
}
