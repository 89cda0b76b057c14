//! What gfortran needs of `mpi_f08`'s types when a program puts one in a `class(*)` variable.
//!
//! It expects these in the modules' object file, which programs are not linked to.

/// gfortran's description of a type that has `LENGTH` integers.
#[repr(C)]
struct Table<const LENGTH: usize> {
    hash: u32,
    bytes: usize,
    parent: usize,
    initial: &'static [i32; LENGTH],
    copy: extern "C" fn(&[i32; LENGTH], *mut [i32; LENGTH]),
    finalizer: usize,
    deallocator: usize,
}

extern "C" fn copy<const LENGTH: usize>(from: &[i32; LENGTH], to: *mut [i32; LENGTH]) {
    // SAFETY: the compiler passes a variable of the type, which may be uninitialized.
    unsafe { to.write(*from) }
}

/// The number by which gfortran tells types apart at run time.
const fn hash(name: &str) -> u32 {
    let (mut hash, mut rest) = (0_u32, name.as_bytes());
    while let [byte, after @ ..] = rest {
        (hash, rest) = (hash.wrapping_mul(65_599).wrapping_add(*byte as u32), after);
    }
    hash % 100_000_000
}

macro_rules! tables {
    ($length:literal: $($name:literal)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("__mpi_f08_types_MOD___def_init_mpi_f08_types_Mpi_", $name))]
            static INITIAL: [i32; $length] = [0; $length];
            #[unsafe(export_name = concat!("__mpi_f08_types_MOD___vtab_mpi_f08_types_Mpi_", $name))]
            static TABLE: Table<$length> = Table {
                hash: hash(concat!("mpi_f08_types_Mpi_", $name)),
                bytes: size_of::<[i32; $length]>(),
                parent: 0,
                initial: &INITIAL,
                copy,
                finalizer: 0,
                deallocator: 0,
            };
        };
    )*};
}

tables!(1: "comm" "datatype" "errhandler" "file" "group" "info" "message" "op" "request" "session" "win");
tables!(5: "status");
