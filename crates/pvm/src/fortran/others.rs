//! Tasks, hosts, settings, mailboxes and PGPVM2's own routines.

use std::ptr::{null, null_mut};

use super::*;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

plain_routines! {
    pvmfmytid_ | pgfmytid_ = tasks::pvm_mytid(),
    pvmfparent_ | pgfparent_ = tasks::pvm_parent(),
    pvmfexit_ | pgfexit_ = tasks::pvm_exit(),
    pvmfhalt_ | pgfhalt_ = tasks::pvm_halt(),
    pvmfkill_ | pgfkill_ = tasks::pvm_kill(tid),
    pvmfsendsig_ | pgfsendsig_ = tasks::pvm_sendsig(tid, signal),
    pvmfpstat_ | pgfpstat_ = tasks::pvm_pstat(tid),
    pvmftidtohost_ | pgftidtohost_ = tasks::pvm_tidtohost(tid),
    pvmfgetopt_ | pgfgetopt_ = settings::pvm_getopt(what),
    pvmfsetopt_ | pgfsetopt_ = settings::pvm_setopt(what, value),
    pvmfadvise_ | pgfadvise_ = settings::pvm_advise(route),
    pvmfserror_ | pgfserror_ = settings::pvm_serror(setting),
    pvmfnewcontext_ | pgfnewcontext_ = settings::pvm_newcontext(),
    pvmffreecontext_ | pgffreecontext_ = settings::pvm_freecontext(context),
    pvmfgetcontext_ | pgfgetcontext_ = settings::pvm_getcontext(),
    pvmfsetcontext_ | pgfsetcontext_ = settings::pvm_setcontext(context),
    pvmfdelmhf_ | pgfdelmhf_ = messages::pvm_delmhf(number),
}

named_routines! {
    pvmfmstat_ | pgfmstat_ = hosts::pvm_mstat(),
    pvmfarchcode_ | pgfarchcode_ = hosts::pvm_archcode(),
    pvmfperror_ | pgfperror_ = settings::pvm_perror(),
    pvmfputinfo_ | pgfputinfo_ = mailboxes::pvm_putinfo(id, flags),
    pvmfrecvinfo_ | pgfrecvinfo_ = mailboxes::pvm_recvinfo(index, flags),
    pvmfdelinfo_ | pgfdelinfo_ = mailboxes::pvm_delinfo(index, flags),
}

routines! { |site|
    pvmfspawn_ | pgfspawn_(
        program: Chars, flags: In, place: Chars, count: In, tids: Out, result: Out, program_length: usize, place_length: usize,
    ) {
        let (program, place) = (string(program, program_length), optional(place, place_length));
        // With no place named, flags that ask for one mean nothing.
        let flags = if place.is_empty() { *flags & !3 } else { *flags };
        *result = c::tasks::pvm_spawn::body(program.as_ptr(), null(), flags, place.as_ptr(), *count, tids, site)
    }

    pvmfsiblings_ | pgfsiblings_(count: Out, index: In, tid: Out) {
        let (mut tids, index) = (null_mut(), *index);
        *count = c::tasks::pvm_siblings::body(&mut tids, site);
        *tid = if (0..*count).contains(&index) { *tids.add(index as usize) } else { muster_pvm_talk::Code::NoTask as c_int };
    }

    pvmfnotify_ | pgfnotify_(what: In, tag: In, count: In, tids: In, result: Out) {
        *result = c::tasks::pvm_notify::body(*what, *tag, *count, tids, site)
    }

    pvmfcatchout_ | pgfcatchout_(is_on: In, result: Out) {
        *result = c::tasks::pvm_catchout::body(if *is_on == 0 { null_mut() } else { stdout }, site)
    }

    // PVM's manual has no such routine, and a handler would be given its buffer as C gives it.
    pvmfaddmhf_ | pgfaddmhf_(source: In, tag: In, context: In, function: *const c_void, result: Out) {
        *result = muster_pvm_talk::Code::NotImpl as c_int
    }

    pvmfsleep_ | pgfsleep_(seconds: In) {
        c::settings::pvmsleep::body(*seconds, site);
    }

    pvmfaddhost_ | pgfaddhost_(host: Chars, result: Out, length: usize) {
        let (host, mut code) = (string(host, length), 0);
        let count = c::hosts::pvm_addhosts::body(&host.as_ptr(), 1, &mut code, site);
        *result = if count == 0 { code } else { count };
    }

    pvmfdelhost_ | pgfdelhost_(host: Chars, result: Out, length: usize) {
        let (host, mut code) = (string(host, length), 0);
        let count = c::hosts::pvm_delhosts::body(&host.as_ptr(), 1, &mut code, site);
        *result = if count == 0 { code } else { count };
    }

    pvmfhostsync_ | pgfhostsync_(host: In, seconds: Out, microseconds: Out, seconds_ahead: Out, microseconds_ahead: Out, result: Out) {
        let [mut clock, mut ahead] = [libc::timeval { tv_sec: 0, tv_usec: 0 }; 2];
        *result = c::hosts::pvm_hostsync::body(*host, &mut clock, &mut ahead, site);
        (*seconds, *microseconds) = (clock.tv_sec as _, clock.tv_usec as _);
        (*seconds_ahead, *microseconds_ahead) = (ahead.tv_sec as _, ahead.tv_usec as _);
    }

    pvmfstartpvmd_ | pgfstartpvmd_(arguments: Chars, waits: In, result: Out, length: usize) {
        let arguments = string(arguments, length);
        let words = Vec::from_iter(arguments.to_bytes().split(u8::is_ascii_whitespace).flat_map(CString::new));
        let pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
        *result = c::hosts::pvm_start_pvmd::body(pointers.len() as c_int, pointers.as_ptr(), *waits, site)
    }

    pgfstartadmin_(file: Chars, host: Chars, limit: In, file_length: usize, host_length: usize) {
        let (file, host) = (optional(file, file_length), optional(host, host_length));
        c::pgpvm::pg_startadmin::body(file.as_ptr(), host.as_ptr(), *limit, site);
    }

    pgftids_(choice: Chars, length: usize) {
        c::pgpvm::pg_tids::body(string(choice, length).as_ptr(), site);
    }

    pgfbeglab_(label: In, result: Out) {
        *result = c::pgpvm::pg_beglab::body(*label, site)
    }

    pgfendlab_(label: In, result: Out) {
        *result = c::pgpvm::pg_endlab::body(*label, site)
    }

    pgfclose_() {
        c::pgpvm::pg_close::body(site);
    }

    pgfveriflab_() {
        c::pgpvm::pg_veriflab::body(site);
    }
}
