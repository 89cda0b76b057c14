//! Finds one rank's part of an array through its gdb, and reads the elements that are asked for.
//!
//! The variable's first word leads to a [`Summary`] in any language, so no type's debugging information is needed.

use std::ops::Range;

use muster_mapping::{Kind, Summary};

use super::section::Request;
use crate::mi::{self, Value};
use crate::rank::{Rank, Reply};

/// So many of the program's frames are searched, from the innermost.
const MAX_FRAMES: usize = 32;
/// From an address to the summary. There is one more pointer where the variable is a reference to an array.
const PATHS: [&str; 3] = ["", "*(void**)", "**(void***)"];
/// Elements that lie so near each other are read at once.
const MAX_GAP_BYTES: u64 = 256;
/// An agent keeps only so much for a gdb.
const READS_AT_ONCE: usize = 100;

/// What the rank's next replies are about.
#[derive(Default)]
pub enum Search {
    #[default]
    Unasked,
    Frames,
    /// For the selected frame, and then for those of these functions.
    Addresses(Vec<String>),
    /// For each function that has the variable. The selected frame has no name.
    Summaries(Vec<Option<String>>),
    Elements(Part, Vec<Stretch>),
    Found(Part),
    Failed(String),
}

pub struct Part {
    pub summary: Summary,
    pub function: Option<String>,
    /// Each with its index as the program writes it.
    pub elements: Vec<(Vec<i64>, String)>,
    is_big_endian: bool,
}

/// Memory that is read at once, and the indices and addresses of the elements in it.
pub struct Stretch(Range<u64>, Vec<(Vec<i64>, u64)>);

impl Search {
    pub fn outcome(&self) -> Result<&Part, &str> {
        match self {
            Search::Found(part) => Ok(part),
            Search::Failed(reason) => Err(reason),
            _ => Err("its gdb has not answered"),
        }
    }

    /// Gives the next questions, or none at the end.
    pub fn advance(&mut self, request: &Request, rank: &mut Rank) -> Vec<String> {
        let (replies, questions) = (rank.take_replies(), &mut Vec::new());
        *self = match std::mem::take(self) {
            Search::Unasked => {
                questions.push("-stack-info-frame".to_owned());
                questions.push(format!(
                    "-stack-list-frames {} {}",
                    rank.place.level,
                    rank.place.level + MAX_FRAMES - 1
                ));
                Search::Frames
            }
            Search::Frames => seek_addresses(&request.name, rank.thread(), &replies, questions),
            Search::Addresses(functions) => {
                seek_summaries(&request.name, functions, &replies, questions)
            }
            Search::Summaries(functions) => match first_part(functions, &replies) {
                Some(part) => {
                    let stretches = part.stretches(request);
                    part.read(stretches, questions)
                }
                None => Search::Failed(format!(
                    "{} is not a distributed array, or is not made yet",
                    request.name
                )),
            },
            Search::Elements(mut part, mut stretches) => {
                let asked = stretches.drain(..stretches.len().min(READS_AT_ONCE));
                asked.zip(&replies).for_each(|(stretch, reply)| part.take(stretch, &bytes(reply)));
                part.read(stretches, questions)
            }
            ended => ended,
        };
        std::mem::take(questions)
    }
}

/// Each frame is asked for the variable's address, and for its value in case it lies in a register.
fn seek_addresses(
    name: &str,
    thread: &str,
    replies: &[Reply],
    questions: &mut Vec<String>,
) -> Search {
    let [Ok(selected), Ok(stack)] = replies else {
        return Search::Failed("it has no stack".into());
    };
    let selected = selected.get("frame").map_or("0", |it| it.text("level"));
    let frames = stack.get("stack").into_iter().flat_map(Value::items);
    let others = Vec::from_iter(
        frames.filter(|it| it.get("line").is_some() && it.text("level") != selected),
    );
    for level in [selected].into_iter().chain(others.iter().map(|it| it.text("level"))) {
        questions.extend([format!("&({name})"), name.to_owned()].map(|it| {
            format!(
                "-data-evaluate-expression --thread {thread} --frame {level} {}",
                mi::quoted(&it)
            )
        }));
    }
    // Before gdb 12, `--frame` changes the selection.
    questions.push(format!("-stack-select-frame {selected}"));
    Search::Addresses(others.iter().map(|it| it.text("func").to_owned()).collect())
}

fn seek_summaries(
    name: &str,
    functions: Vec<String>,
    replies: &[Reply],
    questions: &mut Vec<String>,
) -> Search {
    let (mut found, mut seen) = (Vec::new(), Vec::new());
    let functions = [None].into_iter().chain(functions.into_iter().map(Some));
    for (function, pair) in functions.zip(replies.chunks_exact(2)) {
        let Some(address) = pair.iter().find_map(address).filter(|it| !seen.contains(it)) else {
            continue;
        };
        let length = 8 * Summary::WORDS;
        questions.extend(PATHS.map(|path| {
            format!("-data-read-memory-bytes --language c \"{path}{address:#x}\" {length}")
        }));
        found.push(function);
        seen.push(address);
    }
    if !found.is_empty() {
        return Search::Summaries(found);
    }
    let values = Vec::from_iter(replies.chunks_exact(2).map(|pair| &pair[1]));
    Search::Failed(
        match values.iter().find(|it| !it.as_ref().is_err_and(|it| it.starts_with("No symbol"))) {
            Some(Ok(value)) if value.text("value").contains("<optimized out>") => {
                format!("{name} is optimized out")
            }
            Some(Ok(_)) => format!("{name} is not a distributed array"),
            Some(Err(sentence)) => sentence.clone(),
            None => format!("no frame has {name}"),
        },
    )
}

