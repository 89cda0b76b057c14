//! The manual's list of functions.

use crate::{Bodies, Function, functions};

const INTRODUCTION: &str = "\
# MPI's functions

<!-- Generated. To refresh it: UPDATE_DOCS=1 cargo test -p muster-abi-table -->

The library exports every function on this page, each with its `PMPI_` twin. A missing one raises
`MPI_ERR_UNSUPPORTED_OPERATION`; [the library's page](mpi.md) has the details. A name marked † also
has a large-count form, `_c`, which is in the same state.
";

/// The text of `docs/mpi-functions.md`.
pub fn function_list(bodies: &Bodies) -> String {
    let functions = functions();
    let built = functions.iter().filter(|function| bodies.is_built(function)).count();
    let total = functions.len();
    let mut page = format!("{INTRODUCTION}\n{built} of these {total} functions work.\n");
    for section in functions.chunk_by(|left, right| left.section == right.section) {
        page += &format!("\n## {}\n", section[0].section);
        for (label, is_built) in [("Working", true), ("Missing", false)] {
            let names = names(section, |function| bodies.is_built(function) == is_built);
            if !names.is_empty() {
                let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
                page += &format!("\n**{label}:**\n{}\n", lines.join(",\n"));
            }
        }
    }
    page
}

fn names(section: &[Function], is_wanted: impl Fn(&Function) -> bool) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for function in section.iter().filter(|function| is_wanted(function)) {
        match names.last_mut() {
            Some(base) if function.is_large => base.push('†'),
            _ => names.push(format!("`{}`", function.name)),
        }
    }
    names.sort();
    names
}
