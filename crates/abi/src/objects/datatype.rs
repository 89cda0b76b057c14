//! Datatypes: the predefined ones, and how each derived one was made.

use std::cell::Cell;
use std::rc::Rc;

use muster_datatype::{Datatype, Distribution, Order, Primitive};

use super::attributes::{Attributes, Owner};
use crate::boundary::c_types::MPI_Datatype;
use crate::boundary::number::{Number, Numbers, Width, natural};
use crate::boundary::state::state;
use crate::constants as c;
use crate::fault::Result;

pub struct TypeObject {
    pub layout: Datatype,
    pub is_committed: Cell<bool>,
    pub handle: MPI_Datatype,
    /// `None` for a predefined type.
    pub recipe: Option<Rc<Recipe>>,
    pub attributes: Attributes,
}

impl TypeObject {
    /// Makes a derived type, which is not committed.
    pub fn create(layout: Datatype, recipe: Rc<Recipe>) -> Result<MPI_Datatype> {
        state().datatypes.insert_with(|handle| Self::new(handle, layout, Some(recipe), ""))
    }

    /// Whether it lasts for ever, as the types of Fortran's kinds do too, though they have a recipe.
    pub fn is_predefined(&self) -> bool {
        let kinds = [c::COMBINER_F90_INTEGER, c::COMBINER_F90_REAL, c::COMBINER_F90_COMPLEX];
        self.recipe.as_ref().is_none_or(|recipe| kinds.contains(&recipe.combiner))
    }

    pub fn as_ingredient(&self) -> Ingredient {
        match &self.recipe {
            Some(recipe) if !self.is_predefined() => {
                Ingredient::Derived(self.layout.clone(), recipe.clone())
            }
            _ => Ingredient::Predefined(self.handle),
        }
    }

    fn new(handle: MPI_Datatype, layout: Datatype, recipe: Option<Rc<Recipe>>, name: &str) -> Self {
        let attributes = Attributes::new(handle.value(), Owner::Datatype, name);
        Self { layout, is_committed: Cell::new(recipe.is_none()), handle, recipe, attributes }
    }
}

/// A constructor's arguments, as `MPI_Type_get_contents` gives them back.
#[derive(Default)]
pub struct Recipe {
    pub combiner: i32,
    pub integers: Vec<i32>,
    pub addresses: Vec<i64>,
    pub large_counts: Vec<i64>,
    pub datatypes: Vec<Ingredient>,
}

/// A type that another was made from. It outlasts its handle.
#[derive(Clone)]
pub enum Ingredient {
    Predefined(MPI_Datatype),
    Derived(Datatype, Rc<Recipe>),
}

impl Ingredient {
    /// A handle that the program must free, unless it is predefined.
    pub fn to_handle(&self) -> Result<MPI_Datatype> {
        let (layout, recipe) = match self {
            Self::Predefined(handle) => return Ok(*handle),
            Self::Derived(layout, recipe) => (layout.clone(), recipe.clone()),
        };
        let handle = TypeObject::create(layout, recipe)?;
        state().datatypes.get(handle, "the new type")?.is_committed.set(true);
        Ok(handle)
    }
}

/// Each method records an argument in the list for its C type, which is MPI's rule.
impl Recipe {
    pub fn new(combiner: i32) -> Self {
        let mut recipe = Self::default();
        recipe.combiner = combiner;
        recipe
    }

    fn record(mut self, width: Width, values: &[i64]) -> Self {
        match width {
            Width::Int => self.integers.extend(values.iter().map(|&value| value as i32)),
            Width::Address => self.addresses.extend(values),
            Width::Large => self.large_counts.extend(values),
        }
        self
    }

    pub fn numbers(self, numbers: &[Number]) -> Self {
        numbers.iter().fold(self, |recipe, number| recipe.record(number.width, &[number.value]))
    }

    pub fn arrays(self, arrays: &[Numbers], length: usize) -> Result<Self> {
        let record =
            |recipe: Self, array: &Numbers| Ok(recipe.record(array.width, &array.read(length)?));
        arrays.iter().try_fold(self, record)
    }

    /// Makes the type that this describes, given its layout and the types that it is made of.
    pub fn create(mut self, layout: Datatype, olds: &[&TypeObject]) -> Result<MPI_Datatype> {
        self.datatypes.extend(olds.iter().map(|old| old.as_ingredient()));
        TypeObject::create(layout, Rc::new(self))
    }
}

/// Duplicating and resizing make chains of any length, which a recursive drop would overflow on.
impl Drop for Recipe {
    fn drop(&mut self) {
        while let Some(ingredient) = self.datatypes.pop() {
            if let Ingredient::Derived(_, recipe) = ingredient
                && let Some(mut recipe) = Rc::into_inner(recipe)
            {
                self.datatypes.append(&mut recipe.datatypes);
            }
        }
    }
}

pub fn order_of(value: i64) -> Result<Order> {
    match value as i32 {
        c::ORDER_C => Ok(Order::C),
        c::ORDER_FORTRAN => Ok(Order::Fortran),
        _ => Err(fault!(ERR_ARG, "order is {value}; use MPI_ORDER_C or MPI_ORDER_FORTRAN")),
    }
}

pub fn distribution_of(index: usize, method: i64, argument: i64) -> Result<Distribution> {
    let given = || natural(argument, c::ERR_ARG, format_args!("dargs[{index}]"));
    let length = (argument != c::DISTRIBUTE_DFLT_DARG.into()).then(given).transpose();
    match method as i32 {
        c::DISTRIBUTE_NONE => Ok(Distribution::None),
        c::DISTRIBUTE_BLOCK => length.map(Distribution::Block),
        c::DISTRIBUTE_CYCLIC => length.map(Distribution::Cyclic),
        _ => Err(fault!(
            ERR_ARG,
            "distribs[{index}] is {method}; use MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC or \
             MPI_DISTRIBUTE_NONE"
        )),
    }
}

