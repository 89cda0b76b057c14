//! Making, choosing and asking about buffers.

use std::sync::atomic::Ordering::Relaxed;

use super::*;
use crate::buffers::Buffer;
use crate::entry::OWN_TID;

/// What `pvm_getminfo` says of a buffer that is in place.
const IN_PLACE: u32 = 0x2000_0000;

#[repr(C)]
#[derive(Default)]
pub struct MessageInfo {
    pub length: c_int,
    pub context: c_int,
    pub tag: c_int,
    pub wait_id: c_int,
    pub encoding: c_int,
    pub checksum: c_int,
    pub source: c_int,
    pub destination: c_int,
}

#[inline]
fn fresh(style: c_int) -> Result<Buffer> {
    let mut buffer = Buffer::new(style)?;
    buffer.envelope.source = OWN_TID.load(Relaxed);
    Ok(buffer)
}

export! {
    local fn pvm_mkbuf(style: c_int) {
        library::with(|library| Ok(library.buffers.add(fresh(style)?)))
    }

    local fn pvm_initsend(style: c_int) {
        library::with(|library| {
            let (buffers, buffer) = (&mut library.buffers, fresh(style)?);
            buffers.free(buffers.sending);
            buffers.sending = buffers.add(buffer);
            Ok(buffers.sending)
        })
    }

    local fn pvm_freebuf(id: c_int) {
        library::with(|library| {
            if id != 0 {
                library.buffers.get(id)?;
                library.claim(id);
                library.buffers.free(id);
            }
            Ok(0)
        })
    }

    local fn pvm_getsbuf() {
        library::with(|library| Ok(library.buffers.sending))
    }

    local fn pvm_getrbuf() {
        library::with(|library| Ok(library.buffers.receiving))
    }

    local fn pvm_setsbuf(id: c_int) {
        library::with(|library| {
            if id != 0 {
                library.buffers.get(id)?;
                library.claim(id);
            }
            let buffers = &mut library.buffers;
            buffers.receiving = if buffers.receiving == id { 0 } else { buffers.receiving };
            Ok(std::mem::replace(&mut buffers.sending, id))
        })
    }

    local fn pvm_setrbuf(id: c_int) {
        library::with(|library| {
            let buffers = &mut library.buffers;
            if id != 0 {
                let was_sending = buffers.sending == id;
                let buffer = buffers.get(id)?;
                buffer.settle();
                if was_sending {
                    (buffer.cursor, buffers.sending) = (0, 0);
                }
            }
            Ok(std::mem::replace(&mut buffers.receiving, id))
        })
    }

    local fn pvm_bufinfo(id: c_int, bytes: *mut c_int, tag: *mut c_int, source: *mut c_int) {
        library::with(|library| {
            let Buffer { envelope, body, .. } = library.buffers.get(id)?;
            give(bytes, body.len() as c_int);
            give(tag, envelope.tag);
            give(source, envelope.source);
            Ok(0)
        })
    }

    local fn pvm_getminfo(id: c_int, info: *mut MessageInfo) {
        library::with(|library| {
            let Buffer { envelope, body, in_place, .. } = library.buffers.get(id)?;
            *info.as_mut().ok_or(Code::BadParam)? = MessageInfo {
                length: body.len() as c_int,
                context: envelope.context,
                tag: envelope.tag,
                wait_id: envelope.wait_id,
                encoding: if in_place.is_some() { IN_PLACE } else { envelope.encoding } as c_int,
                checksum: 0,
                source: envelope.source,
                destination: envelope.destination,
            };
            Ok(0)
        })
    }

    local fn pvm_setminfo(id: c_int, info: *const MessageInfo) {
        library::with(|library| {
            let (to, from) = (&mut library.buffers.get(id)?.envelope, info.as_ref().ok_or(Code::BadParam)?);
            (to.context, to.tag, to.wait_id) = (from.context, from.tag, from.wait_id);
            (to.source, to.destination) = (from.source, from.destination);
            Ok(0)
        })
    }

    local fn pvm_getmwid(id: c_int) {
        library::with(|library| Ok(library.buffers.get(id)?.envelope.wait_id))
    }

    local fn pvm_setmwid(id: c_int, wait_id: c_int) {
        library::with(|library| {
            library.buffers.get(id)?.envelope.wait_id = wait_id;
            Ok(0)
        })
    }
}
