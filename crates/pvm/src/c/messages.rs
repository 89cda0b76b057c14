//! Sending and receiving.

use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use muster_trace::Act;

use super::*;
use crate::receiving::{self, Handler, Matcher, Selector};
use crate::sending::{self, Content};

/// `PVM_STR`, whose length is found by looking.
const STRING: c_int = 0;

/// The message becomes the receive buffer. As in PVM, the one before is freed even if none comes.
#[inline]
pub fn receive(source: Tid, tag: c_int, patience: Option<Duration>) -> Result<c_int> {
    library::change(|library| library.buffers.let_go_of_received())?;
    let deadline = patience.and_then(|span| Instant::now().checked_add(span));
    let id = receiving::receive(source, tag, deadline, Act::Receive)?;
    library::with(|library| {
        library.buffers.receiving = id.max(0);
        Ok(id)
    })
}

export! {
    enrolled fn pvm_send(to: Tid, tag: c_int) {
        sending::send(to, tag, Content::Packed).and(Ok(0))
    }

    enrolled fn pvm_mcast(tids: *const Tid, count: c_int, tag: c_int) {
        sending::multicast(list(tids, count)?, tag).and(Ok(0))
    }

    enrolled fn pvm_psend(to: Tid, tag: c_int, start: *const c_void, count: c_int, kind: c_int) {
        let length = (kind == STRING).then(|| text(start.cast())).flatten().map(|it| it.len() as c_int + 1);
        let values = Values::new(Kind::numbered(kind)?, start, length.unwrap_or(count), 1)?;
        sending::send(to, tag, Content::Values(values)).and(Ok(0))
    }

    enrolled fn pvm_recv(source: Tid, tag: c_int) {
        receive(source, tag, None)
    }

    enrolled fn pvm_nrecv(source: Tid, tag: c_int) {
        receive(source, tag, Some(Duration::ZERO))
    }

    enrolled fn pvm_trecv(source: Tid, tag: c_int, patience: *const libc::timeval) {
        let span = |it: &libc::timeval| {
            let microseconds = i128::from(it.tv_sec) * 1_000_000 + i128::from(it.tv_usec);
            Duration::from_micros(microseconds.clamp(0, u64::MAX.into()) as u64)
        };
        receive(source, tag, patience.as_ref().map(span))
    }

    enrolled fn pvm_probe(source: Tid, tag: c_int) {
        receiving::receive(source, tag, Some(Instant::now()), Act::Probe)
    }

    enrolled fn pvm_precv(
        source: Tid, tag: c_int, start: *mut c_void, count: c_int, kind: c_int,
        real_source: *mut Tid, real_tag: *mut c_int, real_bytes: *mut c_int,
    ) {
        let values = Values::new(Kind::numbered(kind)?, start, count, 1)?;
        let (envelope, length) = receiving::receive_into(source, tag, values)?;
        give(real_source, envelope.source);
        give(real_tag, envelope.tag);
        give(real_bytes, length as c_int);
        Ok(0)
    }

    local fn pvm_addmhf(
        source: Tid, tag: c_int, context: c_int, function: Option<unsafe extern "C-unwind" fn(c_int) -> c_int>,
    ) {
        let handler = Handler(Selector { source, tag, context }, function.ok_or(Code::BadParam)?);
        library::with(|library| {
            let all = &mut library.handlers;
            if all.iter().flatten().any(|other| other.0 == handler.0) {
                return Err(Code::Exists);
            }
            let number = all.iter().position(Option::is_none).unwrap_or(all.len());
            all.resize(all.len().max(number + 1), None);
            all[number] = Some(handler);
            library.hand_over(handler);
            Ok(number as c_int)
        })
    }

    local fn pvm_delmhf(number: c_int) {
        require(number >= 0)?;
        library::with(|library| {
            library.handlers.get_mut(number as usize).and_then(Option::take).map(|_| 0).ok_or(Code::NotFound)
        })
    }

    enrolled fn pvm_getfds(descriptors: *mut *mut c_int) {
        library::with(|library| {
            library.loans.descriptor = library.task()?.roamer.beacon().or(Err(Code::OutOfRes))?.as_raw_fd();
            crate::entry::HAS_BEACON.store(true, Relaxed);
            give(descriptors, &raw mut library.loans.descriptor);
            Ok(1)
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn pvm_recvf(matcher: Option<Matcher>) -> Option<Matcher> {
    library::with(|library| Ok(std::mem::replace(&mut library.matcher, matcher))).unwrap_or(None)
}
