//! PVM's makefiles with GNU make, and its headers with the compilers of C++ and Fortran.

use std::fs;

use crate::support::{Account, Run, source, workspace};

#[test]
fn the_examples_build_and_install_whatever_pvm_root_named() {
    let account = Account::new();
    let lines = r#"
        cp "$1"/*.[ch] "$1/Makefile.aimk" .
        HOME=$PWD PVM_ROOT=/elsewhere PVM_ARCH=SUN4 aimk -s install
        "pvm3/bin/$(pvmgetarch)/sort_master" 1000 2 run"#;
    let output = account.classic(lines).arg(workspace().join("examples/pvm")).succeed();
    assert_eq!(output, "making in LINUX64/ for LINUX64\n1000 numbers sorted by 2 workers\n");
}

#[test]
fn a_makefile_that_spells_out_where_pvm_was_gets_musters() {
    let account = Account::with_home("my home");
    account.copy_source("which_pvm.c", "main.c");
    let rule =
        "main:\n\tcc -I/old/pvm3/include -o main main.c -L/old/pvm3/lib/HPPA -lgpvm3 -lpvm3\n";
    fs::write(account.path("Makefile"), rule).unwrap();
    fs::write(account.path("Makefile.aimk"), "main:\n\tfalse\n").unwrap();
    let output = account.classic(r#""$("$0" prefix)/lib/aimk" -here -s; ./main"#).succeed();
    let library = account.prefix().join("lib/libpvm3.so.3");
    assert_eq!(output, format!("making in . for LINUX64\n{0}\n{0}\n", library.display()));
    assert_eq!(account.classic("aimk main").finish().code(), Some(2), "make's own status");
}

#[test]
fn the_headers_serve_cxx_and_both_forms_of_fortran() {
    let account = Account::new();
    account.copy_source("which_pvm.c", "main.cc");
    account.copy_source("old_pvm.f", "free.f90");
    let rule = "fixed:\n\t$(FC) $(ARCHFFLAGS) -o ../fixed $(SOURCE) \
                $(PVM_ROOT)/lib/$(PVM_ARCH)/libfpvm3.a $(ARCHLIB)\n";
    fs::write(account.path("Makefile.aimk"), rule).unwrap();
    let lines = r#"
        "$0" c++ -w main.cc -lpvm3
        aimk "SOURCE=$1" >log; ./fixed
        "$0" run --hosts localhost:2 free.f90"#;
    assert_eq!(account.classic(lines).arg(source("prefix/old_pvm.f")).succeed(), "alone\nalone\n");
}
