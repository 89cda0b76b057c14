//! Asking about datatypes and addresses.

use std::ffi::c_long;

use super::prelude::*;
use crate::objects::datatype::{PAIRS, Recipe};

pub fn type_size(datatype: &TypeObject, size: NumberOut) -> Result {
    size.set(datatype.layout.size())
}

pub fn type_get_extent(datatype: &TypeObject, lb: NumberOut, extent: NumberOut) -> Result {
    type_lb(datatype, lb)?;
    type_extent(datatype, extent)
}

pub fn type_get_true_extent(datatype: &TypeObject, lb: NumberOut, extent: NumberOut) -> Result {
    lb.set(datatype.layout.true_lower_bound())?;
    extent.set(datatype.layout.true_extent())
}

pub fn type_extent(datatype: &TypeObject, extent: NumberOut) -> Result {
    extent.set(datatype.layout.extent())
}

pub fn type_lb(datatype: &TypeObject, displacement: NumberOut) -> Result {
    displacement.set(datatype.layout.lower_bound())
}

pub fn type_ub(datatype: &TypeObject, displacement: NumberOut) -> Result {
    displacement.set(datatype.layout.lower_bound() + datatype.layout.extent())
}

pub fn type_get_envelope(
    datatype: &TypeObject,
    integers: NumberOut,
    addresses: NumberOut,
    datatypes: NumberOut,
    combiner: Out<i32>,
) -> Result {
    ensure!(
        datatype.recipe.as_ref().is_none_or(|recipe| recipe.large_counts.is_empty()),
        ERR_TYPE,
        "a large-count constructor made this datatype, so use MPI_Type_get_envelope_c"
    );
    envelope(datatype, [Some(integers), Some(addresses), None, Some(datatypes)], combiner)
}

pub fn type_get_envelope_c(
    datatype: &TypeObject,
    integers: NumberOut,
    addresses: NumberOut,
    large_counts: NumberOut,
    datatypes: NumberOut,
    combiner: Out<i32>,
) -> Result {
    envelope(datatype, [integers, addresses, large_counts, datatypes].map(Some), combiner)
}

fn envelope(datatype: &TypeObject, places: [Option<NumberOut>; 4], combiner: Out<i32>) -> Result {
    let named = Recipe::new(COMBINER_NAMED);
    let recipe = datatype.recipe.as_deref().unwrap_or(&named);
    for (place, length) in places.into_iter().zip(lengths(recipe)) {
        place.map_or(Ok(()), |place| place.set(length))?;
    }
    combiner.set(recipe.combiner)
}

fn lengths(recipe: &Recipe) -> [usize; 4] {
    let Recipe { integers, addresses, large_counts, datatypes, .. } = recipe;
    [integers.len(), addresses.len(), large_counts.len(), datatypes.len()]
}

pub fn type_get_contents(
    datatype: &TypeObject,
    max_integers: usize,
    max_addresses: usize,
    max_datatypes: usize,
    integers: ArrayOut<i32>,
    addresses: ArrayOut<Aint>,
    datatypes: ArrayOut<MPI_Datatype>,
) -> Result {
    let recipe = recipe_within(datatype, [max_integers, max_addresses, 0, max_datatypes])?;
    contents(recipe, integers, addresses, datatypes)
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn type_get_contents_c(
    datatype: &TypeObject,
    max_integers: usize,
    max_addresses: usize,
    max_large_counts: usize,
    max_datatypes: usize,
    integers: ArrayOut<i32>,
    addresses: ArrayOut<Aint>,
    large_counts: ArrayOut<i64>,
    datatypes: ArrayOut<MPI_Datatype>,
) -> Result {
    let room = [max_integers, max_addresses, max_large_counts, max_datatypes];
    let recipe = recipe_within(datatype, room)?;
    large_counts.fill(recipe.large_counts.iter().copied())?;
    contents(recipe, integers, addresses, datatypes)
}

fn recipe_within(datatype: &TypeObject, room: [usize; 4]) -> Result<&Recipe> {
    let named = || fault!(ERR_TYPE, "a predefined datatype has no contents");
    let recipe = datatype.recipe.as_deref().ok_or_else(named)?;
    let nouns = ["integers", "addresses", "large counts", "datatypes"];
    for ((length, room), noun) in lengths(recipe).into_iter().zip(room).zip(nouns) {
        ensure!(
            length <= room,
            ERR_ARG,
            "the datatype was made from {length} {noun}, but there is room for {room}; \
             MPI_Type_get_envelope_c gives the numbers"
        );
    }
    Ok(recipe)
}

fn contents(
    recipe: &Recipe,
    integers: ArrayOut<i32>,
    addresses: ArrayOut<Aint>,
    datatypes: ArrayOut<MPI_Datatype>,
) -> Result {
    integers.fill(recipe.integers.iter().copied())?;
    addresses.fill(recipe.addresses.iter().map(|&address| Aint(address as c_long)))?;
    for (place, ingredient) in
        datatypes.first(recipe.datatypes.len())?.iter().zip(&recipe.datatypes)
    {
        place.set(ingredient.to_handle()?);
    }
    Ok(())
}

pub fn type_get_value_index(
    value: &TypeObject,
    index: &TypeObject,
    pair: Out<MPI_Datatype>,
) -> Result {
    let found = PAIRS.iter().find(|(.., members)| *members == [value.handle, index.handle]);
    pair.set(found.map_or(DATATYPE_NULL, |(handle, ..)| *handle))
}

pub fn type_match_size(class: i32, size: usize, datatype: Out<MPI_Datatype>) -> Result {
    let candidates: &[_] = match class {
        TYPECLASS_INTEGER => &[INTEGER1, INTEGER2, INTEGER4, INTEGER8, INTEGER16],
        TYPECLASS_REAL => &[REAL2, REAL4, REAL8, REAL16],
        TYPECLASS_COMPLEX => &[COMPLEX4, COMPLEX8, COMPLEX16, COMPLEX32],
        _ => {
            return Err(fault!(
                ERR_ARG,
                "typeclass is {class}, which is no MPI_TYPECLASS constant"
            ));
        }
    };
    let objects = candidates.iter().filter_map(|&handle| state().datatypes.find(handle));
    let found = { objects }.find(|object| object.layout.size() == size);
    datatype
        .set(found.ok_or_else(|| fault!(ERR_ARG, "no type of that class has {size} bytes"))?.handle)
}

pub fn get_address(location: Address, address: Out<Aint>) -> Result {
    address.set(Aint(location.0 as c_long))
}

pub fn aint_add(base: Aint, displacement: Aint) -> Aint {
    Aint(base.0.wrapping_add(displacement.0))
}

pub fn aint_diff(left: Aint, right: Aint) -> Aint {
    Aint(left.0.wrapping_sub(right.0))
}
