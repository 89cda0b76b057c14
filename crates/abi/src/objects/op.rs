//! Reduction operations.

use muster_mpi::{Op, Operation};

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
    pub fn on(
        &self,
        datatype: MPI_Datatype,
        reduce: impl FnOnce(Op<'_>) -> muster_mpi::Result<()>,
    ) -> Result {
        let function;
        let op = match *self {
            Self::Predefined(operation) => Op::Predefined(operation),
            Self::User { callback, commutes } => {
                function = callback.bind(state().datatypes.get(datatype, "datatype")?);
                Op::User { function: &function, commutes }
            }
        };
        Ok(reduce(op)?)
    }
}
