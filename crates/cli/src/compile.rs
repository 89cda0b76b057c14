//! `muster cc`, `muster c++` and `muster fc`, which also have classic names such as `mpicc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::Args;
use muster_prefix::{Abi, Compiler, Language};

use crate::prefix;
use crate::shell::{print, quoted};

/// The compiler's flags that stop it before it links.
const NO_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

#[derive(Args)]
#[command(
    disable_help_flag = true,
    after_help = "MUSTER_CC, MUSTER_CXX and MUSTER_FC name a compiler to use in place of cc, c++ and \
                  gfortran. After `eval \"$(muster env)\"`, these commands are also mpicc, mpicxx \
                  and mpifort."
)]
pub struct Arguments {
    /// Passed to the compiler. With -show, the command is printed and not run
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_hint = clap::ValueHint::FilePath)]
    pub arguments: Vec<OsString>,
}

/// What a build system may ask of a compiler wrapper, in MPICH's words or in Open MPI's.
#[derive(Clone, Copy)]
enum Question {
    Command,
    CompileCommand,
    CompileFlags,
    LinkFlags,
    IncludeFolders,
    LibraryFolders,
    Libraries,
    Version,
}

impl Question {
    fn parse(argument: &OsStr) -> Option<Self> {
        let name = argument.to_str()?.strip_prefix('-')?;
        Some(match name.strip_prefix('-').unwrap_or(name) {
            "show" | "showme" | "link_info" | "link-info" => Self::Command,
            "compile_info" | "compile-info" => Self::CompileCommand,
            "show-compile-info" | "showme:compile" => Self::CompileFlags,
            "show-link-info" | "showme:link" => Self::LinkFlags,
            "showme:incdirs" => Self::IncludeFolders,
            "showme:libdirs" => Self::LibraryFolders,
            "showme:libs" => Self::Libraries,
            "showme:version" => Self::Version,
            _ => return None,
        })
    }

    /// `arrays` are the flags for `-lhpf`, if that came with the question.
    fn answer(
        self,
        compiler: &Compiler,
        arguments: &[OsString],
        arrays: &[OsString],
    ) -> Vec<OsString> {
        let words = |command: Command| {
            [command.get_program()].into_iter().chain(command.get_args()).map(Into::into).collect()
        };
        match self {
            Self::Command => words(compiler.command(arguments, !stops_before_linking(arguments))),
            Self::CompileCommand => words(compiler.command(arguments, false)),
            Self::CompileFlags => compiler.compile_flags(),
            Self::LinkFlags => [&compiler.link_flags(), arrays].concat(),
            Self::IncludeFolders => {
                compiler.include_folders().into_iter().map(Into::into).collect()
            }
            Self::LibraryFolders => vec![compiler.prefix.library_dir().into()],
            Self::Libraries => compiler.libraries().map(Into::into).collect(),
            Self::Version => vec!["muster".into(), prefix::PAYLOAD.version.into()],
        }
    }
}

/// Becomes the compiler, or answers a question about it.
pub fn run(language: Language, arguments: &[OsString]) -> Result<ExitCode> {
    run_for(Abi::Mpich, language, arguments)
}

/// The same, for programs with that binary interface.
pub fn run_for(abi: Abi, language: Language, arguments: &[OsString]) -> Result<ExitCode> {
    let compiler = prefix::compiler(abi, language)?;
    let mut arguments = arguments.to_vec();
    let arrays = compiler.prepare_arrays(&arguments)?;
    let asked_for = if arguments.iter().any(|it| it == "-lhpf") { &arrays[..] } else { &[] };
    if links(&arguments) {
        arguments.extend_from_slice(&arrays);
    }
    if let Some(question) = arguments.iter().find_map(|argument| Question::parse(argument)) {
        arguments.retain(|argument| Question::parse(argument).is_none());
        let words: Vec<_> = question
            .answer(&compiler, &arguments, asked_for)
            .iter()
            .map(|word| quoted(word))
            .collect();
        return print(&[words.join(&b' '), vec![b'\n']].concat());
    }

    if arguments.iter().any(|argument| argument == "-fdefault-integer-8") {
        eprintln!(
            "warning: MPI's INTEGER has 4 bytes, so declare its arguments as integer(kind=4)"
        );
    }
    Err(compiler.did_not_start(compiler.command(&arguments, links(&arguments)).exec()).into())
}

/// With nothing to link, as in `mpicc -v`, a library would make the compiler try anyway.
pub fn links(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| is_input(word)) && !stops_before_linking(arguments)
}

fn stops_before_linking(arguments: &[OsString]) -> bool {
    arguments.iter().any(|argument| NO_LINKING.iter().any(|flag| argument == flag))
}

fn is_input(argument: &OsStr) -> bool {
    !matches!(argument.as_bytes(), [b'-', letter, ..] if *letter != b'l')
}
