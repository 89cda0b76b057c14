//! Message buffers, and packing into them.

use std::ffi::c_int;

use muster_pvm_talk::{Code, Letter, Rank, Tid, XDR};
use muster_transport::{Body, Spares};

use crate::Result;
use crate::encoding::{self, Kind, NATIVE};

/// Its length is an `int`.
const MAX_BYTES: usize = c_int::MAX as usize;

/// Values in the program's memory.
#[derive(Clone, Copy)]
pub struct Values {
    pub kind: Kind,
    start: *mut u8,
    pub count: usize,
    stride: isize,
}

impl Values {
    /// # Safety
    /// They must be there whenever this is used, and writable if anything is unpacked into them.
    #[inline]
    pub unsafe fn new<Item>(
        kind: Kind,
        start: *const Item,
        count: c_int,
        stride: c_int,
    ) -> Result<Values> {
        let count = usize::try_from(count).ok().filter(|&it| it == 0 || !start.is_null());
        let count = count.ok_or(Code::BadParam)?;
        count
            .checked_mul(kind.bytes().max(4))
            .filter(|&it| it / 4 <= MAX_BYTES)
            .ok_or(Code::NoMem)?;
        let start = if count == 0 { std::ptr::dangling_mut() } else { start.cast_mut().cast() };
        Ok(Values {
            kind,
            start,
            count,
            stride: if count > 1 || stride == 0 { stride as isize } else { 1 },
        })
    }

    /// The same kind and count, from so many values further on. They must be contiguous.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn shifted(self, by: usize) -> Values {
        Values { start: self.start.wrapping_add(by * self.kind.bytes()), ..self }
    }

    pub fn start(self) -> *mut u8 {
        self.start
    }

    /// `None` if they are strided.
    #[inline]
    pub fn contiguous<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: the maker vouches for them.
        (self.stride == 1).then(|| unsafe { std::slice::from_raw_parts(self.start, self.bytes()) })
    }

    #[inline]
    fn bytes(self) -> usize {
        self.count * self.kind.bytes()
    }

    fn at(self, position: usize) -> *mut u8 {
        self.start.wrapping_offset(position as isize * self.stride * self.kind.bytes() as isize)
    }

    #[inline]
    fn encode(self, encoding: u32, output: &mut [u8]) -> Result<()> {
        if let Some(values) = self.contiguous() {
            return encoding::encode(self.kind, values, encoding, output);
        }
        let mut gathered = vec![0; self.bytes()];
        for (position, value) in gathered.chunks_exact_mut(self.kind.bytes()).enumerate() {
            // SAFETY: the maker vouches for each.
            unsafe { muster_transport::copy(self.at(position), value.as_mut_ptr(), value.len()) };
        }
        encoding::encode(self.kind, &gathered, encoding, output)
    }

    #[inline]
    fn decode(self, input: &[u8], encoding: u32) -> Result<()> {
        if self.stride == 1 {
            // SAFETY: the maker vouches for them.
            let values = unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes()) };
            return encoding::decode(self.kind, input, encoding, values);
        }
        let mut gathered = vec![0; self.bytes()];
        encoding::decode(self.kind, input, encoding, &mut gathered)?;
        for (position, value) in gathered.chunks_exact(self.kind.bytes()).enumerate() {
            // SAFETY: the maker vouches for each.
            unsafe { muster_transport::copy(value.as_ptr(), self.at(position), value.len()) };
        }
        Ok(())
    }
}

/// All of a message but its body.
#[derive(Clone, Copy, Default)]
pub struct Envelope {
    pub source: Tid,
    /// The sender's, unless the message is the machine's own.
    pub rank: Option<Rank>,
    pub destination: Tid,
    pub tag: i32,
    pub context: i32,
    pub wait_id: i32,
    pub encoding: u32,
}

#[derive(Default)]
pub struct Buffer {
    pub envelope: Envelope,
    pub body: Body,
    /// How much has been unpacked.
    pub cursor: usize,
    /// With `PvmDataInPlace`, what is read only as it is sent, and its place in the body.
    pub in_place: Option<Vec<(usize, Values)>>,
    /// Whether it waits for a receive.
    pub is_queued: bool,
}

impl Buffer {
    /// For `PvmDataDefault` and its like.
    pub fn new(style: c_int) -> Result<Buffer> {
        let encoding = *[XDR, NATIVE, NATIVE].get(style as usize).ok_or(Code::BadParam)?;
        let envelope = Envelope { encoding, ..Envelope::default() };
        Ok(Buffer { envelope, in_place: (style == 2).then(Vec::new), ..Buffer::default() })
    }

    #[inline]
    pub fn pack(&mut self, values: Values, spares: &mut Spares) -> Result<()> {
        // `pvm_packf` gives that stride for a value that will not last.
        let pieces = self.in_place.as_mut().filter(|_| values.stride != 0);
        let Some(pieces) = pieces else { return self.pack_now(values, spares) };
        let start = self.body.len();
        (start + values.bytes() <= MAX_BYTES).then_some(()).ok_or(Code::NoMem)?;
        pieces.push((start, values));
        self.body.grow(values.bytes(), spares);
        Ok(())
    }

    /// Even if the buffer is in place.
    #[inline]
    pub fn pack_now(&mut self, values: Values, spares: &mut Spares) -> Result<()> {
        let (start, encoding) = (self.body.len(), self.envelope.encoding);
        let length = values.count * values.kind.bytes_in(encoding);
        let padded = Some(encoding::padded(length, encoding)).filter(|it| start + it <= MAX_BYTES);
        let (output, padding) =
            self.body.grow(padded.ok_or(Code::NoMem)?, spares).split_at_mut(length);
        padding.fill(0);
        values.encode(encoding, output).inspect_err(|_| self.body.truncate(start))
    }

