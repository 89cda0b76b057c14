//! The combining scatters. Elements travel in rounds of bounded size, even if all are for one rank.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::agreement::Call;
use crate::network::Combining;
use crate::store::{Elements, Store};
use crate::{Array, Kind, Operation, Result};

/// About so many elements may come to a rank in one round.
const ROUND_ELEMENTS: usize = 1 << 18;

fn integer(bytes: &[u8], kind: Kind, position: usize) -> i64 {
    match kind {
        Kind::I8 => cast_slice::<u8, i8>(bytes)[position].into(),
        Kind::I16 => cast_slice::<u8, i16>(bytes)[position].into(),
        Kind::I32 => cast_slice::<u8, i32>(bytes)[position].into(),
        _ => cast_slice::<u8, i64>(bytes)[position],
    }
}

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
        let values = Operation::prepare(self.elements_in(&work)?, self.kind, kind);
        let mask = mask.map(|it| it.flags_in(&work)).transpose()?;
        let columns =
            indices.iter().map(|it| it.elements_in(&work)).collect::<Result<Vec<Elements>>>()?;
        let mut result = Operation::prepare(base.elements_in(&target)?, kind, kind).into_store();
        let strides = Vec::from_iter((0..team.size()).map(|rank| target.strides(rank).0));
        let locate = |position: usize| {
            let given = || {
                columns.iter().zip(indices).map(|(column, it)| integer(column, it.kind, position))
            };
            let (mut rank, mut locals) = (target.first_rank(), [0; crate::MAX_DIMENSIONS]);
            for ((number, axis), local) in given().zip(&target.axes).zip(&mut locals) {
                let index = number.wrapping_sub(axis.lower) as u64;
                if index >= axis.extent {
                    return Err(target
                        .index_of(&Vec::from_iter(given()))
                        .err()
                        .unwrap_or_default()
                        .replace("the array's", "BASE's"));
                }
                let place = axis.owner(index);
                (rank, *local) = (rank + place * axis.step, axis.count_below(index, place));
            }
            Ok((
                rank as usize,
                strides[rank as usize]
                    .iter()
                    .zip(locals)
                    .map(|(&stride, local)| stride as u64 * local)
                    .sum::<u64>(),
            ))
        };

        let (own_count, share, bytes) = (
            values.len() / kind.bytes(),
            (ROUND_ELEMENTS / team.size() as usize).max(256),
            kind.bytes(),
        );
        let (mut rounds, mut outcome) = ([own_count.div_ceil(share) as u64], Ok(()));
        team.allreduce(&mut rounds, Combining::Maximum)?;
        for first in (0..rounds[0] as usize).map(|round| round * share) {
            let mut parcels = vec![(Vec::new(), Vec::new()); team.size() as usize];
            for position in (first..own_count.min(first + share))
                .filter(|&it| mask.as_ref().is_none_or(|mask| mask[it] != 0))
            {
                match outcome.is_ok().then(|| locate(position)) {
                    Some(Ok((rank, offset))) => {
                        parcels[rank].0.push(offset);
                        parcels[rank].1.extend_from_slice(&values[position * bytes..][..bytes]);
                    }
                    Some(Err(sentence)) => outcome = Err(sentence),
                    None => break,
                }
            }
            let counts = Vec::from_iter(parcels.iter().map(|it| it.0.len()));
            let (arriving, (offsets, elements)) =
                (team.swap_counts(&counts)?, parcels.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
            let mut positions = vec![0_u64; arriving.iter().sum()];
            let mut arrived = Store::new(positions.len() * bytes);
            team.exchange_in_turn(
                Kind::I64,
                cast_slice(&offsets.concat()),
                &counts,
                cast_slice_mut(&mut positions),
                &arriving,
            )?;
            team.exchange_in_turn(kind, &elements.concat(), &counts, &mut arrived, &arriving)?;
            kernel.scatter(&mut result, &positions, &arrived);
        }
        call.agree(outcome)?;
        Array::of(team, kind, target, result).moved_to(base.layout.bare())
    }
}
