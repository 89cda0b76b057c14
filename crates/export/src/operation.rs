//! Which collective a function is, in OTF2's numbers and in PICL's.

use muster_trace::Pattern::{self, All, FromRoot, Loose, ToRoot};

pub struct Operation {
    /// MPI's, in lower case and without its prefix.
    pub name: &'static str,
    pub pattern: Pattern,
    pub otf2: u8,
    pub picl: i32,
}

const fn operation(name: &'static str, pattern: Pattern, otf2: u8, picl: i32) -> Operation {
    Operation { name, pattern, otf2, picl }
}

/// Of those that share a number of PICL's, the first gives it its name.
pub const OPERATIONS: &[Operation] = &[
    operation("barrier", All, 0, -402),
    operation("bcast", FromRoot, 1, -785),
    operation("gather", ToRoot, 2, -786),
    operation("gatherv", ToRoot, 3, -786),
    operation("scatter", FromRoot, 4, -793),
    operation("scatterv", FromRoot, 5, -793),
    operation("allgather", All, 6, -780),
    operation("allgatherv", All, 7, -780),
    operation("alltoall", All, 8, -783),
    operation("alltoallv", All, 9, -783),
    operation("alltoallw", All, 10, -783),
    operation("allreduce", All, 11, -782),
    operation("reduce", ToRoot, 12, -790),
    operation("reduce_scatter", All, 13, -791),
    operation("scan", Loose, 14, -792),
    operation("exscan", Loose, 15, -792),
    operation("reduce_scatter_block", All, 16, -791),
    operation("comm_create", Loose, 17, -804),
    operation("comm_dup", Loose, 17, -805),
    operation("comm_split", Loose, 17, -812),
    operation("comm_split_type", Loose, 17, -812),
];

impl Operation {
    /// For any form of it, such as `MPI_Ibcast_c` or `pvm_bcast`.
    pub fn of(function: &str) -> Option<&'static Operation> {
        let name = function.to_ascii_lowercase();
        let name = name.strip_prefix("mpi_").or(name.strip_prefix("pvm_")).unwrap_or(&name);
        let name = name.strip_suffix("_c").unwrap_or(name);
        let name = name.strip_prefix('i').unwrap_or(name);
        OPERATIONS.iter().find(|it| it.name == name)
    }

    pub fn has_root(&self) -> bool {
        matches!(self.pattern, FromRoot | ToRoot)
    }
}
