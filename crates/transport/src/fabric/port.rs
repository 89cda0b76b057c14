//! One reliable-datagram endpoint of libfabric, behind a safe interface.
//!
//! Datagrams go from and to a fixed set of slots. That meets what providers for real adapters demand:
//! the slots are registered once, each has a context for the provider's use, and no peer is given
//! access to any memory.

use super::interface::*;
use super::library::{Error, Offer};
use std::ffi::{c_int, c_void};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

/// The longest that rxm, which serves verbs and tcp, sends without a handshake.
pub const DATAGRAM_BYTES: usize = 16 << 10;

const RECEIVING_SLOTS: usize = 64;
pub const SENDING_SLOTS: usize = 128;
const SLOTS: usize = RECEIVING_SLOTS + SENDING_SLOTS;

/// More than any provider's address takes.
const NAME_BYTES: usize = 256;

/// Completions are taken so many at a time.
const BATCH: usize = 16;

/// A `struct fi_context2`.
type Scratch = [usize; 8];

/// A peer's place in the address vector.
#[derive(Clone, Copy)]
pub struct Route(u64);

pub enum Event<'a> {
    Arrived(&'a [u8]),
    /// The datagram with this label has left, or has failed for this reason.
    Sent {
        label: u32,
        failure: Option<String>,
    },
}

pub struct Port {
    offer: Offer,
    fabric: *mut Fabric,
    vector: *mut Vector,
    queue: *mut Queue,
    endpoint: *mut Endpoint,
    /// All that is open, in the order in which it may be closed from the back.
    objects: Vec<*mut Object>,
    descriptor: *mut c_void,
    wait_descriptor: Option<c_int>,
    /// The provider uses both behind our back, so they are reached only through these pointers.
    memory: *mut [u8],
    scratch: *mut [Scratch],
    labels: [u32; SLOTS],
    free: Vec<usize>,
    unposted: Vec<usize>,
}

impl Port {
    pub fn open(offer: Offer, peers: usize) -> Result<Self, Error> {
        let mut port = Self {
            offer,
            fabric: null_mut(),
            vector: null_mut(),
            queue: null_mut(),
            endpoint: null_mut(),
            objects: Vec::new(),
            descriptor: null_mut(),
            wait_descriptor: None,
            memory: Box::into_raw(vec![0; SLOTS * DATAGRAM_BYTES].into_boxed_slice()),
            scratch: Box::into_raw(vec![Scratch::default(); SLOTS].into_boxed_slice()),
            labels: [0; SLOTS],
            free: (RECEIVING_SLOTS..SLOTS).collect(),
            unposted: (0..RECEIVING_SLOTS).collect(),
        };
        let (library, info) = (port.offer.library, port.offer.info);
        // SAFETY: each call gets objects that earlier ones have opened, and attributes in which zero
        // leaves a choice to the provider.
        unsafe {
            port.fabric = port.make("open the fabric", |made| {
                (library.fabric)((*info).fabric_attr, made, null_mut())
            })?;
            let fabric = port.fabric;
            let domain = port.make("open the adapter", |made| {
                ((*(*fabric).ops).domain)(fabric, info, made, null_mut())
            })?;
            let operations = &*(*domain).ops;
            let mut table = VectorAttributes {
                r#type: (*(*info).domain_attr).av_type,
                count: peers,
                ..std::mem::zeroed()
            };
            port.vector = port.make("make an address vector", |made| {
                (operations.av_open)(domain, &mut table, made, null_mut())
            })?;
            port.open_queue(domain)?;
            port.endpoint = port.make("open an endpoint", |made| {
                (operations.endpoint)(domain, info, made, null_mut())
            })?;
            port.enable(
                port.endpoint.cast(),
                &[(port.vector.cast(), 0), (port.queue.cast(), FI_SEND | FI_RECV)],
            )?;
            port.register(domain)?;
        }
        port.post_receives()?;
        Ok(port)
    }

    /// Keeps an object that `open` makes, to close it later. All of them start with an [`Object`].
    fn make<T>(
        &mut self,
        action: &'static str,
        open: impl FnOnce(*mut *mut T) -> c_int,
    ) -> Result<*mut T, Error> {
        let mut made = null_mut();
        self.offer.library.check(action, open(&mut made) as isize)?;
        self.objects.push(made.cast());
        Ok(made)
    }