macro_rules! primitives {
    ($($primitive:ident: $($name:ident)*;)*) => {
        [$($((c::$name, concat!("MPI_", stringify!($name)), Primitive::$primitive),)*)*]
    };
}

const PRIMITIVES: &[(MPI_Datatype, &str, Primitive)] = &primitives! {
    Byte: BYTE;
    Packed: PACKED;
    Char: CHAR CHARACTER;
    WChar: WCHAR;
    Bool: C_BOOL CXX_BOOL;
    Logical: LOGICAL LOGICAL4;
    Logical1: LOGICAL1;
    Logical2: LOGICAL2;
    Logical8: LOGICAL8;
    Logical16: LOGICAL16;
    I8: SIGNED_CHAR INT8_T INTEGER1;
    I16: SHORT INT16_T INTEGER2;
    I32: INT INT32_T INTEGER INTEGER4;
    I64: LONG_LONG_INT INT64_T INTEGER8 OFFSET COUNT;
    I128: INTEGER16;
    U8: UNSIGNED_CHAR UINT8_T;
    U16: UNSIGNED_SHORT UINT16_T;
    U32: UNSIGNED UINT32_T;
    U64: UNSIGNED_LONG_LONG UINT64_T;
    Long: LONG;
    UnsignedLong: UNSIGNED_LONG;
    Address: AINT;
    F16: REAL2;
    F32: FLOAT REAL REAL4;
    F64: DOUBLE DOUBLE_PRECISION REAL8;
    F128: REAL16;
    LongDouble: LONG_DOUBLE;
    ComplexF16: COMPLEX4;
    ComplexF32: C_COMPLEX CXX_FLOAT_COMPLEX COMPLEX COMPLEX8;
    ComplexF64: C_DOUBLE_COMPLEX CXX_DOUBLE_COMPLEX DOUBLE_COMPLEX COMPLEX16;
    ComplexF128: COMPLEX32;
    ComplexLongDouble: C_LONG_DOUBLE_COMPLEX CXX_LONG_DOUBLE_COMPLEX;
};

/// MPICH's extension for C's `_Float16`, which prebuilt programs use for half precision.
const C_FLOAT16: MPI_Datatype = MPI_Datatype::new(0x4c00_0246);

/// The types for the location operations, each with its value's type and its index's.
pub const PAIRS: &[(MPI_Datatype, &str, [MPI_Datatype; 2])] = &[
    (c::FLOAT_INT, "MPI_FLOAT_INT", [c::FLOAT, c::INT]),
    (c::DOUBLE_INT, "MPI_DOUBLE_INT", [c::DOUBLE, c::INT]),
    (c::LONG_INT, "MPI_LONG_INT", [c::LONG, c::INT]),
    (c::SHORT_INT, "MPI_SHORT_INT", [c::SHORT, c::INT]),
    (c::LONG_DOUBLE_INT, "MPI_LONG_DOUBLE_INT", [c::LONG_DOUBLE, c::INT]),
    (c::TWO_INT, "MPI_2INT", [c::INT; 2]),
    (c::TWO_INTEGER, "MPI_2INTEGER", [c::INTEGER; 2]),
    (c::TWO_REAL, "MPI_2REAL", [c::REAL; 2]),
    (c::TWO_DOUBLE_PRECISION, "MPI_2DOUBLE_PRECISION", [c::DOUBLE_PRECISION; 2]),
];

/// Every predefined type.
pub fn predefined() -> impl Iterator<Item = TypeObject> {
    let primitive = |wanted| {
        PRIMITIVES.iter().find(|(handle, ..)| *handle == wanted).expect("a pair of primitives").2
    };
    let singles =
        PRIMITIVES.iter().map(|&(handle, name, one)| (handle, name, Datatype::primitive(one)));
    let pairs = PAIRS.iter().map(move |&(handle, name, [value, index])| {
        (handle, name, Datatype::pair(primitive(value), primitive(index)))
    });
    let others = [
        (C_FLOAT16, "MPIX_C_FLOAT16", Datatype::primitive(Primitive::F16)),
        (c::LB, "MPI_LB", Datatype::lower_bound_marker()),
        (c::UB, "MPI_UB", Datatype::upper_bound_marker()),
    ];
    let all = singles.chain(pairs).chain(others);
    all.map(|(handle, name, layout)| TypeObject::new(handle, layout, None, name))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_predefined_type_has_its_own_slot_and_the_size_in_its_handle() {
        let mut slots = BTreeSet::new();
        for TypeObject { handle, layout, .. } in predefined() {
            assert!(slots.insert(handle.slot()), "{handle:?}");
            if handle.value() > 0 {
                assert_eq!(handle.value() as usize >> 8 & 0xff, layout.size(), "{handle:?}");
            }
        }
    }

    #[test]
    fn a_long_chain_of_duplicates_drops_without_recursion() {
        let first = Rc::new(Recipe::new(c::COMBINER_DUP));
        let mut last = first.clone();
        for _ in 0..200_000 {
            let mut next = Recipe::new(c::COMBINER_DUP);
            next.datatypes.push(Ingredient::Derived(Datatype::byte().clone(), last));
            last = Rc::new(next);
        }
        drop(last);
        assert_eq!(Rc::strong_count(&first), 1);
    }
}
