//! The collectives that combine data. `None` for the input is MPI's `MPI_IN_PLACE`: it is taken
//! from the output.

use super::select;
use crate::error::refuse;
use crate::reducer::{Reducer, check_same_length};
use crate::region::Region;
use crate::{Buffer, BufferMut, Comm, Op, Rank, Result};

/// A reduction's buffers in packed form, which for contiguous ones is the buffers themselves.
struct Operands {
    input: Region,
    output: Region,
    /// Where the output belongs, if it is not there already.
    scattered: Option<Region>,
}

impl Operands {
    #[inline(always)]
    fn new(input: Option<Buffer<'_>>, output: &BufferMut<'_>) -> Self {
        let output = output.region();
        let input = input.map(|input| input.region().packed());
        if output.is_contiguous() {
            return Self {
                input: input.unwrap_or_else(|| output.clone()),
                output,
                scattered: None,
            };
        }
        let packed =
            if input.is_some() { Region::scratch(output.len()) } else { output.duplicate() };
        Self {
            input: input.unwrap_or_else(|| packed.clone()),
            output: packed,
            scattered: Some(output),
        }
    }

    #[inline(always)]
    fn of_same_length(input: Option<Buffer<'_>>, output: &BufferMut<'_>) -> Result<Self> {
        check_same_length(input.map_or(output.bytes(), |input| input.bytes()), output.bytes())?;
        Ok(Self::new(input, output))
    }

    /// Puts the first `bytes` of the result where they belong.
    #[inline(always)]
    fn deliver(&self, bytes: usize) {
        if let Some(scattered) = &self.scattered {
            scattered.copy_from(&self.output.slice(0..bytes));
        }
    }
}

impl Comm {
    /// Combines all ranks' inputs, element by element, into every rank's output. All get the same bits.
    #[inline(always)]
    pub fn allreduce<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        let output = output.into();
        let reducer = Reducer::new(op.into(), output.datatype())?;
        let (operands, team) = (Operands::of_same_length(input, &output)?, self.team());
        team.run(select::allreduce(&team, &reducer, &operands.input, &operands.output))?;
        operands.deliver(output.bytes());
        Ok(())
    }

    /// Combines all ranks' inputs into the root's output, which other ranks need not give.
    pub fn reduce<'a>(
        &self,
        input: Option<Buffer<'a>>,
        output: Option<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
        root: Rank,
    ) -> Result<()> {
        let root = self.check_root(root)?;
        self.check_in_place(root, &input)?;
        match (input, self.at_root(root, output)?) {
            (input, Some(output)) => {
                let reducer = Reducer::new(op.into(), output.datatype())?;
                let (operands, team) = (Operands::of_same_length(input, &output)?, self.team());
                team.run(select::reduce(
                    &team,
                    &reducer,
                    &operands.input,
                    Some(&operands.output),
                    root,
                ))?;
                operands.deliver(output.bytes());
                Ok(())
            }
            (Some(input), None) => {
                let (reducer, team) = (Reducer::new(op.into(), input.datatype())?, self.team());
                team.run(select::reduce(&team, &reducer, &input.region().packed(), None, root))
            }
            (None, None) => unreachable!("the root has an output, and any other rank an input"),
        }
    }

    /// Combines all ranks' inputs, and gives rank r the next `counts[r]` elements of the result.
    /// In place, `output` holds the whole input, and the result is at its start.
    pub fn reduce_scatter<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        counts: &[usize],
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        let output = output.into();
        let reducer = Reducer::new(op.into(), output.datatype())?;
        let operands = Operands::new(input, &output);
        let lengths: Vec<usize> =
            counts.iter().map(|count| count.saturating_mul(output.datatype().size())).collect();
        let total = lengths.iter().fold(0, |total: usize, &length| total.saturating_add(length));
        let own = lengths.get(self.rank() as usize).copied().unwrap_or(0);
        if counts.len() != self.group().len()
            || total != operands.input.len()
            || own > output.bytes()
        {
            refuse!(
                Count,
                "there must be a count for each rank; they must add up to the input, and this rank's must fit its output"
            );
        }
        let team = self.team();
        team.run(select::reduce_scatter(
            &team,
            &reducer,
            &operands.input,
            &lengths,
            &operands.output.slice(0..own),
        ))?;
        operands.deliver(own);
        Ok(())
    }

    /// Gives each rank the combination of the inputs of the ranks up to its own.
    pub fn scan<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        let output = output.into();
        let reducer = Reducer::new(op.into(), output.datatype())?;
        let (operands, team) = (Operands::of_same_length(input, &output)?, self.team());
        operands.output.copy_from(&operands.input);
        team.run(select::scan(&team, &reducer, &operands.output, None))?;
        operands.deliver(output.bytes());
        Ok(())
    }

    /// Gives each rank the combination of the inputs of the ranks below it. Rank 0's output is not written.
    pub fn exclusive_scan<'a>(
        &self,
        input: Option<Buffer<'_>>,
        output: impl Into<BufferMut<'a>>,
        op: impl Into<Op<'a>>,
    ) -> Result<()> {
        let output = output.into();
        let reducer = Reducer::new(op.into(), output.datatype())?;
        let (operands, team) = (Operands::of_same_length(input, &output)?, self.team());
        team.run(select::scan(
            &team,
            &reducer,
            &operands.input.duplicate(),
            Some(&operands.output),
        ))?;
        operands.deliver(if team.rank == 0 { 0 } else { output.bytes() });
        Ok(())
    }
}