fn first_part(functions: Vec<Option<String>>, replies: &[Reply]) -> Option<Part> {
    functions.into_iter().zip(replies.chunks(PATHS.len())).find_map(|(function, replies)| {
        let mut readings = replies.iter().flat_map(|reply| [(reply, false), (reply, true)]);
        readings.find_map(|(reply, is_big_endian)| {
            let words = Vec::from_iter(bytes(reply).chunks(8).map(|it| number(it, is_big_endian)));
            let summary = Summary::read(&words).filter(|it| !it.axes.is_empty())?;
            Some(Part { summary, function: function.clone(), elements: Vec::new(), is_big_endian })
        })
    })
}

impl Part {
    /// Whether both could be of one array.
    pub fn is_like(&self, other: &Part) -> bool {
        let terms = |Part { summary, .. }: &Part| {
            (summary.kind, summary.style, Vec::from_iter(summary.axes.iter().map(|it| it.0)))
        };
        terms(self) == terms(other)
    }

    fn stretches(&self, request: &Request) -> Vec<Stretch> {
        let Summary { style, axes, kind, .. } = &self.summary;
        let located = |index: Vec<i64>| {
            let inward = style
                .ordered(&index)
                .into_iter()
                .zip(axes)
                .map(|(it, axis)| it.abs_diff(axis.0.lower));
            let address = self.summary.address_of(&Vec::from_iter(inward))?;
            Some((index, address))
        };
        let indices = request.section(&self.summary).map(|it| it.indices()).unwrap_or_default();
        let mut elements = Vec::from_iter(indices.into_iter().filter_map(located));
        elements.sort_by_key(|it| it.1);
        let runs = elements.chunk_by(|one, next| next.1 - one.1 <= MAX_GAP_BYTES);
        runs.map(|it| Stretch(it[0].1..it[it.len() - 1].1 + kind.bytes() as u64, it.to_vec()))
            .collect()
    }

    fn read(self, stretches: Vec<Stretch>, questions: &mut Vec<String>) -> Search {
        questions.extend(stretches.iter().take(READS_AT_ONCE).map(|Stretch(range, _)| {
            format!(
                "-data-read-memory-bytes --language c {:#x} {}",
                range.start,
                range.end - range.start
            )
        }));
        if stretches.is_empty() { Search::Found(self) } else { Search::Elements(self, stretches) }
    }

    fn take(&mut self, Stretch(range, elements): Stretch, bytes: &[u8]) {
        let kind = self.summary.kind;
        for (index, address) in elements {
            let start = (address - range.start) as usize;
            let value = bytes.get(start..start + kind.bytes()).map(|it| self.shown(kind, it));
            self.elements.push((index, value.unwrap_or("unreadable".to_owned())));
        }
    }

    fn shown(&self, kind: Kind, bytes: &[u8]) -> String {
        let (bits, (real, imaginary)) =
            (number(bytes, self.is_big_endian), bytes.split_at(bytes.len() / 2));
        match kind {
            Kind::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Kind::F64 => format!("{:?}", f64::from_bits(bits)),
            Kind::C32 | Kind::C64 => format!(
                "({},{})",
                self.shown(kind.part(), real),
                self.shown(kind.part(), imaginary)
            ),
            Kind::Bool | Kind::Logical => if bits == 0 { "F" } else { "T" }.to_owned(),
            Kind::I8 | Kind::I16 | Kind::I32 | Kind::I64 => {
                let spare = 64 - 8 * bytes.len();
                ((bits << spare) as i64 >> spare).to_string()
            }
        }
    }
}

/// The first in a value as gdb prints it.
fn address(reply: &Reply) -> Option<u64> {
    let digits = reply.as_ref().ok()?.text("value").split_once("0x")?.1;
    u64::from_str_radix(digits.split(|it: char| !it.is_ascii_hexdigit()).next()?, 16).ok()
}

/// Those that could be read, from the first on.
fn bytes(reply: &Reply) -> Vec<u8> {
    let block = reply.as_ref().ok().and_then(|it| it.get("memory")?.items().next());
    let block = block.filter(|it| it.text("offset").trim_start_matches(['0', 'x']).is_empty());
    let pairs = block.map_or("", |it| it.text("contents")).as_bytes().chunks(2);
    pairs.map_while(|it| u8::from_str_radix(str::from_utf8(it).ok()?, 16).ok()).collect()
}

fn number(bytes: &[u8], is_big_endian: bool) -> u64 {
    let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
    if is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
}
