//! Reduction operations.

use std::cell::OnceCell;
use std::rc::Rc;

use muster_mpi::{Datatype, Op, Operation};

use super::datatype::{Ingredient, Recipe, TypeObject};
use crate::boundary::c_types::{MPI_Datatype, MPI_Op};
use crate::boundary::callback::ReduceCallback;
use crate::boundary::state::state;
use crate::constants as c;
use crate::fault::Result;

pub enum OpObject {
    Predefined(Operation),
    User { callback: ReduceCallback, commutes: bool },
}

pub const PREDEFINED: [(MPI_Op, Operation); 14] = [
    (c::MAX, Operation::Maximum),
    (c::MIN, Operation::Minimum),
    (c::SUM, Operation::Sum),
    (c::PROD, Operation::Product),
    (c::LAND, Operation::LogicalAnd),
    (c::BAND, Operation::BitAnd),
    (c::LOR, Operation::LogicalOr),
    (c::BOR, Operation::BitOr),
    (c::LXOR, Operation::LogicalXor),
    (c::BXOR, Operation::BitXor),
    (c::MINLOC, Operation::MinimumLocation),
    (c::MAXLOC, Operation::MaximumLocation),
    (c::REPLACE, Operation::Replace),
    (c::NO_OP, Operation::NoOp),
];

impl OpObject {
    /// Runs `reduce` with this operation, for elements of `datatype`.
    #[inline(always)]
    pub fn on(&self, datatype: MPI_Datatype, reduce: impl FnOnce(Op<'_>) -> Result) -> Result {
        let function;
        let op = match *self {
            Self::Predefined(operation) => Op::Predefined(operation),
            Self::User { callback, commutes } => {
                function = callback.bind(state().datatypes.get(datatype, "datatype")?);
                Op::User { function: &function, commutes }
            }
        };
        reduce(op)
    }
}

/// The datatype that a program's operation is told of. The program may free it during a reduction.
pub struct KeptType {
    original: MPI_Datatype,
    derived: Option<(Datatype, Rc<Recipe>)>,
    /// A handle of the same type, made once the original is found to be gone.
    substitute: OnceCell<MPI_Datatype>,
}

impl KeptType {
    pub fn new(datatype: &TypeObject) -> Self {
        let derived = datatype.recipe.clone().map(|recipe| (datatype.layout.clone(), recipe));
        Self { original: datatype.handle, derived, substitute: OnceCell::new() }
    }

    /// A handle that the operation can ask questions of.
    pub fn handle(&self) -> MPI_Datatype {
        let Some((layout, recipe)) = &self.derived else { return self.original };
        let live = state().datatypes.find(self.original).and_then(|found| found.recipe.as_ref());
        if live.is_some_and(|live| Rc::ptr_eq(live, recipe)) {
            return self.original;
        }
        *self.substitute.get_or_init(|| {
            let same = Ingredient::Derived(layout.clone(), recipe.clone());
            same.to_handle().unwrap_or(c::DATATYPE_NULL)
        })
    }
}

impl Drop for KeptType {
    fn drop(&mut self) {
        if let Some(&substitute) = self.substitute.get() {
            state().datatypes.remove(substitute);
        }
    }
}
