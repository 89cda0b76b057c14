//! The constants that only the check needs, in each of the three binary interfaces.

use std::ffi::CString;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use muster_check_steps::OPERATIONS;

use crate::library::{Abi, Layout, MPICH_BYTE, STANDARD_BYTE, object};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combiner {
    Named,
    /// It has its one member's layout.
    Alias,
    Contiguous,
    Vector,
    Hvector,
    Indexed,
    Hindexed,
    IndexedBlock,
    HindexedBlock,
    Struct,
    Subarray,
    Darray,
    /// It has no members, and no name.
    Opaque,
}

/// In the order of their values.
const CLASSIC_COMBINERS: [Combiner; 20] = {
    use Combiner::*;
    [
        Named,
        Alias,
        Contiguous,
        Vector,
        Hvector,
        Hvector,
        Indexed,
        Hindexed,
        Hindexed,
        IndexedBlock,
        Struct,
        Struct,
        Subarray,
        Darray,
        Opaque,
        Opaque,
        Opaque,
        Alias,
        HindexedBlock,
        Opaque,
    ]
};
const STANDARD_COMBINERS: [Combiner; 17] = {
    use Combiner::*;
    [
        Named,
        Alias,
        Contiguous,
        Vector,
        Hvector,
        Indexed,
        Hindexed,
        IndexedBlock,
        HindexedBlock,
        Struct,
        Subarray,
        Darray,
        Opaque,
        Opaque,
        Opaque,
        Alias,
        Opaque,
    ]
};

pub struct Dialect {
    pub own_communicator: usize,
    pub byte: usize,
    pub root: i32,
    pub thread_multiple: i32,
    /// In the order of [`OPERATIONS`].
    pub operations: [usize; OPERATIONS.len()],
    pub c_order: i64,
    pub block: i64,
    pub cyclic: i64,
    pub default_block_length: i64,
    /// With the first one's value.
    combiners: (&'static [Combiner], i32),
    /// The handles that may be asked about without having been seen before.
    predefined_datatypes: [RangeInclusive<usize>; 2],
}

impl Dialect {
    pub fn get() -> &'static Dialect {
        static DIALECT: OnceLock<Dialect> = OnceLock::new();
        DIALECT.get_or_init(|| match Abi::get().layout {
            Layout::Mpich => Dialect {
                own_communicator: 0x4400_0001,
                byte: MPICH_BYTE,
                root: -3,
                thread_multiple: 3,
                operations: std::array::from_fn(|it| 0x5800_0001 + it),
                c_order: 56,
                block: 121,
                cyclic: 122,
                default_block_length: -49767,
                combiners: (&CLASSIC_COMBINERS, 1),
                predefined_datatypes: [0x4c00_0000..=0x4c00_ffff, {
                    let first = 0x8c00_0000_u32 as i32 as usize;
                    first..=first + 4
                }],
            },
            Layout::OpenMpi => Dialect {
                own_communicator: object(c"ompi_mpi_comm_self"),
                byte: object(c"ompi_mpi_byte"),
                root: -4,
                thread_multiple: 3,
                operations: OPERATIONS.map(|name| {
                    let name = CString::new(format!("ompi_mpi_op_{}", name.to_lowercase()));
                    object(&name.unwrap_or_default())
                }),
                c_order: 0,
                block: 0,
                cyclic: 1,
                default_block_length: -1,
                combiners: (&CLASSIC_COMBINERS, 0),
                predefined_datatypes: [1..=usize::MAX, 1..=usize::MAX],
            },
            Layout::Standard => Dialect {
                own_communicator: 0x102,
                byte: STANDARD_BYTE,
                root: -4,
                thread_multiple: 4096,
                operations: [
                    0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39,
                ],
                c_order: 12,
                block: 17,
                cyclic: 18,
                default_block_length: 19,
                combiners: (&STANDARD_COMBINERS, 101),
                predefined_datatypes: [0x201..=0x2ff, 0x201..=0x2ff],
            },
        })
    }

    pub fn combiner(&self, value: i32) -> Option<Combiner> {
        self.combiners.0.get(value.wrapping_sub(self.combiners.1) as usize).copied()
    }

    pub fn is_predefined(&self, datatype: usize) -> bool {
        self.predefined_datatypes.iter().any(|it| it.contains(&datatype))
    }
}
