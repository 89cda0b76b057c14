//! Making datatypes.

use muster_datatype::{Datatype, Dimension};

use super::prelude::*;
use crate::objects::datatype::{Recipe, distribution_of, order_of};

pub fn type_contiguous(count: Number, old: &TypeObject, new: Out<MPI_Datatype>) -> Result {
    let layout = Datatype::contiguous(count.natural(ERR_COUNT)?, &old.layout)?;
    new.set(Recipe::new(COMBINER_CONTIGUOUS).numbers(&[count]).create(layout, &[old])?)
}

pub fn type_vector(
    count: Number,
    length: Number,
    stride: Number,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    new.set(strided(COMBINER_VECTOR, Datatype::vector, [count, length, stride], old)?)
}

pub fn type_create_hvector(
    count: Number,
    length: Number,
    stride: Number,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    new.set(strided(COMBINER_HVECTOR, Datatype::hvector, [count, length, stride], old)?)
}

type Made = std::result::Result<Datatype, muster_datatype::Error>;

fn strided(
    combiner: i32,
    make: fn(usize, usize, isize, &Datatype) -> Made,
    numbers @ [count, length, stride]: [Number; 3],
    old: &TypeObject,
) -> Result<MPI_Datatype> {
    let (count, length) = (count.natural(ERR_COUNT)?, length.natural(ERR_ARG)?);
    let layout = make(count, length, stride.signed()?, &old.layout)?;
    Recipe::new(combiner).numbers(&numbers).create(layout, &[old])
}

pub fn type_indexed(
    count: Number,
    lengths: Numbers,
    displacements: Numbers,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    let make = |lengths: &[_], offsets: &[_]| Datatype::indexed(lengths, offsets, &old.layout);
    new.set(listed(COMBINER_INDEXED, make, count, [lengths, displacements], &[old])?)
}

pub fn type_create_hindexed(
    count: Number,
    lengths: Numbers,
    displacements: Numbers,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    let make = |lengths: &[_], offsets: &[_]| Datatype::hindexed(lengths, offsets, &old.layout);
    new.set(listed(COMBINER_HINDEXED, make, count, [lengths, displacements], &[old])?)
}

pub fn type_create_struct(
    count: Number,
    lengths: Numbers,
    displacements: Numbers,
    types: Array<MPI_Datatype>,
    new: Out<MPI_Datatype>,
) -> Result {
    let find = |(index, &handle)| state().datatypes.get(handle, format_args!("types[{index}]"));
    let handles = types.first(count.natural(ERR_COUNT)?)?;
    let olds = handles.iter().enumerate().map(find).collect::<Result<Vec<_>>>()?;
    let layouts: Vec<_> = olds.iter().map(|old| old.layout.clone()).collect();
    let make = |lengths: &[_], offsets: &[_]| Datatype::structure(lengths, offsets, &layouts);
    new.set(listed(COMBINER_STRUCT, make, count, [lengths, displacements], &olds)?)
}

fn listed(
    combiner: i32,
    make: impl FnOnce(&[usize], &[isize]) -> Made,
    count: Number,
    arrays @ [lengths, displacements]: [Numbers; 2],
    olds: &[&TypeObject],
) -> Result<MPI_Datatype> {
    let blocks = count.natural(ERR_COUNT)?;
    let layout = make(&lengths.naturals(blocks, ERR_ARG)?, &displacements.signed(blocks)?)?;
    Recipe::new(combiner).numbers(&[count]).arrays(&arrays, blocks)?.create(layout, olds)
}

pub fn type_create_indexed_block(
    count: Number,
    length: Number,
    displacements: Numbers,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    let make = Datatype::indexed_block;
    new.set(equal_blocks(COMBINER_INDEXED_BLOCK, make, [count, length], displacements, old)?)
}

pub fn type_create_hindexed_block(
    count: Number,
    length: Number,
    displacements: Numbers,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    let make = Datatype::hindexed_block;
    new.set(equal_blocks(COMBINER_HINDEXED_BLOCK, make, [count, length], displacements, old)?)
}