    pub fn pack_ints(&mut self, numbers: &[c_int], spares: &mut Spares) -> Result<()> {
        // SAFETY: they are read at once.
        self.pack_now(
            unsafe { Values::new(Kind::INT, numbers.as_ptr(), numbers.len() as c_int, 1) }?,
            spares,
        )
    }

    /// With their length before them, as a string has.
    pub fn pack_counted(&mut self, bytes: &[u8], spares: &mut Spares) -> Result<()> {
        let length = bytes.len().try_into().or(Err(Code::NoMem))?;
        self.pack_ints(&[length], spares)?;
        // SAFETY: they are read at once.
        self.pack_now(unsafe { Values::new(Kind::BYTE, bytes.as_ptr(), length, 1) }?, spares)
    }

    #[inline]
    pub fn unpack(&mut self, values: Values) -> Result<()> {
        let encoding = self.envelope.encoding;
        values.decode(self.take(values.count * values.kind.bytes_in(encoding))?, encoding)
    }

    pub fn unpack_ints<const COUNT: usize>(&mut self) -> Result<[c_int; COUNT]> {
        let mut numbers = [0; COUNT];
        // SAFETY: they are written at once.
        self.unpack(unsafe { Values::new(Kind::INT, numbers.as_mut_ptr(), COUNT as c_int, 1) }?)?;
        Ok(numbers)
    }

    pub fn unpack_counted(&mut self) -> Result<&[u8]> {
        let [length] = self.unpack_ints()?;
        self.take(length.try_into().or(Err(Code::BadMsg))?)
    }

    /// As many of `values` as there are left.
    pub fn unpack_some(&mut self, values: Values) -> Result<()> {
        let left = (self.body.len() - self.cursor) / values.kind.bytes_in(self.envelope.encoding);
        self.unpack(Values { count: values.count.min(left), ..values })
    }

    /// The body as it is now.
    #[inline]
    pub fn contents(&mut self) -> &[u8] {
        match self.in_place.as_deref() {
            Some([(_, only)]) if only.bytes() == self.body.len() && only.stride == 1 => {
                only.contiguous().unwrap_or_default()
            }
            _ => self.settle(),
        }
    }

    /// Reads what was left in place.
    #[inline]
    pub fn settle(&mut self) -> &[u8] {
        for &(start, values) in self.in_place.iter().flatten() {
            let _ = values.encode(NATIVE, &mut self.body[start..][..values.bytes()]);
        }
        &self.body
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&[u8]> {
        let bytes = self.body[self.cursor..].get(..length).ok_or(Code::NoData)?;
        let end = self.cursor + encoding::padded(length, self.envelope.encoding);
        self.cursor = end.min(self.body.len());
        Ok(bytes)
    }
}

impl Envelope {
    pub fn into_letter(self, body: &[u8]) -> Letter {
        let Envelope { source: from, rank, tag, context, wait_id, encoding, .. } = self;
        Letter { from, rank, tag, context, wait_id, encoding, body: body.to_vec() }
    }
}

impl From<Letter> for Buffer {
    fn from(
        Letter { from: source, rank, tag, context, wait_id, encoding, body }: Letter,
    ) -> Buffer {
        let envelope = Envelope { source, rank, destination: 0, tag, context, wait_id, encoding };
        Buffer { envelope, body: body.into(), ..Buffer::default() }
    }
}

/// Numbers count from 1, and 0 is none.
#[derive(Default)]
pub struct Buffers {
    slots: Vec<Option<Buffer>>,
    vacant: Vec<c_int>,
    pub sending: c_int,
    pub receiving: c_int,
    pub spares: Spares,
}

impl Buffers {
    #[inline]
    pub fn add(&mut self, buffer: Buffer) -> c_int {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as c_int
        });
        self.slots[id as usize - 1] = Some(buffer);
        id
    }

    #[inline]
    pub fn get(&mut self, id: c_int) -> Result<&mut Buffer> {
        self.with_spares(id).map(|(buffer, _)| buffer)
    }

    #[inline]
    pub fn with_spares(&mut self, id: c_int) -> Result<(&mut Buffer, &mut Spares)> {
        let position = usize::try_from(id.saturating_sub(1)).or(Err(Code::BadParam))?;
        let buffer =
            self.slots.get_mut(position).and_then(Option::as_mut).ok_or(Code::NoSuchBuf)?;
        Ok((buffer, &mut self.spares))
    }

    #[inline]
    pub fn for_packing(&mut self) -> Result<(&mut Buffer, &mut Spares)> {
        self.with_spares(self.sending).or(Err(Code::NoBuf))
    }

    #[inline]
    pub fn for_unpacking(&mut self) -> Result<&mut Buffer> {
        self.get(self.receiving).or(Err(Code::NoBuf))
    }

    #[inline]
    pub fn remove(&mut self, id: c_int) -> Result<Buffer> {
        self.get(id)?;
        self.vacant.push(id);
        for active in [&mut self.sending, &mut self.receiving] {
            *active = if *active == id { 0 } else { *active };
        }
        self.slots[id as usize - 1].take().ok_or(Code::NoSuchBuf)
    }

    /// Frees the receive buffer, unless the program has looked into a message that it has only probed for.
    #[inline]
    pub fn let_go_of_received(&mut self) {
        if self.for_unpacking().is_ok_and(|it| !it.is_queued) {
            self.free(self.receiving);
        }
        self.receiving = 0;
    }

    /// If there is such a one.
    #[inline]
    pub fn free(&mut self, id: c_int) {
        self.remove(id).into_iter().for_each(|buffer| self.spares.recycle(buffer.body));
    }
}
