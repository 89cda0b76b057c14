//! Turns a stack into what a person wants to see of it: the program's frames, and one for each call into a library.

use std::fmt;

use muster_trace_file::{Frame, Place};
use muster_wire::Crash;
use muster_witness::stack::is_mpi_library;
use serde::Serialize;

/// A crash's message shows so many frames from each end of its stack.
const INNERMOST_SHOWN: usize = 16;
const OUTERMOST_SHOWN: usize = 4;
/// Modules that start a process or a thread.
const STARTERS: [&str; 3] = ["libc.", "libc-", "libpthread"];
/// How the library's frames start where its code lies in the program: Rust's, and the arrays' module.
const LINKED_IN: [&str; 4] =
    ["muster_mpi::", "muster_transport::", "muster_witness::", "hpf_library_"];

/// One frame. What is not known is empty, or 0.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Step {
    /// The source file.
    pub file: String,
    /// The line that it is at.
    pub line: u32,
    /// Its name.
    pub function: String,
    /// The program or the library.
    pub module: String,
    /// Whether it is a call of MPI's. The file and the line are then those of the call.
    pub is_mpi_call: bool,
    /// The function that has made that call.
    pub caller: Option<String>,
    /// Whether it has called itself from this line, any number of times.
    pub recurs: bool,
}

impl Step {
    fn new(module: &str, Frame { function, file, line }: &Frame) -> Step {
        // The kernel says so of a file that has been built anew.
        let module = module.trim_end_matches(" (deleted)").to_owned();
        if is_python(&module) {
            return Step { function: "Python".to_owned(), module, ..Step::default() };
        }
        Step {
            function: function.clone(),
            file: file.clone(),
            line: *line,
            module,
            ..Step::default()
        }
    }

    fn is_mpis(&self) -> bool {
        let name = self.function.trim_start_matches('<');
        is_mpi_library(&self.module) || LINKED_IN.iter().any(|it| name.starts_with(it))
    }

    pub(crate) fn is_shared_code(&self) -> bool {
        self.line == 0
            && (is_python(&self.module)
                || base_name(&self.module).contains(".so")
                || self.module.starts_with('['))
    }

