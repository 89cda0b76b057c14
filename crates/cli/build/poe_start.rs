//! Compiles the object that makes `mpcc`'s programs start themselves.

#[allow(dead_code)]
#[path = "../../classic/src/poe/table.rs"]
mod table;

#[path = "../../classic/src/pse/signs.rs"]
mod pse;

use std::fs;
use std::path::Path;

use table::{DEFAULT_HOST_LIST, SETTINGS};

const SOURCE: &str = "src/poe/start.c";

/// Leaves it in `out`, and returns its name.
pub fn compile(out: &Path) -> &'static str {
    println!("cargo::rerun-if-changed={SOURCE}");
    let flags = SETTINGS.iter().flat_map(|it| it.flags).map(|flag| format!("-{flag}"));
    let flags = flags.chain([pse::PEERS_FLAG.to_owned()]).map(|flag| format!("{flag:?},"));
    let variables = SETTINGS.iter().map(|setting| setting.variable).chain(pse::VARIABLES);
    let variables = variables.map(|variable| format!("{variable:?},"));
    let lists = format!(
        "const char *const muster_poe_flags[] = {{{}0}};\n\
         const char *const muster_poe_variables[] = {{{}0}};\n\
         const char muster_poe_host_list[] = {DEFAULT_HOST_LIST:?};\n",
        flags.collect::<String>(),
        variables.collect::<String>()
    );
    let (source, object) = ("poe-start.c", "poe-start.o");
    fs::write(out.join(source), fs::read_to_string(SOURCE).unwrap() + &lists).unwrap();
    let flags = ["-c", "-O2", "-fPIC", "-fvisibility=hidden", "-o", object, source];
    crate::run(crate::c_compiler().current_dir(out).args(flags));
    object
}
