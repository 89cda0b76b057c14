//! Where a rank is, in the terms of its own program.

use crate::mi::Value;

/// No more frames than this are asked for.
pub const MAX_FRAMES: usize = 256;

/// Sources under these are a system library's.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/include/", "/usr/src/debug/", "/rustc/"];
/// The Fortran module's code lies in the program, and has this in its names.
const ARRAYS_MODULE: &str = "hpf_library_";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Place {
    /// The level of the program's own frame. All frames inside it are a library's.
    pub level: usize,
    /// How many frames lie from that one outwards, if all were seen.
    pub depth: Option<usize>,
    /// That frame, as `main at heat.c:12`.
    pub frame: String,
    /// The library's function that it has called.
    pub callee: Option<String>,
    pub is_in_mpi: bool,
}

/// A rank's frames, innermost first.
#[derive(Default)]
pub struct Stack(Vec<Frame>);

struct Frame {
    function: String,
    /// The source file's name and the line, or else the library's name.
    position: String,
    has_own_source: bool,
    is_mpis: bool,
}

impl Stack {
    /// From the answer to `-stack-list-frames`.
    pub fn new(answer: &Value) -> Stack {
        Stack(answer.get("stack").into_iter().flat_map(Value::items).map(Frame::new).collect())
    }

    pub fn depth(&self) -> Option<usize> {
        Some(self.0.len()).filter(|depth| (1..MAX_FRAMES).contains(depth))
    }

    /// The innermost frame, as [`Place::frame`] would show it.
    pub fn top(&self) -> String {
        self.0.first().map_or("an unknown place".to_owned(), Frame::shown)
    }

    /// The innermost frame of the program's own, or else the one that has called MPI.
    pub fn place(&self) -> Place {
        let own = self.0.iter().position(|frame| frame.has_own_source && !frame.is_mpis);
        let mpi = self.0.iter().rposition(|frame| frame.is_mpis);
        // An MPI that was built here has sources too. A function that muster's calls back is the program's.
        let is_called_back =
            |call: usize| own.is_some_and(|it| it < call && !self.0[call].has_own_source);
        let mpi = mpi.filter(|&call| !is_called_back(call));
        let level = mpi.map(|call| call + 1).or(own).filter(|&it| it < self.0.len()).unwrap_or(0);
        let inner = &self.0[..level];
        let callee = match mpi {
            Some(_) => Some(inner.iter().rev().find_map(Frame::call).unwrap_or("MPI".into())),
            None => inner.last().map(|it| it.function.trim_start_matches("__GI_").to_owned()),
        };
        Place {
            level,
            depth: self.depth().map(|depth| depth - level),
            frame: self.0.get(level).map_or_else(|| self.top(), Frame::shown),
            callee,
            is_in_mpi: mpi.is_some(),
        }
    }
}

impl Place {
    /// Whether both are in one call to MPI, however deep inside it.
    pub fn is_same_call(&self, other: &Place) -> bool {
        self.is_in_mpi && (&self.frame, &self.callee) == (&other.frame, &other.callee)
    }

    /// As `in MPI_Recv, called from main at heat.c:12`.
    pub fn shown(&self) -> String {
        match &self.callee {
            Some(callee) => format!("in {callee}, called from {}", self.frame),
            None => format!("in {}", self.frame),
        }
    }
}

impl Frame {
    fn new(value: &Value) -> Frame {
        let (function, path) = (value.text("func"), value.text("fullname"));
        let base = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let library = base(value.text("from"));
        // A distribution's libraries name their sources by relative paths.
        let has_own_source =
            path.starts_with('/') && !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
        let is_named_so = mpi_call(function).is_some()
            && (!has_own_source || function.starts_with("PMPI_") || function.starts_with("MPI_"));
        Frame {
            position: match (value.text("line"), &*library) {
                ("", "") => String::new(),
                ("", library) => format!(" of {library}"),
                (line, _) => format!(" at {}:{line}", base(value.text("file"))),
            },
            has_own_source,
            is_mpis: is_named_so
                || function.contains(ARRAYS_MODULE)
                || library.starts_with("libmpi")
                || library.starts_with("libhpf"),
            function: function.to_owned(),
        }
    }

    /// The library's function that it is the entry to.
    fn call(&self) -> Option<String> {
        let is_arrays = self.is_mpis && self.function.starts_with("hpf_");
        is_arrays.then(|| self.function.clone()).or_else(|| mpi_call(&self.function))
    }

    fn shown(&self) -> String {
        format!("{}{}", self.function, self.position)
    }
}

/// The call that a function is the entry to, in C's spelling.
fn mpi_call(function: &str) -> Option<String> {
    function.split("::").find_map(|part| {
        let part = part.to_ascii_lowercase();
        let name = part.strip_prefix('p').unwrap_or(&part).strip_prefix("mpi_")?;
        let name = name.trim_end_matches('_').trim_end_matches("_f08ts").trim_end_matches("_f08");
        let (first, rest) = name.split_at_checked(1)?;
        Some(format!("MPI_{}{rest}", first.to_ascii_uppercase()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mi::{Record, parse};

    const MAIN: &str = r#"func="main",file="src/a.c",fullname="/p/src/a.c",line="9""#;

    fn place(frames: &[&str]) -> (usize, String) {
        let frames = Vec::from_iter(frames.iter().map(|it| format!("frame={{{it}}}")));
        let line = format!("^done,stack=[{}]", frames.join(","));
        let Record::Result(_, _, answer) = parse(line.as_bytes()) else { panic!() };
        let place = Stack::new(&answer).place();
        (place.level, place.shown())
    }

    #[test]
    fn a_rank_in_any_mpi_is_placed_at_its_call() {
        let expected = (2, "in MPI_Recv, called from main at a.c:9".to_owned());
        let poll = r#"func="poll",file="../poll.c",fullname="./io/../poll.c",line="29""#;
        let musters = r#"func="mpi::exports::MPI_Recv::body::h6c",from="/l/libmpi.so.12""#;
        assert_eq!(place(&[poll, musters, MAIN]), expected);
        assert_eq!(
            place(&[poll, r#"func="pmpi_recv_f08ts_",from="/l/libfort.so""#, MAIN]),
            expected
        );
        let progress = r#"func="opal_progress",file="p.c",fullname="/o/p.c",line="1""#;
        let built_here = r#"func="PMPI_Recv",file="r.c",fullname="/o/r.c",line="1""#;
        assert_eq!(place(&[progress, built_here, MAIN]), expected);
    }

    #[test]
    fn the_programs_own_functions_are_not_taken_for_mpis() {
        let own = r#"func="mpi_setup",file="a.c",fullname="/p/a.c",line="3""#;
        assert_eq!(place(&[own, MAIN]), (0, "in mpi_setup at a.c:3".to_owned()));
        let reduce = r#"func="PMPI_Reduce",from="/l/libmpi.so.12""#;
        assert_eq!(place(&[own, reduce, MAIN]), (0, "in mpi_setup at a.c:3".to_owned()));
        let bare = r#"func="??",from="/l/libc.so.6""#;
        assert_eq!(place(&[bare]), (0, "in ?? of libc.so.6".to_owned()));
    }
}
