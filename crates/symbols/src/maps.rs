//! Which file lies at each address of one process.

use std::ops::Range;

/// Its mappings, in the order of their addresses.
#[derive(Default)]
pub struct Maps {
    /// The addresses, the offset of the first in the file, and the file's path.
    all: Vec<(Range<u64>, u64, String)>,
    /// The program's path, and one that leads to it even if it has been built anew since it started.
    program: Option<(String, String)>,
}

impl Maps {
    /// From lines of `/proc/PID/maps`.
    pub fn parse(text: &str) -> Maps {
        let parse = |line: &str| {
            let [range, _, offset, _, _, path] = Vec::from_iter(line.splitn(6, ' '))[..] else {
                return None;
            };
            let (number, (start, end)) =
                (|it| u64::from_str_radix(it, 16).ok(), range.split_once('-')?);
            (!path.trim().is_empty()).then_some((
                number(start)?..number(end)?,
                number(offset)?,
                path.trim_start().to_owned(),
            ))
        };
        Maps { all: text.lines().filter_map(parse).collect(), program: None }
    }

    /// Those of a process, which has none once it has ended.
    pub fn of(process: i32) -> Maps {
        let bytes = std::fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
        let link = format!("/proc/{process}/exe");
        let program = std::fs::read_link(&link).map(|it| (it.to_string_lossy().into_owned(), link));
        Maps { program: program.ok(), ..Maps::parse(&String::from_utf8_lossy(&bytes)) }
    }

    /// Whether no file is mapped.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The path of each mapping.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|(.., path)| path.as_str())
    }

    /// The file at `address`, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(&str, u64)> {
        let position = self.all.partition_point(|(range, ..)| range.end <= address);
        let (range, offset, path) = self.all.get(position).filter(|it| it.0.contains(&address))?;
        Some((path, offset.wrapping_add(address - range.start)))
    }

    /// Whether `address` lies in the gap into which the first thread's stack grows.
    pub fn is_beyond_stack(&self, address: u64) -> bool {
        const WIDEST_FRAME_BYTES: u64 = 16 << 30;
        let next = self.all.iter().find(|(range, ..)| address < range.end);
        next.is_some_and(|(range, _, path)| {
            path == "[stack]"
                && (1..WIDEST_FRAME_BYTES).contains(&range.start.wrapping_sub(address))
        })
    }

    pub(crate) fn range_of(&self, path: &str) -> Option<Range<u64>> {
        self.all.iter().find(|it| it.2 == path).map(|it| it.0.clone())
    }

    /// What to open for a mapping's path.
    pub(crate) fn file_for<'a>(&'a self, path: &'a str) -> &'a str {
        self.program.as_ref().filter(|it| it.0 == path).map_or(path, |it| &it.1)
    }
}
