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

pub fn abi_get_info(info: Out<MPI_Info>) -> Result {
    let (count, offset) = (size_of::<MPI_Count>(), size_of::<MPI_Offset>());
    let sizes = [("aint", size_of::<Aint>()), ("count", count), ("offset", offset)];
    describe(info, sizes.map(|(name, bytes)| (format!("mpi_{name}_size"), bytes.to_string())))
}

/// Under MPICH's ABI, which optional datatypes a program has depends on the header that it was
/// built with, so only `libmpi_abi` can say.
pub fn abi_get_fortran_info(info: Out<MPI_Info>) -> Result {
    info.set(INFO_NULL)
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

pub fn abi_set_fortran_info() -> Result {
    Err(fault!(ERR_ABI, "the library's Fortran types are fixed, and are those of gfortran"))
}