    /// Some providers, efa and opx among them, have no descriptor to sleep on.
    unsafe fn open_queue(&mut self, domain: *mut Domain) -> Result<(), Error> {
        // SAFETY: the domain is open, and `FI_GETWAIT` stores an `int` for a queue with `FI_WAIT_FD`.
        unsafe {
            let mut open = |wait_obj| {
                let mut queue = QueueAttributes {
                    size: 2 * SLOTS,
                    format: FI_CQ_FORMAT_MSG,
                    wait_obj,
                    ..std::mem::zeroed()
                };
                self.make("make a completion queue", |made| {
                    ((*(*domain).ops).cq_open)(domain, &mut queue, made, null_mut())
                })
            };
            let Ok(queue) = open(FI_WAIT_FD) else {
                self.queue = open(FI_WAIT_NONE)?;
                return Ok(());
            };
            let mut descriptor: c_int = -1;
            let code = ((*(*queue).fid.ops).control)(
                queue.cast(),
                FI_GETWAIT,
                (&raw mut descriptor).cast(),
            );
            (self.queue, self.wait_descriptor) =
                (queue, (code == 0 && descriptor >= 0).then_some(descriptor));
        }
        Ok(())
    }

    /// Binds an open object to others, and enables it.
    unsafe fn enable(
        &self,
        object: *mut Object,
        others: &[(*mut Object, u64)],
    ) -> Result<(), Error> {
        let check = |code: c_int| self.offer.library.check("enable an endpoint", code as isize);
        // SAFETY: the caller's objects are open.
        unsafe {
            for &(other, flags) in others {
                check(((*(*object).ops).bind)(object, other, flags))?;
            }
            check(((*(*object).ops).control)(object, FI_ENABLE, null_mut()))
        }
    }

    /// Only some providers demand this, but others would register or copy each datagram themselves.
    unsafe fn register(&mut self, domain: *mut Domain) -> Result<(), Error> {
        let (start, length) = (self.memory.cast(), self.memory.len());
        // SAFETY: the domain and the endpoint are open, and the memory outlasts the registration.
        unsafe {
            let registration =
                self.make("register 3 MiB of memory, which `ulimit -l` must allow", |made| {
                    ((*(*domain).mr).reg)(
                        domain.cast(),
                        start,
                        length,
                        FI_SEND | FI_RECV,
                        0,
                        0,
                        0,
                        made,
                        null_mut(),
                    )
                })?;
            // The endpoint is closed first, since until then its receives use the memory.
            let last = self.objects.len() - 1;
            self.objects.swap(last - 1, last);
            if (*(*self.offer.info).domain_attr).mr_mode & FI_MR_ENDPOINT != 0 {
                self.enable(registration.cast(), &[(self.endpoint.cast(), 0)])?;
            }
            self.descriptor = (*registration).mem_desc;
        }
        Ok(())
    }

    /// What another port needs to reach this one.
    pub fn name(&self) -> Result<Vec<u8>, Error> {
        let mut name = vec![0; NAME_BYTES];
        let mut length = name.len();
        // SAFETY: the endpoint is open, and `name` has that length.
        let code = unsafe {
            ((*(*self.endpoint).cm).getname)(self.endpoint.cast(), name.as_mut_ptr(), &mut length)
        };
        self.offer.library.check("name its endpoint", code as isize)?;
        name.truncate(length);
        Ok(name)
    }

    /// Takes note of the [`Self::name`] of a port of the same provider.
    pub fn insert(&mut self, name: &[u8]) -> Result<Route, Error> {
        // The provider reads as much as it expects a name to have.
        let (mut padded, mut route) = ([0u64; NAME_BYTES / 8], FI_ADDR_UNSPEC);
        // SAFETY: the vector is open, and no name is longer than `padded`.
        let inserted = unsafe {
            std::ptr::copy(name.as_ptr(), padded.as_mut_ptr().cast(), name.len().min(NAME_BYTES));
            ((*(*self.vector).ops).insert)(
                self.vector,
                padded.as_ptr().cast(),
                1,
                &mut route,
                0,
                null_mut(),
            )
        };
        let code = if inserted == 0 { -libc::EADDRNOTAVAIL } else { inserted };
        self.offer.library.check("use its address", code as isize).map(|()| Route(route))
    }

    /// Sends what `fill` writes, which returns its length. Returns false if that has to wait.
    pub fn send(
        &mut self,
        to: Route,
        label: u32,
        fill: impl FnOnce(&mut [u8]) -> usize,
    ) -> Result<bool, Error> {
        let Some(&slot) = self.free.last() else { return Ok(false) };
        let (start, context) = self.slot(slot);
        // SAFETY: a free slot is ours alone, and then the provider's until its completion.
        let code = unsafe {
            let length =
                fill(std::slice::from_raw_parts_mut(start, DATAGRAM_BYTES)).min(DATAGRAM_BYTES);
            ((*(*self.endpoint).msg).send)(
                self.endpoint,
                start,
                length,
                self.descriptor,
                to.0,
                context,
            )
        };
        if code == -FI_EAGAIN {
            return Ok(false);
        }
        self.offer.library.check("send", code)?;
        self.labels[slot] = label;
        self.free.pop();
        Ok(true)
    }

