//! The table says what MPI says, and what is generated from it is current.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use muster_abi_table::{Bodies, Target, c_header, c_probe, constants, function_list, functions};

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn bodies() -> Bodies {
    Bodies::find(&repository().join("crates/abi/src/calls")).unwrap()
}

#[test]
fn the_manual_lists_the_functions_that_are_built() {
    let (path, page) = (repository().join("docs/mpi-functions.md"), function_list(&bodies()));
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|stored| stored == page),
        "docs/mpi-functions.md is stale; run UPDATE_DOCS=1 cargo test -p muster-abi-table"
    );
}

#[test]
fn no_name_is_defined_twice() {
    let functions = functions().into_iter().map(|function| function.name);
    let constants = constants(Target::new("x86_64", 64)).into_iter().map(|constant| constant.name);
    let mut names = BTreeSet::new();
    for name in functions.chain(constants) {
        assert!(names.insert(name.clone()), "{name}");
    }
}

/// mpi4py takes large-count forms as weak symbols, and prefers any that it finds.
#[test]
fn a_large_count_form_works_whenever_its_plain_form_does() {
    let (functions, bodies) = (functions(), bodies());
    let built: BTreeSet<_> =
        functions.iter().filter(|function| bodies.is_built(function)).map(|f| &*f.name).collect();
    for large in functions.iter().map(|function| &*function.name) {
        if let Some(plain) = large.strip_suffix("_c") {
            assert_eq!(built.contains(large), built.contains(plain), "{large}");
        }
    }
}

#[test]
fn derived_forms_have_the_standard_prototypes() {
    let header = c_header(8, 16);
    for prototype in [
        "int MPI_Irecv_c(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag, \
         MPI_Comm comm, MPI_Request *request);",
        "int PMPI_Barrier_init(MPI_Comm comm, MPI_Info info, MPI_Request *request);",
        "int MPI_Type_create_hindexed_c(MPI_Count count, const MPI_Count *blocklengths, \
         const MPI_Count *displacements, MPI_Datatype oldtype, MPI_Datatype *newtype);",
        "int MPI_Comm_get_attr(MPI_Comm comm, int keyval, void *attribute_val, int *flag);",
        "int MPI_Group_range_incl(MPI_Group group, int n, int (*ranges)[3], MPI_Group *newgroup);",
        "double MPI_Wtime(void);",
    ] {
        assert!(header.lines().any(|line| line == prototype), "{prototype}");
    }
}

#[test]
fn datatype_handles_hold_the_sizes_of_their_target() {
    let Target { pointer_bytes, long_double_bytes } = Target::new("x86", 32);
    let header = c_header(pointer_bytes, long_double_bytes);
    assert!(header.contains("#define MPI_LONG ((MPI_Datatype)0x4c000407)\n"));
    assert!(header.contains("#define MPI_LONG_DOUBLE ((MPI_Datatype)0x4c000c0c)\n"));
    assert!(header.contains("#define MPI_C_LONG_DOUBLE_COMPLEX ((MPI_Datatype)0x4c001842)\n"));
}

#[test]
fn the_header_and_every_constant_compile_without_warnings_from_c89_on() {
    let source = c_probe().replace("#include <mpi.h>", &c_header(8, 16));
    for standard in ["-std=c89", "-std=c99", "-std=c17"] {
        let mut compiler = Command::new("cc")
            .args([standard, "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"])
            .args(["-fsyntax-only", "-xc", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
        assert!(compiler.wait().unwrap().success(), "{standard}");
    }
}
