//! The standard ABI's `mpi.h`.

use super::functions;
use super::values::constants;
use crate::header::{fill, probe};
use crate::{Function, Target};

/// No value in this ABI depends on the target.
const ANY_TARGET: Target = Target { pointer_bytes: 8, long_double_bytes: 16 };

/// The text of its `mpi.h`.
pub fn c_header() -> String {
    let mut constants = constants(ANY_TARGET);
    let mut template = include_str!("../../table/standard.h.in").to_owned();
    // C++ converts no integer to these two types, and puts their names into its symbols.
    for family in ["safety", "ordering"] {
        let members = constants.extract_if(.., |it| it.family.as_deref() == Some(family));
        let members: Vec<_> =
            members.map(|it| format!("  MPI_{} = {}", it.name, it.value)).collect();
        template = template.replace(&format!("@{}@", family.to_uppercase()), &members.join(",\n"));
    }
    let really_called = |function| Function { is_cast: false, ..function };
    fill(&template, &constants, &functions().into_iter().map(really_called).collect::<Vec<_>>())
}

/// [`crate::c_probe`] for this ABI.
pub fn c_probe() -> String {
    const IN_TEMPLATE: &str = "VERSION SUBVERSION ABI_VERSION ABI_SUBVERSION UNWEIGHTED \
        WEIGHTS_EMPTY DUP_FN COMM_DUP_FN TYPE_DUP_FN WIN_DUP_FN T_PVAR_ALL_HANDLES";
    let names = constants(ANY_TARGET).into_iter().map(|constant| constant.name);
    probe(names.chain(IN_TEMPLATE.split(' ').map(str::to_owned)), &[], &["Status"])
}
