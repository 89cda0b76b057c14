//! An error is every rank's, and they can all go on after it.

use muster_arrays::{Array, Dim, Operation, Order, Scan, plain};

use crate::case::on_ranks;

#[test]
fn every_rank_hears_of_an_error() {
    let messages = on_ranks(3, |case| {
        let (ranks, rank) = (&case.ranks, case.world.rank());
        let mut array = Array::<i32>::new(ranks, &[Dim::block(6)]).unwrap();
        let (short, mut index) =
            (Array::<bool>::new(ranks, &[Dim::block(5)]).unwrap(), array.like::<i32>().unwrap());
        index.fill_with(|at| if at[0] == 5 { 6 } else { 0 });
        let errors = [
            Array::<i8>::new(ranks, &[Dim::block(4).over(2)]).err(),
            Array::<i8>::new(ranks, &[Dim::block(4 + rank as usize)]).err(),
            Array::<i8>::new(ranks, &[Dim::cyclic(9, 1).shadow(1)]).err(),
            Array::<i8>::new(ranks, &[Dim::whole(1); 8]).err(),
            array.align::<i8>(&[Dim::aligned(4, 0, 2, 0)]).err(),
            array.prefix(Operation::Sum, Scan { mask: Some(&short), ..Scan::default() }).err(),
            array.reduce(Operation::All, None).err(),
            array.reduce(Operation::Sum, Some(&plain(&[true; 6]).unwrap())).err(),
            array.scatter(Operation::Sum, &array, &[&index], None).err(),
            array.sort(Order::Up, Some(usize::from(rank == 1))).err(),
            array.element(&[6]).err(),
            array.read("/dev/null", 0).err(),
            array.finish_halo().err(),
        ];
        (
            errors.map(|it| it.map(|it| it.to_string()).unwrap_or_default()),
            index.reduce(Operation::Sum, None),
        )
    });
    let expected = [
        "DISTRIBUTE: a grid of (2) cannot be made of 3 ranks",
        "DISTRIBUTE: the ranks do not all make this call, with the same arrays and the same arguments",
        "DISTRIBUTE: dimension 0 is cyclic, and so can have no shadow",
        "DISTRIBUTE: an array has 1 to 7 dimensions, and not 8",
        "ALIGN: dimension 0 reaches past the bounds (0:5) of the array that it is aligned with",
        "SUM_PREFIX: MASK has the shape (5), but the array has (6)",
        "ALL: it does not take an array that is 32-bit integer",
        "SUM: its arrays are not all on one communicator, or some are plain and some distributed",
        "SUM_SCATTER: on rank 2, the index (6) is outside BASE's bounds (0:5)",
        "SORT_UP: on rank 1, DIM names no dimension of an array that has 1",
        "GET: a section of the shape (1) from (6) on is not within the bounds (0:5)",
        "READ: cannot read /dev/null: it has 0 bytes, but the array would end at 24",
        "HALO_WAIT: no exchange of the array has been started",
    ];
    assert_eq!(messages, vec![(expected.map(String::from), Ok(6)); 3]);
}