    /// Lets the provider work, and reports what has happened. Returns whether anything has.
    pub fn poll(&mut self, mut on_event: impl FnMut(Event<'_>)) -> Result<bool, Error> {
        let mut batch = [const { Completion { op_context: null_mut(), flags: 0, len: 0 } }; BATCH];
        // SAFETY: the queue is open, has this format, and `batch` has that length.
        let count = unsafe { ((*(*self.queue).ops).read)(self.queue, batch.as_mut_ptr(), BATCH) };
        if count == -FI_EAVAIL {
            // Later releases have more fields, which are given room.
            // SAFETY: the queue is open, and zeroes are a valid `Failure`.
            let (code, failure) = unsafe {
                let mut room: [Failure; 2] = std::mem::zeroed();
                (((*(*self.queue).ops).readerr)(self.queue, room.as_mut_ptr(), 0), room)
            };
            if code > 0 {
                let reason = self.offer.library.explain(failure[0].err.abs());
                self.complete(failure[0].op_context, Err(reason), &mut on_event);
            }
        } else if count != -FI_EAGAIN {
            self.offer.library.check("read its completion queue", count)?;
            for completion in &batch[..count as usize] {
                self.complete(completion.op_context, Ok(completion.len), &mut on_event);
            }
        }
        self.post_receives()?;
        Ok(count != -FI_EAGAIN && count != 0)
    }

    fn complete(
        &mut self,
        context: *mut c_void,
        outcome: Result<usize, String>,
        on_event: &mut impl FnMut(Event<'_>),
    ) {
        match context.addr().wrapping_sub(self.scratch.addr()) / size_of::<Scratch>() {
            slot @ ..RECEIVING_SLOTS => {
                // A receive fails when a stranger sends too much or breaks off, which harms nobody.
                if let Ok(length @ ..=DATAGRAM_BYTES) = outcome {
                    // SAFETY: the slot is ours again until it is posted.
                    on_event(Event::Arrived(unsafe {
                        std::slice::from_raw_parts(self.slot(slot).0, length)
                    }));
                }
                self.unposted.push(slot);
            }
            slot @ RECEIVING_SLOTS..SLOTS => {
                self.free.push(slot);
                on_event(Event::Sent { label: self.labels[slot], failure: outcome.err() });
            }
            // The provider's own trouble, with no transfer of ours.
            _ => {}
        }
    }

    fn post_receives(&mut self) -> Result<(), Error> {
        while let Some(&slot) = self.unposted.last() {
            let (start, context) = self.slot(slot);
            // SAFETY: the slot is the provider's until its completion.
            let code = unsafe {
                ((*(*self.endpoint).msg).recv)(
                    self.endpoint,
                    start,
                    DATAGRAM_BYTES,
                    self.descriptor,
                    FI_ADDR_UNSPEC,
                    context,
                )
            };
            if code == -FI_EAGAIN {
                break;
            }
            self.offer.library.check("receive", code)?;
            self.unposted.pop();
        }
        Ok(())
    }

    fn slot(&self, slot: usize) -> (*mut u8, *mut c_void) {
        (
            self.memory.cast::<u8>().wrapping_add(slot * DATAGRAM_BYTES),
            self.scratch.cast::<Scratch>().wrapping_add(slot).cast(),
        )
    }

    /// What becomes readable at the next event after [`Self::may_sleep`], if the provider has that.
    pub fn wait_descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the queue keeps it open as long as the port is borrowed.
        self.wait_descriptor.map(|descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) })
    }

    /// Arms the descriptor, or returns false if there is work to do first.
    pub fn may_sleep(&mut self) -> bool {
        let mut queue = self.queue.cast();
        // SAFETY: the fabric and the queue are open.
        unsafe {
            let trywait = (*(*self.fabric).ops).trywait.filter(|_| self.wait_descriptor.is_some());
            trywait.is_none_or(|trywait| trywait(self.fabric, &mut queue, 1) as isize != -FI_EAGAIN)
        }
    }
}

// SAFETY: `FI_THREAD_DOMAIN` lets any thread make calls, one at a time, and a port is not `Sync`.
unsafe impl Send for Port {}

impl Drop for Port {
    fn drop(&mut self) {
        // SAFETY: each object is open, and those that use it are closed before it. With the endpoint
        // closed, the provider has let go of the memory.
        unsafe {
            if self.objects.iter().rev().all(|&object| ((*(*object).ops).close)(object) == 0) {
                drop((Box::from_raw(self.memory), Box::from_raw(self.scratch)));
            }
        }
    }
}
