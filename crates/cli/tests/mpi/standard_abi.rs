//! Programs built for MPI 5.0's standard ABI, on `libmpi_abi.so.1`.

use crate::support::{Run, muster, scratch, standard_abi_program};

#[track_caller]
fn passes(name: &str, ranks: usize) {
    let folder = scratch();
    let mut command = muster();
    command.args(["run", "-n", &ranks.to_string()]).current_dir(folder.path());
    let output = command.arg(standard_abi_program(&format!("mpi/{name}.c"))).succeed();
    assert_eq!(output, "passed\n", "{name}");
}

#[test]
fn every_kind_of_value_and_callback_is_translated() {
    passes("standard_abi", 2);
}

#[test]
fn the_same_sources_pass_as_with_the_other_header() {
    for name in ["matching", "completion", "data_movement", "intercommunicators", "threads"] {
        passes(name, 3);
    }
}
