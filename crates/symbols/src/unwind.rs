//! Follows another process's stack by the tables that C++'s exceptions use. It needs no frame pointers.

use std::io::Cursor;

use foldhash::HashMap;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, Encoding, EvaluationResult, Location,
    ParsedEhFrameHdr, Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
    Value,
};

use crate::Maps;
use crate::image::{Bytes, Image, Segments};

const MAX_STEPS: usize = 200_000;
const MAX_ADDRESSES: usize = 512;
/// Of one call that recurs, so many are kept.
const MAX_REPEATS: usize = 3;
/// The kernel's own code in each process, which is in no file.
const KERNELS_CODE: &str = "[vdso]";
const WORD_BYTES: usize = size_of::<usize>();

/// A stopped thread of a program for this processor.
pub struct Thread {
    /// The instruction that it is at.
    pub counter: u64,
    /// By DWARF's numbers.
    pub registers: Vec<Option<u64>>,
    /// The number of the stack pointer among those.
    pub stack_pointer: usize,
}

/// Fills a buffer from an address of the process, and says whether it could.
pub type Memory<'a> = &'a dyn Fn(u64, &mut [u8]) -> bool;

struct Tables {
    segments: Segments,
    bases: BaseAddresses,
    frames: EhFrame<Bytes>,
    index: Option<ParsedEhFrameHdr<Bytes>>,
}

/// The tables that have been read.
#[derive(Default)]
pub struct Unwinder(HashMap<String, Option<Tables>>);

impl Unwinder {
    /// An address within each call that has not returned, innermost first.
    pub fn walk(&mut self, mut thread: Thread, maps: &Maps, memory: Memory) -> Vec<u64> {
        let (mut addresses, mut context) = (Vec::new(), UnwindContext::new());
        let mut address = thread.counter;
        for _ in 0..MAX_STEPS {
            if !addresses.ends_with(&[address; MAX_REPEATS]) {
                addresses.push(address);
            }
            let mut step = || {
                let (path, offset) = maps.locate(address)?;
                if !self.0.contains_key(path) {
                    self.0.insert(path.to_owned(), Tables::read(path, maps, memory));
                }
                self.0[path].as_ref()?.step(offset, &mut thread, memory, &mut context)
            };
            match step() {
                Some(next) if addresses.len() < MAX_ADDRESSES => address = next,
                _ => break,
            }
        }
        addresses
    }
}

impl Tables {
    fn read(path: &str, maps: &Maps, memory: Memory) -> Option<Tables> {
        let mut image = if path == KERNELS_CODE {
            let range = maps.range_of(path)?;
            let mut bytes = vec![0; (range.end - range.start) as usize];
            memory(range.start, &mut bytes).then_some(())?;
            Image::read(Box::new(Cursor::new(bytes)))?
        } else {
            Image::open(maps.file_for(path))?
        };
        let ((start, frames), (index_start, index)) =
            (image.section(".eh_frame"), image.section(".eh_frame_hdr"));
        let bases = BaseAddresses::default().set_eh_frame(start).set_eh_frame_hdr(index_start);
        let index = EhFrameHdr::from(index).parse(&bases, WORD_BYTES as u8).ok();
        let mut frames = EhFrame::from(frames);
        if cfg!(target_arch = "aarch64") {
            frames.set_vendor(gimli::Vendor::AArch64);
        }
        Some(Tables { segments: image.segments(), bases, frames, index })
    }

    /// Makes `thread` its caller, and returns the address to look that up by.
    fn step(
        &self,
        offset: u64,
        thread: &mut Thread,
        memory: Memory,
        context: &mut UnwindContext<usize>,
    ) -> Option<u64> {
        let (address, frames) = (self.segments.address_of(offset)?, &self.frames);
        let entry = match self.index.as_ref().and_then(ParsedEhFrameHdr::table) {
            Some(table) => {
                table.fde_for_address(frames, &self.bases, address, EhFrame::cie_from_offset)
            }
            None => frames.fde_for_address(&self.bases, address, EhFrame::cie_from_offset),
        };
        let entry = entry.ok()?;
        let row = entry.unwind_info_for_address(frames, &self.bases, context, address).ok()?;
        let frame = Frame { tables: self, thread, memory, encoding: entry.cie().encoding() };
        let base = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                frame.register(*register)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => frame.evaluate(expression, None)?,
        };
        let mut registers = thread.registers.clone();
        // On s390x the base is not the caller's stack pointer, and a rule follows if that has moved.
        if !cfg!(target_arch = "s390x") {
            registers[thread.stack_pointer] = Some(base);
        }
        let link = entry.cie().return_address_register();
        // Where a call leaves its return address in a register, the innermost frame may have no rule for it.
        let is_link_kept = cfg!(not(any(target_arch = "x86_64", target_arch = "x86")));
        *registers.get_mut(usize::from(link.0))? = frame.register(link).filter(|_| is_link_kept);
        for (register, rule) in row.registers() {
            if let Some(place) = registers.get_mut(usize::from(register.0)) {
                *place = frame.restore(*register, rule, base);
            }
        }
        // The upper bits of an aarch64's may hold a signature.
        let mask = if cfg!(target_arch = "aarch64") { (1 << 48) - 1 } else { u64::MAX };
        let counter = registers[usize::from(link.0)]? & mask;
        let has_moved = counter != thread.counter
            || registers[thread.stack_pointer] != thread.registers[thread.stack_pointer];
        (thread.counter, thread.registers) = (counter, registers);
        // A return address may be that of the next line, or of the next function.
        (has_moved && counter != 0).then(|| counter - u64::from(!entry.is_signal_trampoline()))
    }
}

struct Frame<'a> {
    tables: &'a Tables,
    thread: &'a Thread,
    memory: Memory<'a>,
    encoding: Encoding,
}

impl Frame<'_> {
    fn register(&self, register: Register) -> Option<u64> {
        *self.thread.registers.get(usize::from(register.0))?
    }

    fn word_at(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; WORD_BYTES];
        (self.memory)(address, &mut bytes).then(|| usize::from_ne_bytes(bytes) as u64)
    }

    fn restore(&self, register: Register, rule: &RegisterRule<usize>, base: u64) -> Option<u64> {
        match rule {
            RegisterRule::SameValue => self.register(register),
            RegisterRule::Offset(offset) => self.word_at(base.wrapping_add_signed(*offset)),
            RegisterRule::ValOffset(offset) => Some(base.wrapping_add_signed(*offset)),
            RegisterRule::Register(other) => self.register(*other),
            RegisterRule::Expression(it) => self.word_at(self.evaluate(it, Some(base))?),
            RegisterRule::ValExpression(it) => self.evaluate(it, Some(base)),
            _ => None,
        }
    }

    fn evaluate(&self, expression: &UnwindExpression<usize>, base: Option<u64>) -> Option<u64> {
        let mut evaluation = expression.get(&self.tables.frames).ok()?.evaluation(self.encoding);
        evaluation.set_max_iterations(1000);
        base.into_iter().for_each(|base| evaluation.set_initial_value(base));
        let mut outcome = evaluation.evaluate();
        loop {
            outcome = match outcome.ok()? {
                EvaluationResult::Complete => break,
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.word_at(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.register(register)?))
                }
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
