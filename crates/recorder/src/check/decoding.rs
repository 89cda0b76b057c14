//! Asks MPI how a datatype was made, and works out its signature and its layout.

use muster_check_steps::Signature;
use muster_datatype::{Datatype, Dimension, Distribution, Order};

use super::dialect::{Combiner, Dialect};
use crate::library::{Abi, ask};

/// A datatype that is nested deeper, or made of more, is not checked.
const MAX_DEPTH: u32 = 32;
const MAX_MEMBERS: u32 = 1 << 20;
/// The longest `MPI_MAX_OBJECT_NAME`.
const NAME_BYTES: usize = 128;

/// The layout is one of plain bytes.
pub unsafe fn decode(handle: usize) -> Option<(Signature, Datatype)> {
    let mut decoder =
        Decoder { abi: Abi::get(), dialect: Dialect::get(), members_left: MAX_MEMBERS };
    // SAFETY: it is a datatype.
    unsafe { decoder.decode(handle, MAX_DEPTH) }
}

struct Decoder {
    abi: &'static Abi,
    dialect: &'static Dialect,
    members_left: u32,
}

impl Decoder {
    unsafe fn decode(&mut self, handle: usize, depth_left: u32) -> Option<(Signature, Datatype)> {
        self.members_left = self.members_left.checked_sub(1).filter(|_| depth_left > 0)?;
        let [mut size, mut lower, mut extent] = [0_i64; 3];
        // SAFETY: it is a datatype, as are those that MPI gives for it.
        let (signature, layout) = unsafe {
            let is_known = ask!(c"PMPI_Type_size_x", handle, &raw mut size)
                && ask!(c"PMPI_Type_get_extent_x", handle, &raw mut lower, &raw mut extent);
            let size = u64::try_from(size).ok().filter(|_| is_known)?;
            match self.envelope(handle)? {
                (combiner @ (Combiner::Named | Combiner::Opaque), _) => {
                    basic(handle, size, combiner == Combiner::Named)?
                }
                (combiner, lengths) => {
                    let (numbers, handles) = self.contents(handle, combiner, lengths)?;
                    let members = Vec::from_iter(handles.into_iter().map(|member| {
                        let decoded = self.decode(member, depth_left - 1);
                        self.free(member);
                        decoded
                    }));
                    let (signatures, layouts): (Vec<_>, Vec<_>) =
                        members.into_iter().collect::<Option<_>>()?;
                    let layout = self.layout(combiner, &numbers, &layouts)?;
                    (signature(combiner, size, &numbers, signatures)?, layout)
                }
            }
        };
        let layout = Datatype::resized(&layout, lower.try_into().ok()?, extent.try_into().ok()?);
        Some((signature, layout.ok().filter(|it| it.size() as i64 == size)?))
    }

    /// How many integers, addresses, large counts and datatypes it was made of.
    unsafe fn envelope(&self, handle: usize) -> Option<(Combiner, [usize; 4])> {
        let (mut wide, mut narrow, mut combiner) = ([0_i64; 4], [0_i32; 4], 0_i32);
        let [a, b, c, d] = wide.each_mut().map(|it| it as *mut i64);
        let [e, f, _, g] = narrow.each_mut().map(|it| it as *mut i32);
        // SAFETY: each takes a datatype and such places. Not every library has the first.
        let is_known = unsafe {
            ask!(c"PMPI_Type_get_envelope_c", handle, a, b, c, d, &raw mut combiner)
                || ask!(c"PMPI_Type_get_envelope", handle, e, f, g, &raw mut combiner)
        };
        let lengths = std::array::from_fn(|it| wide[it].max(narrow[it].into()) as usize);
        Some((self.dialect.combiner(combiner).filter(|_| is_known)?, lengths))
    }

    /// The constructor's numbers, in the order of its arguments, and its datatypes.
    unsafe fn contents(
        &self,
        handle: usize,
        combiner: Combiner,
        [a, b, c, d]: [usize; 4],
    ) -> Option<(Vec<i64>, Vec<usize>)> {
        let (mut integers, mut addresses) = (vec![0_i32; a], vec![0_isize; b]);
        let (mut counts, mut handles) = (vec![0_i64; c], vec![0_usize; d]);
        let (e, f, g, h) = (
            integers.as_mut_ptr(),
            addresses.as_mut_ptr(),
            counts.as_mut_ptr(),
            handles.as_mut_ptr(),
        );
        // SAFETY: the arrays are as long as the envelope says. The second takes 64-bit lengths in one word each.
        let handles = unsafe {
            let is_known = match c {
                0 => ask!(c"PMPI_Type_get_contents", handle, a, b, d, e, f, h),
                _ => {
                    usize::BITS == 64
                        && ask!(c"PMPI_Type_get_contents_c", handle, a, b, c, d, e, f, g, h)
                }
            };
            is_known.then(|| (0..d).map(|it| self.abi.handle_at(h as usize, it)).collect())?
        };
        let leading = match combiner {
            Combiner::Subarray => 1,
            Combiner::Darray => 3,
            _ => 0,
        };
        let mut numbers = Vec::from_iter(integers.into_iter().map(i64::from));
        numbers.splice(leading.min(a)..leading.min(a), counts);
        numbers.extend(addresses.into_iter().map(|it| it as i64));
        Some((numbers, handles))
    }

