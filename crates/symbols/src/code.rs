//! Functions and source lines of a program or a library.

use std::fs::File;
use std::ops::Range;
use std::rc::Rc;

use addr2line::Context;
use elf::ElfStream;
use elf::abi::{PT_LOAD, STT_FUNC};
use elf::endian::{AnyEndian, EndianParse};
use gimli::{DwLang, Dwarf, EndianRcSlice, RunTimeEndian};
use muster_trace_file::Frame;

type Elf = ElfStream<AnyEndian, File>;

/// Names longer than this are those of templates, and nobody reads them to the end.
const MAX_NAME_CHARACTERS: usize = 400;

pub struct Code {
    /// The offsets in the file that are loaded, each with the address of its first.
    segments: Vec<(Range<u64>, u64)>,
    /// In the order of their addresses.
    symbols: Vec<(Range<u64>, Box<str>)>,
    lines: Option<Context<EndianRcSlice<RunTimeEndian>>>,
}

impl Code {
    pub fn read(path: &str) -> Option<Code> {
        let mut elf =
            Elf::open_stream(File::open(Some(path).filter(|it| it.starts_with('/'))?).ok()?)
                .ok()?;
        let loaded = elf.segments().iter().filter(|it| it.p_type == PT_LOAD);
        let segments = loaded
            .map(|it| (it.p_offset..it.p_offset.saturating_add(it.p_filesz), it.p_vaddr))
            .collect();
        let mut symbols = symbols(&mut elf).unwrap_or_default();
        // Of several names for one function, the plainest comes last.
        symbols.sort_by_key(|(range, name)| (range.start, std::cmp::Reverse(name.len())));
        let order =
            if elf.ehdr.endianness.is_big() { RunTimeEndian::Big } else { RunTimeEndian::Little };
        let dwarf = Dwarf::load(|id| {
            Ok::<_, ()>(EndianRcSlice::new(section(&mut elf, id.name()).unwrap_or_default(), order))
        });
        Some(Code { segments, symbols, lines: Context::from_dwarf(dwarf.ok()?).ok() })
    }

    /// Innermost first.
    pub fn frames_at(&self, offset: u64) -> Vec<Frame> {
        let Some((range, first)) = self.segments.iter().find(|(range, _)| range.contains(&offset))
        else {
            return Vec::new();
        };
        let (address, mut frames) = (first.wrapping_add(offset - range.start), Vec::new());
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

/// Not one that is compressed.
fn section(elf: &mut Elf, name: &str) -> Option<Rc<[u8]>> {
    let header = *elf.section_header_by_name(name).ok()??;
    let (bytes, compression) = elf.section_data(&header).ok()?;
    compression.is_none().then(|| bytes.into())
}

fn symbols(elf: &mut Elf) -> Option<Vec<(Range<u64>, Box<str>)>> {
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
