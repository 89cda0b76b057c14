//! The combining scatters. Elements travel in rounds of bounded size, even if all are for one rank.

mod post;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::agreement::Call;
use crate::network::Combining;
use crate::store::Elements;
use crate::{Array, Kind, Operation, Result, logical};
use post::{Parcels, Post};

/// About so many elements may come to a rank in one round.
const ROUND_ELEMENTS: usize = 1 << 15;

impl Array {
    /// `base`, with each element combined with those that `indices` send to it. There is one for each of its dimensions.
    pub fn scatter(
        &self,
        operation: Operation,
        base: &Array,
        indices: &[&Array],
        mask: Option<&Array>,
    ) -> Result<Array> {
        let mut call = Call::on([operation.name(), "_SCATTER"].concat(), self);
        call.note_array(base);
        call.note_flags("MASK", mask, self);
        let (count, kind) = (base.layout.axes.len(), base.kind);
        call.require(indices.len() == count, || {
            format!(
                "BASE has {count} dimensions, but {} arrays of indices are given",
                indices.len()
            )
        });
        for index in indices {
            call.note_operand("an array of indices", index, self);
            call.require(index.kind.is_integer(), || {
                format!("an array of indices is {}", index.kind.name())
            });
        }
        call.require(kind == self.kind || operation == Operation::Count, || {
            format!("BASE is {}, but the array is {}", kind.name(), self.kind.name())
        });
        let kernel = call.agree(operation.kernel(self.kind, kind))?;

        let (team, work, target) = (&self.team, self.layout.primary(), base.layout.primary());
        let values = logical::as_numbers(self.elements_in(&work)?, self.kind, kind);
        let mask = mask.map(|it| it.flags_in(&work)).transpose()?;
        let columns =
            indices.iter().map(|it| it.elements_in(&work)).collect::<Result<Vec<Elements>>>()?;
        let mut result = logical::as_numbers(base.elements_in(&target)?, kind, kind).into_store();

        let (own_count, share) =
            (values.len() / kind.bytes(), (ROUND_ELEMENTS / team.size() as usize).max(256));
        let (mut rounds, mut outcome) = ([own_count.div_ceil(share) as u64], Ok(()));
        team.allreduce(&mut rounds, Combining::Maximum)?;
        let columns = Vec::from_iter(columns.iter().zip(indices).map(|it| (&**it.0, it.1.kind)));
        let mut post = Post::new(&target, &columns, team.size());
        let (mut positions, mut arrived) = (Vec::<u64>::new(), Vec::<u64>::new());
        for round in 0..rounds[0] as usize {
            let batch = own_count.min(round * share)..own_count.min((round + 1) * share);
            let flags = mask.as_ref().map(|mask| &mask[batch.clone()]);
            outcome = outcome.and_then(|()| post.address(batch.clone(), flags));
            let Parcels { counts, offsets, elements } =
                post.pack(&values[batch.start * kind.bytes()..], kind);
            let arriving = team.swap_counts(&counts)?;
            positions.resize(arriving.iter().sum(), 0);
            arrived.resize((positions.len() * kind.bytes()).div_ceil(8), 0);
            let arrived = &mut cast_slice_mut(&mut arrived)[..positions.len() * kind.bytes()];
            let room = cast_slice_mut(&mut positions);
            team.exchange_in_turn(Kind::I64, cast_slice(offsets), &counts, room, &arriving)?;
            team.exchange_in_turn(kind, elements, &counts, arrived, &arriving)?;
            kernel.scatter(&mut result, &positions, arrived);
        }
        call.agree(outcome)?;
        Array::of(team, kind, target, result).moved_to(base.layout.bare())
    }
}
