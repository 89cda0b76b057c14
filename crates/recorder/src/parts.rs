//! Works out from a call's arguments which messages it has dealt with.
//!
//! That is done after the call, which keeps it off a message's way and lets MPI refuse wrong arguments first.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use muster_trace::{Act, Part, Pattern};

use crate::communicators::{self, Communicator, GENERATION};
use crate::hook::{Data, Form, Holder, Hook, Role, Words};
use crate::library::{Abi, Status, ask};
use crate::memo::Memo;
use crate::requests::{Request, Requests};

const NOTHING: Part = Part { act: Act::Miss, communicator: 0, peer: -1, tag: 0, bytes: 0 };

/// One thread's room for that.
#[derive(Default)]
pub struct Workbench {
    parts: Vec<Part>,
    /// For a program that wants none.
    statuses: Vec<Status>,
    /// The requests as they were, since MPI clears those that finish.
    requests: Vec<usize>,
    closing: Option<Arc<Communicator>>,
    /// The next two hold while this is the [`GENERATION`].
    generation: u32,
    holders: Memo<Arc<Communicator>>,
    sizes: Memo<u64>,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    hook: &'a Hook,
    words: &'a Words,
    abi: &'a Abi,
}

impl Call<'_> {
    fn word(&self, position: Option<u8>) -> Option<usize> {
        position.map(|position| self.words[usize::from(position)])
    }

    fn number(&self, position: Option<u8>) -> Option<i32> {
        self.word(position).map(|word| word as i32)
    }

    /// An `int` that it has written, or one of several.
    unsafe fn output(&self, position: Option<u8>, index: usize) -> Option<i32> {
        // SAFETY: the call has written it.
        self.word(position).map(|address| unsafe { *(address as *const i32).add(index) })
    }

    /// The sum of `length` counts, or else the only one.
    unsafe fn count(&self, data: Data, length: usize) -> u64 {
        let word = &self.words[usize::from(data.count)..];
        // SAFETY: the call has read as many. A 64-bit count fills two words where they are narrow.
        let count = unsafe {
            match (data.has_counts, self.hook.is_large) {
                (false, false) => i64::from(word[0] as i32),
                (false, true) => word.as_ptr().cast::<i64>().read_unaligned(),
                (true, false) => {
                    (0..length).map(|it| i64::from(*(word[0] as *const i32).add(it))).sum()
                }
                (true, true) => (0..length).map(|it| *(word[0] as *const i64).add(it)).sum(),
            }
        };
        count.max(0) as u64
    }
}

impl Workbench {
    /// Keeps what the call will destroy, and gives it statuses if it has none.
    #[inline(always)]
    pub unsafe fn prepare(&mut self, hook: &Hook, words: &mut Words) {
        let takes_requests =
            matches!(hook.role, Role::Complete | Role::Start | Role::Cancel | Role::FreeRequest);
        let mut count = 1;
        if takes_requests {
            let call = Call { hook, words, abi: Abi::get() };
            let array = call.word(hook.requests).unwrap_or(0);
            count =
                if array == 0 { 0 } else { call.number(hook.length).unwrap_or(1).max(0) as usize };
            self.requests.clear();
            // SAFETY: the array has so many.
            self.requests.extend((0..count).map(|it| unsafe { call.abi.handle_at(array, it) }));
        }
        if let Some((kind, position)) = hook.closed.filter(|_| hook.role == Role::Close) {
            let (abi, place) =
                (Abi::get(), Some(words[usize::from(position)]).filter(|&it| it != 0));
            // SAFETY: it is the address of a handle.
            self.closing = place
                .and_then(|it| unsafe { communicators::find(abi, kind, abi.holder_at(kind, it)) });
        }
        if let Some(position) = hook.status.filter(|_| takes_requests || hook.source.is_some())
            && words[usize::from(position)] == Abi::get().no_status
        {
            self.statuses.resize(self.statuses.len().max(count).max(1), Status::default());
            words[usize::from(position)] = self.statuses.as_mut_ptr() as usize;
        }
    }

    /// For a call that has done its work.
    #[inline(always)]
    pub unsafe fn describe(&mut self, hook: &Hook, words: &Words) -> &[Part] {
        self.parts.clear();
        if hook.role != Role::Plain || hook.created.is_some() {
            // SAFETY: the hook says what each word is.
            unsafe { self.find_parts(Call { hook, words, abi: Abi::get() }) };
        }
        &self.parts
    }

