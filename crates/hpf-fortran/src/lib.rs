//! The source of the Fortran module `hpf_library`.
//!
//! What serves every type is written out under `fortran/`. Fortran wants a specific procedure for
//! each type, and for each rank of a plain result, so those are generated: each is one call.
#![forbid(unsafe_code)]

mod bindings;
mod library;
mod module;
mod table;
mod typed;

use module::Module;

/// Free-form files in stages. A stage needs those before it, and its files can be compiled at once.
pub fn sources() -> Vec<Vec<String>> {
    let base = [
        &include_str!("../fortran/c.f90.in").replace("@INTERFACES@", &bindings::interfaces()),
        include_str!("../fortran/calls.f90.in"),
        include_str!("../fortran/handles.f90.in"),
        include_str!("../fortran/making.f90.in"),
        include_str!("../fortran/operations.f90.in"),
        include_str!("../fortran/parts.f90.in"),
        include_str!("../fortran/inquiries.f90.in"),
    ];
    let modules = Vec::from_iter([typed::module()].into_iter().chain(library::plain_modules()));
    let uses = String::from_iter(modules.iter().map(|it| format!("  use {}\n", it.name)));
    let whole = include_str!("../fortran/library.f90.in").replace("@USES@", &uses);
    vec![vec![base.concat()], modules.iter().map(Module::text).collect(), vec![whole]]
}
