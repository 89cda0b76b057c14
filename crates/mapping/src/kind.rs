//! The types of elements.

/// The numbers are those of `hpf.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    C32,
    C64,
    Bool,
    /// Fortran's, of four bytes.
    Logical,
}

impl Kind {
    /// In the order of their numbers.
    pub const ALL: [Kind; 10] = {
        use Kind::*;
        [I8, I16, I32, I64, F32, F64, C32, C64, Bool, Logical]
    };

    /// Of one element.
    pub const fn bytes(self) -> usize {
        [1, 2, 4, 8, 4, 8, 8, 16, 1, 4][self as usize]
    }

    /// The kind of the numbers that an element consists of.
    pub fn part(self) -> Kind {
        match self {
            Kind::C32 => Kind::F32,
            Kind::C64 => Kind::F64,
            Kind::Bool => Kind::I8,
            Kind::Logical => Kind::I32,
            number => number,
        }
    }

    /// What an element's address is a multiple of.
    pub fn alignment(self) -> usize {
        self.part().bytes().min(align_of::<u64>())
    }

    /// As a message calls it.
    pub fn name(self) -> &'static str {
        [
            "8-bit integer",
            "16-bit integer",
            "32-bit integer",
            "64-bit integer",
            "32-bit real",
            "64-bit real",
            "complex",
            "double complex",
            "logical",
            "logical",
        ][self as usize]
    }

    /// Whether it is a whole number.
    pub fn is_integer(self) -> bool {
        self as usize <= Kind::I64 as usize
    }

    /// Whether it is true or false.
    pub fn is_logical(self) -> bool {
        matches!(self, Kind::Bool | Kind::Logical)
    }
}
