//! Builds one of MPICH's tests as its `Makefile.am` says.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::super::job::{Finished, Subject};

/// Builds it unless that is done, and returns its path.
pub fn program(subject: &Subject, root: &Path, folder: &str, name: &str) -> Result<PathBuf> {
    subject.build_once(&format!("mpich/{folder}/{name}"), |output| {
        let builder = Builder { subject, root, folder };
        let makefile = std::fs::read_to_string(root.join(folder).join("Makefile.am"))?;
        let words = |suffix| assigned(&makefile, &format!("{name}_{suffix}"));
        let mut sources = words("SOURCES");
        if sources.is_empty() {
            sources = ["c", "f", "f90"].map(|extension| format!("{name}.{extension}")).into();
        }
        let sources =
            sources.iter().map(|source| root.join(folder).join(origin(&makefile, source)));
        let (c, fortran): (Vec<_>, Vec<_>) = sources
            .filter(|source| source.exists() && source.extension().is_some_and(|it| it != "h"))
            .partition(|source| source.extension().is_some_and(|it| it == "c"));

        let mut c_compiler = builder.c_compiler(output)?;
        c_compiler.args(words("CPPFLAGS").iter().filter(|flag| flag.starts_with("-D"))).args(&c);
        let mut linker = if fortran.is_empty() {
            c_compiler
        } else {
            let mut linker = builder.fortran_compiler(output)?;
            if !c.is_empty() {
                Finished::successfully(c_compiler.arg("-c"))?;
                let names = c.iter().filter_map(|source| source.file_name());
                linker.args(names.map(|name| Path::new(name).with_extension("o")));
            }
            linker.args(fortran).arg(builder.fortran_utilities()?);
            linker
        };
        linker.arg(builder.c_utilities()?).args(["-lm", "-pthread", "-o"]).arg(output);
        Finished::successfully(&mut linker).map(drop)
    })
}

/// The file that a makefile would copy to make `source`, or else `source` itself.
fn origin<'a>(makefile: &'a str, source: &'a str) -> &'a str {
    let copied = |line: &'a str| line.strip_prefix(source)?.strip_prefix(": $(srcdir)/");
    let is_c = |origin: &&str| origin.ends_with(".c");
    makefile.lines().filter_map(copied).find(is_c).unwrap_or(source)
}

/// The words that a makefile gives a variable.
fn assigned(makefile: &str, variable: &str) -> Vec<String> {
    let makefile = makefile.replace("\\\n", " ");
    let assignments = makefile.lines().filter_map(|line| line.split_once('='));
    let values =
        assignments.filter(|(name, _)| name.trim().trim_start_matches("nodist_") == variable);
    values.flat_map(|(_, value)| value.split_whitespace()).map(Into::into).collect()
}

struct Builder<'a> {
    subject: &'a Subject,
    root: &'a Path,
    folder: &'a str,
}

impl Builder<'_> {
    /// `threads`, a Fortran dialect, or a folder of plain C tests.
    fn family(&self) -> &str {
        self.folder.split('/').next().unwrap_or_default()
    }

    /// Leaves its objects and modules beside `output`.
    fn compiler(&self, name: &str, output: &Path) -> Result<Command> {
        let mut compiler = self.subject.compiler(name);
        compiler
            .current_dir(output.parent().context("the output is in a folder")?)
            .args(["-w", "-g1"]);
        for folder in ["include", "dtpools/include", self.folder] {
            compiler.arg("-I").arg(self.root.join(folder));
        }
        Ok(compiler)
    }

    fn c_compiler(&self, output: &Path) -> Result<Command> {
        let mut compiler = self.compiler("cc", output)?;
        compiler.args((self.family() == "threads").then_some("-DMTEST_USE_THREAD"));
        Ok(compiler)
    }

    fn fortran_compiler(&self, output: &Path) -> Result<Command> {
        let mut compiler = self.compiler("fc", output)?;
        compiler.arg("-fcray-pointer").arg("-I").arg(self.root.join(self.family()).join("attr"));
        Ok(compiler)
    }

    fn fortran_utilities(&self) -> Result<PathBuf> {
        let family = self.family();
        let source = format!("util/mtest_{family}.{}", if family == "f77" { "f" } else { "f90" });
        self.subject.build_once(&format!("mpich/{family}.o"), |output| {
            let mut compiler = self.fortran_compiler(output)?;
            Finished::successfully(
                compiler.arg("-c").arg(self.root.join(source)).arg("-o").arg(output),
            )
            .map(drop)
        })
    }

    /// An archive, since a test may define a function of the utilities itself.
    fn c_utilities(&self) -> Result<PathBuf> {
        let threads = if self.family() == "threads" { "thread" } else { "single" };
        self.subject.build_once(&format!("mpich/{threads}.a"), |output| {
            let utilities = ["mtest", "mtest_common", "dtypes", &format!("mtest_{threads}")];
            let mut sources =
                Vec::from(utilities.map(|name| self.root.join(format!("util/{name}.c"))));
            if threads == "single" {
                for file in self.root.join("dtpools/src").read_dir()? {
                    sources.extend(
                        Some(file?.path())
                            .filter(|file| file.extension().is_some_and(|it| it == "c")),
                    );
                }
            }
            Finished::successfully(self.c_compiler(output)?.args(["-O1", "-c"]).args(&sources))?;
            let objects = sources.iter().filter_map(|source| source.file_name());
            let objects = objects.map(|name| output.with_file_name(name).with_extension("o"));
            Finished::successfully(Command::new("ar").arg("rcs").arg(output).args(objects))
                .map(drop)
        })
    }
}
