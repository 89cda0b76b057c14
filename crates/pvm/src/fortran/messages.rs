//! Buffers, packing, sending and receiving, and groups.

use super::*;
use crate::buffers::Values;
use crate::c::buffers::MessageInfo;
use crate::collectives::Operation;
use crate::encoding::Kind;
use crate::entry::Call;

/// A `STRING` is so many bytes, with no length and no end.
fn bytes_for_string(kind: c_int) -> c_int {
    if kind == 0 { 1 } else { kind }
}

plain_routines! {
    pvmfinitsend_ | pgfinitsend_ = buffers::pvm_initsend(style),
    pvmfmkbuf_ | pgfmkbuf_ = buffers::pvm_mkbuf(style),
    pvmffreebuf_ | pgffreebuf_ = buffers::pvm_freebuf(id),
    pvmfgetsbuf_ | pgfgetsbuf_ = buffers::pvm_getsbuf(),
    pvmfgetrbuf_ | pgfgetrbuf_ = buffers::pvm_getrbuf(),
    pvmfsetsbuf_ | pgfsetsbuf_ = buffers::pvm_setsbuf(id),
    pvmfsetrbuf_ | pgfsetrbuf_ = buffers::pvm_setrbuf(id),
    pvmfgetmwid_ | pgfgetmwid_ = buffers::pvm_getmwid(id),
    pvmfsetmwid_ | pgfsetmwid_ = buffers::pvm_setmwid(id, wait_id),
    pvmfpkmesg_ | pgfpkmesg_ = packing::pvm_pkmesg(id),
    pvmfpkmesgbody_ | pgfpkmesgbody_ = packing::pvm_pkmesgbody(id),
    pvmfsend_ | pgfsend_ = messages::pvm_send(to, tag),
    pvmfrecv_ | pgfrecv_ = messages::pvm_recv(source, tag),
    pvmfnrecv_ | pgfnrecv_ = messages::pvm_nrecv(source, tag),
    pvmfprobe_ | pgfprobe_ = messages::pvm_probe(source, tag),
}

named_routines! {
    pvmfjoingroup_ | pgfjoingroup_ = groups::pvm_joingroup(),
    pvmflvgroup_ | pgflvgroup_ = groups::pvm_lvgroup(),
    pvmfgsize_ | pgfgsize_ = groups::pvm_gsize(),
    pvmfgettid_ | pgfgettid_ = groups::pvm_gettid(instance),
    pvmfgetinst_ | pgfgetinst_ = groups::pvm_getinst(tid),
    pvmfbarrier_ | pgfbarrier_ = groups::pvm_barrier(count),
    pvmffreezegroup_ | pgffreezegroup_ = groups::pvm_freezegroup(count),
    pvmfbcast_ | pgfbcast_ = groups::pvm_bcast(tag),
}

routines! { |site|
    pvmfpack_ | pgfpack_(kind: In, start: *const c_void, count: In, stride: In, result: Out) {
        let values = Kind::numbered(*kind).and_then(|kind| Values::new(kind, start, *count, *stride));
        *result = Call { name: "pvmfpack", site: 0 }.local(|| c::packing::pack(values))
    }

    pvmfunpack_ | pgfunpack_(kind: In, start: *mut c_void, count: In, stride: In, result: Out) {
        let values = Kind::numbered(*kind).and_then(|kind| Values::new(kind, start, *count, *stride));
        *result = Call { name: "pvmfunpack", site: 0 }.local(|| c::packing::unpack(values))
    }

    pvmfupkmesg_ | pgfupkmesg_(id: In, result: Out) {
        let before = c::buffers::pvm_setrbuf::body(*id, site);
        *result = if before < 0 { before } else { c::packing::pvm_upkmesg::body(site) };
        if before >= 0 {
            c::buffers::pvm_setrbuf::body(before, site);
        }
    }

    pvmfbufinfo_ | pgfbufinfo_(id: In, bytes: Out, tag: Out, source: Out, result: Out) {
        *result = c::buffers::pvm_bufinfo::body(*id, bytes, tag, source, site)
    }

    pvmfgetminfo_ | pgfgetminfo_(
        id: In, length: Out, context: Out, tag: Out, wait_id: Out, encoding: Out, checksum: Out, source: Out,
        destination: Out, result: Out,
    ) {
        let mut it = MessageInfo::default();
        *result = c::buffers::pvm_getminfo::body(*id, &mut it, site);
        (*length, *context, *tag, *wait_id) = (it.length, it.context, it.tag, it.wait_id);
        (*encoding, *checksum, *source, *destination) = (it.encoding, it.checksum, it.source, it.destination);
    }

    pvmfsetminfo_ | pgfsetminfo_(id: In, context: In, tag: In, wait_id: In, source: In, destination: In, result: Out) {
        let (context, tag, wait_id, source, destination) = (*context, *tag, *wait_id, *source, *destination);
        let info = MessageInfo { context, tag, wait_id, source, destination, ..MessageInfo::default() };
        *result = c::buffers::pvm_setminfo::body(*id, &info, site)
    }

    pvmfmcast_ | pgfmcast_(count: In, tids: In, tag: In, result: Out) {
        *result = c::messages::pvm_mcast::body(tids, *count, *tag, site)
    }

    pvmfpsend_ | pgfpsend_(to: In, tag: In, start: *const c_void, count: In, kind: In, result: Out) {
        *result = c::messages::pvm_psend::body(*to, *tag, start, *count, bytes_for_string(*kind), site)
    }

    pvmfprecv_ | pgfprecv_(
        source: In, tag: In, start: *mut c_void, count: In, kind: In, real_source: Out, real_tag: Out, bytes: Out, result: Out,
    ) {
        *result = c::messages::pvm_precv::body(*source, *tag, start, *count, *kind, real_source, real_tag, bytes, site)
    }

    pvmftrecv_ | pgftrecv_(source: In, tag: In, seconds: In, microseconds: In, result: Out) {
        let patience = libc::timeval { tv_sec: *seconds as _, tv_usec: *microseconds as _ };
        let patience = if *seconds < 0 { std::ptr::null() } else { &raw const patience };
        *result = c::messages::pvm_trecv::body(*source, *tag, patience, site)
    }

    pvmfreduce_ | pgfreduce_(
        operation: Option<Operation>, data: *mut c_void, count: In, kind: In, tag: In, group: Chars, root: In, result: Out,
        length: usize,
    ) {
        let group = string(group, length);
        *result = c::groups::pvm_reduce::body(operation, data, *count, *kind, *tag, group.as_ptr(), *root, site)
    }

    pvmfgather_ | pgfgather_(
        into: *mut c_void, data: *const c_void, count: In, kind: In, tag: In, group: Chars, root: In, result: Out, length: usize,
    ) {
        let group = string(group, length);
        *result = c::groups::pvm_gather::body(into, data, *count, *kind, *tag, group.as_ptr(), *root, site)
    }

    pvmfscatter_ | pgfscatter_(
        into: *mut c_void, data: *const c_void, count: In, kind: In, tag: In, group: Chars, root: In, result: Out, length: usize,
    ) {
        let group = string(group, length);
        *result = c::groups::pvm_scatter::body(into, data, *count, *kind, *tag, group.as_ptr(), *root, site)
    }
}
