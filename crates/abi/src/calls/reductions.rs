//! The collectives that combine data, and their operations.

use muster_mpi::{Buffer, BufferMut, Operation, Root};

use super::collectives::{check_apart, own};
use super::prelude::*;
use crate::boundary::callback::ReduceCallback;
use crate::boundary::collective::Form;
use crate::objects::op::OpObject;

/// The checked buffers of a reduction of `inputs` elements to `outputs`. In place, the output
/// buffer holds the input.
#[inline(always)]
fn buffers<Counts>(
    operands: &Operands<Counts>,
    inputs: i64,
    outputs: i64,
) -> Result<(Option<Buffer<'static>>, BufferMut<'static>)> {
    let input = operands.input(inputs).check_unless_in_place()?;
    let output = operands.output(if input.is_some() { outputs } else { inputs }).check()?;
    check_apart(input.as_ref(), Some(&output))?;
    Ok((input.map(Buffer::from), output.into()))
}

#[inline(always)]
pub fn allreduce(operands: Operands<i64>, op: &OpObject, on: &CommObject, form: Form) -> Result {
    let (input, output) = buffers(&operands, operands.counts, operands.counts)?;
    op.on(
        operands.datatype,
        #[inline(always)]
        |op| {
            form.call(
                on,
                #[inline(always)]
                |ranks| ranks.allreduce(input, output, op),
            )
        },
    )
}

pub fn reduce(
    operands: Operands<i64>,
    op: Option<&OpObject>,
    root: Root,
    on: &CommObject,
    form: Form,
) -> Result {
    if root == Root::Colleague {
        return form.call(on, |ranks| ranks.reduce(None, None, Operation::NoOp.into(), root));
    }
    let op = op.map_or_else(|| state().ops.get(OP_NULL, "op"), Ok)?;
    let input = own(operands.input(operands.counts), root)?;
    let output =
        root.is_caller(&on.comm).then(|| operands.output(operands.counts).check()).transpose()?;
    check_apart(input.as_ref(), output.as_ref())?;
    let (input, output) = (input.map(Buffer::from), output.map(BufferMut::from));
    op.on(operands.datatype, |op| form.call(on, |ranks| ranks.reduce(input, output, op, root)))
}

pub fn scan(operands: Operands<i64>, op: &OpObject, on: &CommObject, form: Form) -> Result {
    let (input, output) = buffers(&operands, operands.counts, operands.counts)?;
    op.on(operands.datatype, |op| form.call(on, |ranks| ranks.scan(input, output, op)))
}

pub fn exscan(operands: Operands<i64>, op: &OpObject, on: &CommObject, form: Form) -> Result {
    let (input, output) = match operands.input(operands.counts).check_unless_in_place()? {
        // Rank 0 gets no result, so its `recvbuf` may be anything.
        Some(input) if on.comm.rank() == 0 => {
            // Yet it must refuse what the others refuse, or it would wait for them for ever.
            check_apart(Some(&input), operands.output(operands.counts).check().ok().as_ref())?;
            (None, input.as_unwritten_output())
        }
        _ => buffers(&operands, operands.counts, operands.counts)?,
    };
    op.on(operands.datatype, |op| form.call(on, |ranks| ranks.exclusive_scan(input, output, op)))
}

pub fn reduce_scatter(
    operands: Operands<Numbers>,
    op: &OpObject,
    on: &CommObject,
    form: Form,
) -> Result {
    let counts = operands.counts.naturals(on.comm.size() as usize, ERR_COUNT)?;
    scatter_reduced(&operands, &counts, op, on, form)
}

pub fn reduce_scatter_block(
    operands: Operands<i64>,
    op: &OpObject,
    on: &CommObject,
    form: Form,
) -> Result {
    let count = natural(operands.counts, ERR_COUNT, "count")?;
    scatter_reduced(&operands, &vec![count; on.comm.size() as usize], op, on, form)
}

fn scatter_reduced<Counts>(
    operands: &Operands<Counts>,
    counts: &[usize],
    op: &OpObject,
    on: &CommObject,
    form: Form,
) -> Result {
    let total = counts.iter().fold(0_i64, |total, &count| total.saturating_add(count as i64));
    let (input, output) = buffers(operands, total, counts[on.comm.rank() as usize] as i64)?;
    op.on(operands.datatype, |op| {
        form.call(on, |ranks| ranks.reduce_scatter(input, output, counts, op))
    })
}

pub fn reduce_local(operands: Operands<i64>, op: &OpObject) -> Result {
    let input = operands.input(operands.counts).check()?;
    let output = operands.output(operands.counts).check()?;
    check_apart(Some(&input), Some(&output))?;
    op.on(operands.datatype, |op| Ok(op.apply(input, output)?))
}

pub fn op_create(callback: ReduceCallback, commutes: bool, op: Out<MPI_Op>) -> Result {
    op.set(state().ops.insert(OpObject::User { callback, commutes })?)
}

pub fn op_commutative(op: &OpObject, flag: Out<i32>) -> Result {
    flag.set(match *op {
        OpObject::Predefined(operation) => {
            ![Operation::Replace, Operation::NoOp].contains(&operation)
        }
        OpObject::User { commutes, .. } => commutes,
    })
}

pub fn op_free(op: Out<MPI_Op>) -> Result {
    state().ops.get(op.get(), "op")?;
    ensure!(!op.get().is_predefined(), ERR_OP, "a predefined operation cannot be freed");
    state().ops.remove(op.get());
    op.set(OP_NULL)
}
