//! Which file lies at each address of one process.

use std::ops::Range;

/// The addresses, the offset of the first in the file, and the file's path.
#[derive(Default)]
pub struct Maps(Vec<(Range<u64>, u64, String)>);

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
        Maps(text.lines().filter_map(parse).collect())
    }

    /// Those of a process, which has none once it has ended.
    pub fn of(process: i32) -> Maps {
        let bytes = std::fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
        Maps::parse(&String::from_utf8_lossy(&bytes))
    }

    /// Whether no file is mapped.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The file at `address`, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(&str, u64)> {
        let position = self.0.partition_point(|(range, ..)| range.end <= address);
        let (range, offset, path) = self.0.get(position).filter(|it| it.0.contains(&address))?;
        Some((path, offset.wrapping_add(address - range.start)))
    }
}
