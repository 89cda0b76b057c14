//! Functions and source lines of a program or a library.

use std::ops::Range;

use addr2line::Context;
use elf::abi::STT_FUNC;
use gimli::{DwLang, Dwarf};
use muster_trace_file::Frame;

use crate::image::{Bytes, Image, Segments};

/// Names longer than this are those of templates, and nobody reads them to the end.
const MAX_NAME_CHARACTERS: usize = 400;

pub struct Code {
    segments: Segments,
    /// In the order of their addresses.
    symbols: Vec<(Range<u64>, Box<str>)>,
    lines: Option<Context<Bytes>>,
}

impl Code {
    pub fn read(path: &str) -> Option<Code> {
        let mut image = Image::open(path)?;
        let mut symbols = symbols(&mut image).unwrap_or_default();
        // Of several names for one function, the plainest comes last.
        symbols.sort_by_key(|(range, name)| (range.start, std::cmp::Reverse(name.len())));
        let dwarf = Dwarf::load(|id| Ok::<_, ()>(image.section(id.name()).1));
        Some(Code {
            segments: image.segments(),
            symbols,
            lines: Context::from_dwarf(dwarf.ok()?).ok(),
        })
    }

    /// Innermost first.
    pub fn frames_at(&self, offset: u64) -> Vec<Frame> {
        let Some(address) = self.segments.address_of(offset) else { return Vec::new() };
        let mut frames = Vec::new();
        let mut found =
            self.lines.as_ref().and_then(|it| it.find_frames(address).skip_all_loads().ok());
        while let Some(frame) = found.as_mut().and_then(|it| it.next().ok()?) {
            let function =
                frame.function.and_then(|it| Some(readable(&it.raw_name().ok()?, it.language)));
            let (file, line) = frame.location.map_or((None, None), |it| (it.file, it.line));
            frames.push(Frame {
                function: function.unwrap_or_default(),
                file: file.unwrap_or_default().into(),
                line: line.unwrap_or(0),
            });
        }
        frames.extend(frames.is_empty().then(Frame::default));
        if let Some(outermost) = frames.last_mut().filter(|it| it.function.is_empty()) {
            let before = self.symbols
                [..self.symbols.partition_point(|(range, _)| range.start <= address)]
                .last();
            let name = before
                .filter(|(range, _)| range.contains(&address))
                .map(|(_, name)| readable(name, None));
            outermost.function = name.unwrap_or_default();
        }
        frames
    }
}

fn symbols(Image(elf): &mut Image) -> Option<Vec<(Range<u64>, Box<str>)>> {
    let is_stripped = elf.symbol_table().ok()?.is_none();
    let (table, names) =
        if is_stripped { elf.dynamic_symbol_table() } else { elf.symbol_table() }.ok()??;
    let functions = table.iter().filter(|it| it.st_symtype() == STT_FUNC && it.st_size > 0);
    let named = |it: elf::symbol::Symbol| {
        Some((
            it.st_value..it.st_value.saturating_add(it.st_size),
            names.get(it.st_name as usize).ok()?.into(),
        ))
    };
    Some(functions.filter_map(named).collect())
}

/// As its language writes it.
fn readable(symbol: &str, language: Option<DwLang>) -> String {
    let is_fortran =
        language.and_then(|it| it.static_string()).is_some_and(|it| it.contains("Fortran"));
    let of_module = symbol.strip_prefix("__").and_then(|it| it.split_once("_MOD_"));
    let name = match (symbol, of_module) {
        ("MAIN__", _) => "main program".into(),
        (_, Some((module, routine))) => format!("{module}::{routine}").into(),
        _ if is_fortran => symbol.strip_suffix('_').unwrap_or(symbol).into(),
        _ => addr2line::demangle_auto(symbol.into(), None),
    };
    name.chars().take(MAX_NAME_CHARACTERS).collect()
}