    /// Of what `MPI_Type_get_contents` has given.
    unsafe fn free(&self, handle: usize) {
        // SAFETY: it is a datatype, and a derived one is the recorder's own.
        unsafe {
            if !matches!(
                self.envelope(handle),
                None | Some((Combiner::Named | Combiner::Opaque, _))
            ) {
                self.abi.by_address(handle, |place| ask!(c"PMPI_Type_free", place));
            }
        }
    }

    fn layout(
        &self,
        combiner: Combiner,
        numbers: &[i64],
        members: &[Datatype],
    ) -> Option<Datatype> {
        let lengths = |from: usize, count: usize| -> Option<Vec<usize>> {
            numbers.get(from..from + count)?.iter().map(|&it| it.try_into().ok()).collect()
        };
        let offsets = |from: usize, count: usize| -> Option<Vec<isize>> {
            numbers.get(from..from + count)?.iter().map(|&it| it.try_into().ok()).collect()
        };
        let (length, offset) = (|at| Some(lengths(at, 1)?[0]), |at| Some(offsets(at, 1)?[0]));
        if combiner == Combiner::Alias {
            return members.first().cloned();
        }
        let (n, old) = (length(0)?, members.first().unwrap_or(Datatype::byte()));
        let order =
            if *numbers.last()? == self.dialect.c_order { Order::C } else { Order::Fortran };
        let made = match combiner {
            Combiner::Contiguous => Datatype::contiguous(n, old),
            Combiner::Vector => Datatype::vector(n, length(1)?, offset(2)?, old),
            Combiner::Hvector => Datatype::hvector(n, length(1)?, offset(2)?, old),
            Combiner::Indexed => Datatype::indexed(&lengths(1, n)?, &offsets(1 + n, n)?, old),
            Combiner::Hindexed => Datatype::hindexed(&lengths(1, n)?, &offsets(1 + n, n)?, old),
            Combiner::IndexedBlock => Datatype::indexed_block(length(1)?, &offsets(2, n)?, old),
            Combiner::HindexedBlock => Datatype::hindexed_block(length(1)?, &offsets(2, n)?, old),
            Combiner::Struct => Datatype::structure(&lengths(1, n)?, &offsets(1 + n, n)?, members),
            Combiner::Subarray => {
                let (sizes, subsizes) = (lengths(1, n)?, lengths(1 + n, n)?);
                Datatype::subarray(&sizes, &subsizes, &lengths(1 + 2 * n, n)?, order, old)
            }
            Combiner::Darray => {
                let count = length(2)?;
                let dimension = |axis| {
                    let field = |field| numbers.get(3 + field * count + axis).copied();
                    let block =
                        Some(field(2)?).filter(|&it| it != self.dialect.default_block_length);
                    let distribution = match (field(1)?, block.map(|it| it as usize)) {
                        (way, block) if way == self.dialect.block => Distribution::Block(block),
                        (way, block) if way == self.dialect.cyclic => Distribution::Cyclic(block),
                        _ => Distribution::None,
                    };
                    Some(Dimension {
                        size: field(0)? as usize,
                        distribution,
                        processes: field(3)? as usize,
                    })
                };
                let dimensions = (0..count).map(dimension).collect::<Option<Vec<_>>>()?;
                Datatype::darray(n, length(1)?, &dimensions, order, old)
            }
            Combiner::Named | Combiner::Opaque | Combiner::Alias => return None,
        };
        made.ok()
    }
}

fn signature(
    combiner: Combiner,
    size: u64,
    numbers: &[i64],
    mut members: Vec<Signature>,
) -> Option<Signature> {
    if combiner == Combiner::Struct {
        let members = members.into_iter().zip(numbers.get(1..)?);
        return Some(Signature::join(members.map(|(it, &count)| it.times(count as u64)).collect()));
    }
    let member = members.pop()?;
    let count = size.checked_div(member.bytes()).unwrap_or(0);
    Some(member.times(count))
}

unsafe fn basic(handle: usize, size: u64, is_named: bool) -> Option<(Signature, Datatype)> {
    let (mut name, mut length, mut lower, mut span) = ([0_u8; NAME_BYTES], 0_i32, 0_i64, 0_i64);
    // SAFETY: it is a datatype, and there is room for any name.
    unsafe {
        let _ = is_named && ask!(c"PMPI_Type_get_name", handle, name.as_mut_ptr(), &raw mut length);
        let _ = ask!(c"PMPI_Type_get_true_extent_x", handle, &raw mut lower, &raw mut span);
    }
    let name = std::str::from_utf8(name.get(..length as usize)?).unwrap_or_default();
    let byte = Datatype::byte();
    if let Some(value) =
        name.strip_suffix("_INT").filter(|it| !["MPI", "MPI_LONG_LONG"].contains(it))
    {
        let value_bytes = size.checked_sub(4)?;
        let pair = vec![Signature::basic(value, value_bytes), Signature::basic("MPI_INT", 4)];
        let layout = Datatype::hindexed(&[value_bytes as usize, 4], &[0, span as isize - 4], byte);
        return Some((Signature::join(pair), layout.ok()?));
    }
    let signature = match name.strip_prefix("MPI_") {
        None | Some("BYTE" | "PACKED") => Signature::untyped(size),
        Some(short) => match short.strip_prefix('2') {
            Some(value) => Signature::basic(&format!("MPI_{value}"), size / 2).times(2),
            None => Signature::basic(name, size),
        },
    };
    Some((signature, Datatype::contiguous(size as usize, byte).ok()?))
}