fn equal_blocks(
    combiner: i32,
    make: fn(usize, &[isize], &Datatype) -> Made,
    numbers @ [count, length]: [Number; 2],
    displacements: Numbers,
    old: &TypeObject,
) -> Result<MPI_Datatype> {
    let blocks = count.natural(ERR_COUNT)?;
    let layout = make(length.natural(ERR_ARG)?, &displacements.signed(blocks)?, &old.layout)?;
    Recipe::new(combiner).numbers(&numbers).arrays(&[displacements], blocks)?.create(layout, &[old])
}

pub fn type_create_subarray(
    ndims: Number,
    sizes: Numbers,
    subsizes: Numbers,
    starts: Numbers,
    order: Number,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    let (dimensions, arrays) = (ndims.natural(ERR_DIMS)?, [sizes, subsizes, starts]);
    let [sizes, subsizes, starts] = arrays.map(|array| array.naturals(dimensions, ERR_ARG));
    let layout =
        Datatype::subarray(&sizes?, &subsizes?, &starts?, order_of(order.value)?, &old.layout)?;
    let recipe = Recipe::new(COMBINER_SUBARRAY).numbers(&[ndims]).arrays(&arrays, dimensions)?;
    new.set(recipe.numbers(&[order]).create(layout, &[old])?)
}

#[allow(clippy::too_many_arguments, reason = "they are MPI's")]
pub fn type_create_darray(
    size: Number,
    rank: Number,
    ndims: Number,
    gsizes: Numbers,
    distribs: Numbers,
    dargs: Numbers,
    psizes: Numbers,
    order: Number,
    old: &TypeObject,
    new: Out<MPI_Datatype>,
) -> Result {
    let count = ndims.natural(ERR_DIMS)?;
    let (sizes, processes) = (gsizes.naturals(count, ERR_ARG)?, psizes.naturals(count, ERR_ARG)?);
    let (methods, arguments) = (distribs.read(count)?, dargs.read(count)?);
    let dimension = |index| {
        let distribution = distribution_of(index, methods[index], arguments[index])?;
        Ok(Dimension { size: sizes[index], distribution, processes: processes[index] })
    };
    let dimensions = (0..count).map(dimension).collect::<Result<Vec<_>>>()?;
    let (ranks, own) = (size.natural(ERR_ARG)?, rank.natural(ERR_ARG)?);
    let layout = Datatype::darray(ranks, own, &dimensions, order_of(order.value)?, &old.layout)?;
    let recipe = Recipe::new(COMBINER_DARRAY).numbers(&[size, rank, ndims]);
    let recipe = recipe.arrays(&[gsizes, distribs, dargs, psizes], count)?.numbers(&[order]);
    new.set(recipe.create(layout, &[old])?)
}

pub fn type_create_resized(
    old: &TypeObject,
    lb: Number,
    extent: Number,
    new: Out<MPI_Datatype>,
) -> Result {
    let layout = Datatype::resized(&old.layout, lb.signed()?, extent.signed()?)?;
    new.set(Recipe::new(COMBINER_RESIZED).numbers(&[lb, extent]).create(layout, &[old])?)
}

pub fn type_dup(old: &TypeObject, new: Out<MPI_Datatype>) -> Result {
    new.set(DATATYPE_NULL)?;
    let handle = Recipe::new(COMBINER_DUP).create(old.layout.clone(), &[old])?;
    let duplicate = state().datatypes.get(handle, "newtype")?;
    duplicate.is_committed.set(old.is_committed.get());
    let copied = old.attributes.copy_to(&duplicate.attributes);
    copied.inspect_err(|_| state().datatypes.remove(handle))?;
    new.set(handle)
}

pub fn type_commit(datatype: Out<MPI_Datatype>) -> Result {
    state().datatypes.get(datatype.get(), "datatype")?.is_committed.set(true);
    Ok(())
}

pub fn type_free(datatype: Out<MPI_Datatype>) -> Result {
    let object = state().datatypes.get(datatype.get(), "datatype")?;
    ensure!(!object.is_predefined(), ERR_TYPE, "a predefined datatype cannot be freed");
    object.attributes.delete_all()?;
    state().datatypes.remove(object.handle);
    datatype.set(DATATYPE_NULL)
}
