//! What a program may ask about the hardware, GPUs, and the binary interface.

use muster_mpi::Resource;

use super::prelude::*;
use crate::boundary::untyped::ValueOut;

/// `MPIX_GPU_SUPPORT_CUDA`, `_ZE` and `_HIP`.
const GPU_TYPES: std::ops::RangeInclusive<i32> = 0..=2;
/// The sizes of `MPI_LOGICAL1` to `MPI_LOGICAL16`.
const LOGICAL_SIZES: [usize; 5] = [1, 2, 4, 8, 16];

fn describe(info: Out<MPI_Info>, pairs: impl IntoIterator<Item = (String, String)>) -> Result {
    let new = Info::default();
    pairs.into_iter().try_for_each(|(key, value)| new.set(key.as_bytes(), value.as_bytes()))?;
    info.set(state().infos.insert(new)?)
}

pub fn get_hw_resource_info(info: Out<MPI_Info>) -> Result {
    let pair = |kind: Resource| (kind.name().to_owned(), kind.instance().is_some().to_string());
    describe(info, Resource::ALL.map(pair))
}

/// The library reads and writes every buffer with the CPU, so it takes no GPU's memory.
pub fn mpix_query_cuda_support() -> i32 {
    0
}

pub fn mpix_gpu_query_support(gpu_type: i32, is_supported: Out<i32>) -> Result {
    ensure!(
        GPU_TYPES.contains(&gpu_type),
        ERR_ARG,
        "gpu_type is {gpu_type}, but it must be MPIX_GPU_SUPPORT_CUDA, _ZE or _HIP"
    );
    is_supported.set(false)
}

/// This library has MPICH's ABI. `libmpi_abi` answers for itself.
pub fn abi_get_version(major: Out<i32>, minor: Out<i32>) -> Result {
    major.set(-1)?;
    minor.set(-1)
}

fn size((name, bytes): (&str, usize)) -> (String, String) {
    (format!("mpi_{name}_size"), bytes.to_string())
}

pub fn abi_get_info(info: Out<MPI_Info>) -> Result {
    let (count, offset) = (size_of::<MPI_Count>(), size_of::<MPI_Offset>());
    describe(info, [("aint", size_of::<Aint>()), ("count", count), ("offset", offset)].map(size))
}

pub fn abi_get_fortran_info(info: Out<MPI_Info>) -> Result {
    // A predefined datatype's handle holds its size.
    let bytes = |datatype: MPI_Datatype| usize::from((datatype.value() >> 8) as u8);
    let defaults = [
        ("logical", LOGICAL),
        ("integer", INTEGER),
        ("real", REAL),
        ("double_precision", DOUBLE_PRECISION),
    ];
    let optional = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 \
        integer8 integer16 real2 real4 real8 real16 complex4 complex8 complex16 complex32 \
        double_complex";
    let sizes = defaults.map(|(name, datatype)| size((name, bytes(datatype))));
    let supported =
        optional.split(' ').map(|name| (format!("mpi_{name}_supported"), "true".into()));
    describe(info, sizes.into_iter().chain(supported))
}

pub fn abi_get_fortran_booleans(
    bytes: usize,
    true_value: ValueOut,
    false_value: ValueOut,
    is_set: Out<i32>,
) -> Result {
    ensure!(
        LOGICAL_SIZES.contains(&bytes),
        ERR_ARG,
        "logical_size is {bytes}, but it must be 1, 2, 4, 8 or 16"
    );
    let mut logical = vec![0; bytes];
    false_value.set(&logical)?;
    logical[if cfg!(target_endian = "big") { bytes - 1 } else { 0 }] = 1;
    true_value.set(&logical)?;
    is_set.set(true)
}

fn already_set(query: &str) -> Result {
    Err(fault!(ERR_ABI, "the library's Fortran types are fixed; {query} says what they are"))
}

pub fn abi_set_fortran_info(_info: &Info) -> Result {
    already_set("MPI_Abi_get_fortran_info")
}

pub fn abi_set_fortran_booleans(_bytes: Unused, _true: Unused, _false: Unused) -> Result {
    already_set("MPI_Abi_get_fortran_booleans")
}
