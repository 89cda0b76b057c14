//! Real PVM prints what the tests expect of muster, and its headers say what muster's do.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::peer;
use crate::support::pvm::{apart, assert_expected, debians_compiler, debians_program, expected};
use crate::support::{Run, command, muster, scratch, source};

#[test]
fn real_pvm_prints_what_is_expected_of_each_c_program() {
    let files = fs::read_dir(source("pvm")).unwrap().map(|entry| entry.unwrap().path());
    let programs = files.filter(|file| {
        file.extension().is_some_and(|it| it == "c") && file.with_extension("expected").exists()
    });
    let names = Vec::from_iter(programs.map(|it| it.file_stem().unwrap().display().to_string()));
    assert!(names.len() > 10, "{names:?}");
    for name in names {
        let folder = scratch();
        assert_expected(&name, &apart(folder.path(), true).arg(debians_program(&name)).finish());
    }
}

/// Debian's header is in fixed form only by its comments.
fn debians_fortran_header() -> String {
    let text = fs::read_to_string(peer("pvm-dev").join("usr/include/fpvm3.h")).unwrap();
    text.lines().filter(|line| !line.starts_with('c')).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn a_fortran_program_prints_the_same_on_both() {
    let folder = scratch();
    let built = |name: &str| folder.path().join(name);
    let build = |compiler: &mut Command, name: &str, libraries: &[&Path]| {
        compiler.current_dir(&folder).arg("-o").arg(built(name));
        compiler.arg(source("pvm/fortran.f90")).args(libraries).succeed();
    };
    build(muster().arg("fc"), "ours", &["-lfpvm3", "-lgpvm3", "-lpvm3"].map(Path::new));
    assert_expected("fortran", &muster().arg("run").arg(built("ours")).finish());

    let listing = "getmboxinfo: box 1 2 0 2 T\ngetmboxinfo: box 1 2 1 2 T\ngetmboxinfo -> -32\n";
    let output = muster().arg("run").arg(built("ours")).arg("list").succeed();
    assert_eq!(output, expected("fortran").replace("delinfo", &format!("{listing}delinfo")));

    fs::write(built("fpvm3.h"), debians_fortran_header()).unwrap();
    let mut folders = fs::read_dir(peer("pvm-dev").join("usr/lib")).unwrap();
    let archive = folders.find_map(|it| fs::canonicalize(it.ok()?.path().join("libfpvm3.a")).ok());
    let archive = archive.unwrap();
    let libraries = [&*archive, Path::new("-l:libgpvm3.so.3"), Path::new("-l:libpvm3.so.3")];
    build(command("gfortran").arg("-I."), "theirs", &libraries);
    assert_expected("fortran", &apart(folder.path(), true).arg(built("theirs")).finish());
}

/// Builds `text` with each compiler, and insists that both programs print the same.
#[track_caller]
fn assert_print_alike(folder: &Path, file: &str, text: &str, compilers: [&mut Command; 2]) {
    fs::write(folder.join(file), text).unwrap();
    let [ours, theirs] = compilers.map(|compiler| {
        compiler.current_dir(folder).args(["-o", "program", file]).succeed();
        command(folder.join("program")).succeed()
    });
    assert!(theirs.lines().count() > 100, "{theirs}");
    assert_eq!(ours, theirs);
}

#[test]
fn every_constant_layout_and_function_of_debians_c_header_is_in_musters() {
    let header = peer("pvm-dev").join("usr/include/pvm3.h");
    let macros = command("cc").args(["-E", "-dM"]).arg(&header).succeed();
    let mut lines = Vec::new();
    for definition in macros.lines().filter_map(|line| line.strip_prefix("#define ")) {
        let (name, value) = definition.split_once(' ').unwrap();
        // These two are for PVM's own temporary files.
        if name.to_lowercase().starts_with("pvm") && !name.starts_with("PVMTMPNAM") {
            let form = if value.starts_with('"') { "%s" } else { "%d" };
            let name = name.split_once('(').map_or(name.into(), |it| format!("{}(5000)", it.0));
            lines.push(format!(r#"printf("{name} {form}\n", {name});"#));
        }
    }
    let declarations = command("cc").args(["-E", "-P", "-DEOF"]).arg(&header).succeed();
    for structure in declarations.split("\nstruct pvm").skip(1).filter_map(|it| it.split_once("};"))
    {
        let Some((name, fields)) = structure.0.split_once(" {") else { continue };
        lines.push(format!(r#"printf("{name} %zu\n", sizeof(struct pvm{name}));"#));
        for field in fields.split(';').filter_map(|it| it.rsplit([' ', '*', '\n']).next()) {
            let offset = format!("offsetof(struct pvm{name}, {field})");
            lines.extend((!field.is_empty()).then(|| format!(r#"printf("%zu\n", {offset});"#)));
        }
    }
    let words = declarations.split(|it: char| !it.is_alphanumeric() && it != '_');
    let functions = BTreeSet::from_iter(words.filter(|it| it.starts_with("pvm_")));
    assert!(functions.len() > 100, "{functions:?}");
    lines.extend(functions.iter().map(|name| format!("function = (void *){name};")));

    let text = format!(
        "#include <stddef.h>\n#include <stdio.h>\n#include <sys/time.h>\n#include <pvm3.h>\n\
         void *volatile function;\nint main(void) {{\n{}\n}}\n",
        lines.join("\n")
    );
    let mut ours = muster();
    ours.args(["cc", "-Wl,--no-as-needed", "-lpvm3"]);
    assert_print_alike(scratch().path(), "all.c", &text, [&mut ours, &mut debians_compiler("cc")]);
}

#[test]
fn every_constant_of_debians_fortran_header_is_in_musters() {
    let header = debians_fortran_header();
    let names =
        header.lines().filter_map(|line| line.trim().strip_prefix("parameter(")?.split('=').next());
    let lines: String = names.map(|name| ["      print *, ", name, "\n"].concat()).collect();
    let text = format!("      implicit none\n      include 'fpvm3.h'\n{lines}      end\n");
    let mut ours = muster();
    let compilers = [ours.arg("fc"), &mut debians_compiler("gfortran")];
    assert_print_alike(scratch().path(), "all.f", &text, compilers);
}