    #[inline(always)]
    unsafe fn find_parts(&mut self, call: Call) -> Option<()> {
        let Call { hook, words, abi } = call;
        // SAFETY: the hook says what each word is.
        unsafe {
            if call.output(hook.flag.filter(|_| hook.role != Role::Plain), 0) == Some(0) {
                self.parts.push(NOTHING);
                return None;
            }
            hook.created.map(|created| self.learn(call, created));
            match hook.role {
                Role::Plain | Role::Control => {}
                Role::Init | Role::SessionInit => {
                    self.parts.push(Part { act: Act::Join, ..NOTHING });
                    match hook.role {
                        Role::Init => communicators::learn_world(abi),
                        _ => communicators::learn_world_of_session(abi, abi.handle_at(words[2], 0)),
                    }
                }
                Role::Finalize => self.parts.push(Part { act: Act::Leave, ..NOTHING }),
                Role::Message | Role::Probe => self.describe_message(call)?,
                Role::Collective(pattern) => self.describe_collective(call, pattern)?,
                Role::Access | Role::Transfer => {
                    let act = if hook.role == Role::Access { Act::Access } else { Act::Transfer };
                    let (communicator, bytes) =
                        (self.holder(call)?.number, self.bytes(call, hook.sent, 0));
                    let peer = call.number(hook.target).unwrap_or(-1).max(-1);
                    self.parts.push(Part { act, communicator, peer, tag: 0, bytes });
                }
                Role::Close => {
                    let communicator = self.closing.take()?.number;
                    self.parts.push(Part { act: Act::Collective, communicator, ..NOTHING });
                }
                Role::Complete => self.describe_completion(call),
                Role::Start => {
                    let mut requests = Requests::lock();
                    for &handle in &self.requests {
                        requests.get(handle).into_iter().for_each(|it| start(it, &mut self.parts));
                    }
                }
                Role::Cancel => Requests::lock().get(self.requests[0])?.may_be_cancelled = true,
                Role::FreeRequest => drop(Requests::lock().remove(self.requests[0])),
                Role::FreeDatatype => drop(GENERATION.fetch_add(1, Relaxed)),
            }
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn learn(&mut self, call: Call, (kind, position): (Holder, u8)) -> Option<()> {
        let place = call.words[usize::from(position)];
        // SAFETY: the call has written a handle there.
        unsafe {
            let handle = call.abi.holder_at(kind, place);
            // One that a request is to make cannot be asked yet.
            match kind == Holder::Communicator && call.hook.form == Form::Blocking {
                true => drop(communicators::learn(call.abi, handle)),
                false => communicators::derive(kind, handle, self.holder(call)?),
            }
        }
        Some(())
    }

    #[inline(always)]
    unsafe fn describe_message(&mut self, call: Call) -> Option<()> {
        let Call { hook, abi, .. } = call;
        // SAFETY: the hook says what each word is.
        unsafe {
            let base = Part { communicator: self.holder(call)?.number, ..NOTHING };
            let is_whole = hook.form == Form::Blocking;
            let sent = call.number(hook.target).filter(|&peer| peer >= 0).map(|peer| Part {
                act: if is_whole { Act::Send } else { Act::StartSend },
                peer,
                tag: call.number(hook.send_tag).unwrap_or(0),
                bytes: self.bytes(call, hook.sent, 0),
                ..base
            });
            let source =
                call.number(hook.source).filter(|&peer| peer >= 0 || peer == abi.any_source);
            let received = source.map(|peer| match call.word(hook.status) {
                Some(status) => {
                    let (peer, tag, bytes) = abi.message(status);
                    let act = if hook.role == Role::Probe { Act::Probe } else { Act::Receive };
                    Part { act, peer, tag, bytes, ..base }
                }
                None => {
                    let tag = call.number(hook.receive_tag).unwrap_or(0).max(-1);
                    Part { act: Act::StartReceive, peer: peer.max(-1), tag, ..base }
                }
            });
            match is_whole {
                true => self.parts.extend([sent, received].into_iter().flatten()),
                false => self.remember(call, [sent, received], None),
            }
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn describe_collective(&mut self, call: Call, pattern: Pattern) -> Option<()> {
        let hook = call.hook;
        // SAFETY: only the arguments that count at this rank are read.
        unsafe {
            let holder = self.holder(call)?;
            let (size, root) = (holder.size(), call.number(hook.target));
            let (communicator, deferred) =
                (holder.number, (hook.form != Form::Blocking).then(|| Arc::clone(holder)));
            holder.collective_count.fetch_add(deferred.is_none().into(), Relaxed);
            let mut data = [hook.sent, hook.received];
            if pattern == Pattern::FromRoot {
                data.reverse();
            }
            let is_given = |it: &Data| call.words[usize::from(it.buffer)] != call.abi.in_place;
            let data = data
                .into_iter()
                .flatten()
                .find(is_given)
                .filter(|_| root >= Some(0) || root.is_none());
            let bytes = self.bytes(call, data, size.unwrap_or(0));
            // With nothing to carry, a library need not wait.
            let must_wait = size.is_some() && (bytes > 0 || hook.sent.is_none());
            let tag = if must_wait { pattern } else { Pattern::Loose } as i32;
            let part = Part {
                act: Act::Collective,
                communicator,
                peer: root.unwrap_or(-1).max(-1),
                tag,
                bytes,
            };
            match deferred {
                None => self.parts.push(part),
                holder => self.remember(
                    call,
                    [Some(Part { act: Act::StartCollective, ..part }), None],
                    holder,
                ),
            }
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn remember(
        &mut self,
        call: Call,
        starts: [Option<Part>; 2],
        collective: Option<Arc<Communicator>>,
    ) {
        let is_persistent = call.hook.form == Form::Persistent;
        let collective = collective.map(|communicator| (communicator, 0));
        let mut request = Request {
            starts,
            collective,
            is_persistent,
            is_active: false,
            may_be_cancelled: false,
        };
        if !is_persistent {
            start(&mut request, &mut self.parts);
        }
        if let Some(place) = call.word(call.hook.requests).filter(|_| starts != [None; 2]) {
            // SAFETY: the call has written a request there.
            Requests::lock().add(unsafe { call.abi.handle_at(place, 0) }, request);
        }
    }

    #[inline(never)]
    unsafe fn describe_completion(&mut self, call: Call) {
        let Call { hook, abi, .. } = call;
        // SAFETY: the call has written so many indices and statuses.
        unsafe {
            let count = match call.output(hook.finished_count, 0) {
                Some(0) => return self.parts.push(NOTHING),
                Some(count) => count.max(0) as usize,
                None if hook.indices.is_some() => 1,
                None => self.requests.len(),
            };
            let mut requests = Requests::lock();
            for position in 0..count {
                let index = call.output(hook.indices, position).map_or(position, |it| it as usize);
                let Some(request) = self.requests.get(index).and_then(|&it| requests.finish(it))
                else {
                    continue;
                };
                let status = call.word(hook.status).unwrap_or(0) + position * abi.status_bytes;
                let mut is_cancelled = 0;
                let _ = request.may_be_cancelled
                    && ask!(c"PMPI_Test_cancelled", status, &raw mut is_cancelled);
                let starts = request.starts.into_iter().flatten().filter(|_| is_cancelled == 0);
                self.parts.extend(starts.map(|start| match (start.act, &request.collective) {
                    (_, Some((communicator, count))) => {
                        let age = communicator.collective_count.load(Relaxed).wrapping_sub(*count);
                        Part {
                            act: Act::FinishCollective,
                            tag: start.tag | (age as i32) << 2,
                            ..start
                        }
                    }
                    (Act::StartSend, _) => Part { act: Act::FinishSend, ..start },
                    _ => {
                        // The status of an exchange may be empty.
                        let (peer, tag, bytes) = abi.message(status);
                        let known = |posted: i32, found| if posted < 0 { found } else { posted };
                        let (peer, tag) = (known(start.peer, peer), known(start.tag, tag));
                        Part { act: Act::FinishReceive, peer, tag, bytes, ..start }
                    }
                }));
            }
        }
    }

    #[inline(always)]
    fn forget_if_stale(&mut self) {
        let now = GENERATION.load(Relaxed);
        if std::mem::replace(&mut self.generation, now) != now {
            (self.holders, self.sizes) = Default::default();
        }
    }

    #[inline(always)]
    unsafe fn holder(&mut self, call: Call) -> Option<&Arc<Communicator>> {
        self.forget_if_stale();
        let (kind, position) = call.hook.holder?;
        let handle = call.abi.holder(kind, call.words[usize::from(position)]);
        // SAFETY: the call has taken it.
        self.holders
            .get((handle, kind as usize), || unsafe { communicators::find(call.abi, kind, handle) })
    }

    /// `length` is that of any array of counts.
    #[inline(always)]
    unsafe fn bytes(&mut self, call: Call, data: Option<Data>, length: usize) -> u64 {
        let Some(data) = data else { return 0 };
        let datatype = call.abi.handle(call.words[usize::from(data.datatype)]);
        // SAFETY: the call has taken the counts, and with any but 0 the datatype.
        unsafe {
            let count = call.count(data, length);
            if count == 0 || datatype == call.abi.null_datatype {
                return 0;
            }
            let ask_size = || {
                let mut size = 0_i64;
                ask!(c"PMPI_Type_size_x", datatype, &raw mut size).then_some(size.max(0) as u64)
            };
            self.sizes.get((datatype, 0), ask_size).map_or(0, |&size| count.saturating_mul(size))
        }
    }
}

fn start(request: &mut Request, parts: &mut Vec<Part>) {
    request.is_active = true;
    if let Some((communicator, count)) = &mut request.collective {
        *count = communicator.collective_count.fetch_add(1, Relaxed).wrapping_add(1);
    }
    parts.extend(request.starts.into_iter().flatten());
}