    /// Such as ` at main.c:40`, or ` in main` if it has no line.
    pub(crate) fn whereabouts(&self) -> String {
        let function = if self.is_mpi_call { self.caller.as_ref() } else { Some(&self.function) };
        match function.filter(|name| !name.is_empty()) {
            _ if self.line > 0 => format!(" at {}:{}", base_name(&self.file), self.line),
            Some(function) => format!(" in {function}"),
            None => String::new(),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = if self.function.is_empty() { "(no name)" } else { &self.function };
        match (&self.caller, self.line) {
            (Some(caller), 1..) => write!(formatter, "{name}{}, in {caller}", self.whereabouts()),
            _ if self.is_mpi_call || self.line > 0 => {
                write!(formatter, "{name}{}", self.whereabouts())
            }
            _ if self.module.is_empty() => write!(formatter, "(an address that holds no code)"),
            _ => write!(formatter, "{name} in {}", base_name(&self.module)),
        }?;
        write!(formatter, "{}", if self.recurs { ", again and again" } else { "" })
    }
}

/// The interpreter's own frames say nothing of a script.
fn is_python(module: &str) -> bool {
    base_name(module).trim_start_matches("lib").starts_with("python3")
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The innermost frame at a call's return address, unless that is a library's.
pub fn of_site(place: &Place) -> Option<Step> {
    let step = Step::new(&place.module, place.frames.first()?);
    (!step.is_mpis()).then_some(step)
}

/// `places` are innermost first, and the steps outermost first.
pub fn of<'a>(places: impl Iterator<Item = &'a Place>) -> Vec<Step> {
    let frames =
        places.flat_map(|place| place.frames.iter().map(|it| Step::new(&place.module, it)));
    let mut frames = Vec::from_iter(frames);
    frames.reverse();
    let mut rest = &frames[program_start(&frames)..];
    let mut steps: Vec<Step> = Vec::new();
    while let Some(frame) = rest.first() {
        // All is the call's own work until the program is called back.
        let is_programs = |it: &Step| {
            !it.is_mpis()
                && !it.is_shared_code()
                && !it.file.starts_with("/rustc/")
                && steps.iter().any(|outer| outer.module == it.module)
        };
        let length = match frame.is_mpis() {
            true => rest.iter().position(is_programs).unwrap_or(rest.len()),
            false if frame.is_shared_code() => {
                let is_part = |it: &&Step| {
                    it.line == 0 && (it.module == frame.module || it.module.starts_with('['))
                };
                rest.iter().take_while(is_part).count()
            }
            false => 1,
        };
        let run = rest.split_off(..length).unwrap_or_default();
        let step = match frame.is_mpis() {
            true => mpi_call(run, steps.pop()),
            false => run.iter().find(|it| !it.function.is_empty()).unwrap_or(frame).clone(),
        };
        match steps.last_mut() {
            Some(last) if step.function.is_empty() && last.module == step.module => {}
            Some(last) if step == (Step { recurs: false, ..last.clone() }) => last.recurs = true,
            _ => steps.push(step),
        }
    }
    steps
}

/// How many frames only lead up to the program's.
fn program_start(frames: &[Step]) -> usize {
    let named = |name| frames.iter().position(|it| it.function == name);
    let is_starter =
        |it: &&Step| STARTERS.iter().any(|name| base_name(&it.module).starts_with(name));
    // gfortran's own `main` only calls the program.
    let is_fortran = |at: usize| {
        frames[at].file.to_lowercase().rsplit('.').next().is_some_and(|it| it.starts_with('f'))
    };
    let main = named("main").map(|at| at + usize::from(is_fortran(at) && at + 1 < frames.len()));
    let rusts = frames.iter().rposition(|it| it.function.contains("__rust_begin_short_backtrace"));
    // The very first is the program's own `_start`, or a starter too.
    let starters = frames.iter().skip(1).take_while(is_starter).count();
    let past_starters = Some(starters + 1).filter(|&at| starters > 0 && at < frames.len());
    rusts.map(|at| at + 1).or(named("main program")).or(main).or(past_starters).unwrap_or(0)
}

/// One step for a call's frames, which takes the place of the frame that has made it.
fn mpi_call(frames: &[Step], caller: Option<Step>) -> Step {
    let names = frames.iter().flat_map(|frame| frame.function.split("::"));
    let is_call =
        |name: &&str| ["MPI_", "pvm_", "pvmf", "pg_"].iter().any(|it| name.starts_with(it));
    let name = names.map(|it| it.strip_prefix('P').unwrap_or(it)).find(is_call);
    let outermost = frames.iter().map(|it| it.function.as_str()).find(|it| !it.is_empty());
    let function = name.or(outermost).unwrap_or("a call of MPI's").to_owned();
    let Step { function: caller, file, line, module, .. } = caller.unwrap_or_default();
    let caller = Some(caller).filter(|name| !name.is_empty());
    Step { function, file, line, module, is_mpi_call: true, caller, recurs: false }
}

/// The lines that say where a process was when it died, innermost first.
pub fn explain_crash(crash: &Crash) -> Vec<String> {
    let steps = of(crash.places.iter());
    let mut lines = Vec::from_iter(steps.iter().rev().map(|step| format!("  {step}")));
    if let more @ 2.. = lines.len().saturating_sub(INNERMOST_SHOWN + OUTERMOST_SHOWN) {
        lines.splice(INNERMOST_SHOWN..INNERMOST_SHOWN + more, [format!("  ({more} more)")]);
    }
    lines.insert(
        0,
        match crash.fault_address {
            _ if crash.has_overflowed => {
                "its stack, which `ulimit -s` limits, overflowed in:".to_owned()
            }
            Some(address) => format!("it could not use the address {address:#x}, in:"),
            None => "it was in:".to_owned(),
        },
    );
    if steps.iter().any(|step| is_python(&step.module)) {
        lines.push("for the script's lines, run it with `python -X faulthandler`".to_owned());
    } else if steps.iter().all(|step| step.line == 0) {
        lines.push("for source lines, build with -g".to_owned());
    }
    lines
}
