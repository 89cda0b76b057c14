//! The machine's hosts.

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use super::*;
use crate::{entry, host_lines, life};

/// PVM's measure of a host of which nothing is said.
const USUAL_SPEED: c_int = 1000;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct HostInfo {
    pub tid: Tid,
    pub name: Text,
    pub architecture: Text,
    pub speed: c_int,
    pub signature: c_int,
}

fn host_list() -> Result<Vec<muster_pvm_talk::HostInfo>> {
    if let Answer::Hosts(all) = ask(Request::Hosts)? { Ok(all) } else { Err(Code::DSysErr) }
}

/// Returns for how many it has worked.
unsafe fn change(
    lines: *const Text,
    count: c_int,
    codes: *mut c_int,
    request: fn(Vec<String>) -> Request,
) -> Result<c_int> {
    require(count > 0)?;
    // SAFETY: the program has so many strings, and room for as many codes.
    unsafe {
        let destination = |&line| host_lines::destination(&String::from_utf8_lossy(text(line)?));
        let names = list(lines, count)?.iter().map(destination).collect::<Option<_>>();
        let numbers = ask_numbers(request(names.ok_or(Code::BadParam)?))?;
        give_all(codes, &numbers);
        Ok(numbers.iter().filter(|&&it| it >= 0).count() as c_int)
    }
}

fn microseconds() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

fn time_value(microseconds: i64) -> libc::timeval {
    let (seconds, rest) = (microseconds.div_euclid(1_000_000), microseconds.rem_euclid(1_000_000));
    libc::timeval { tv_sec: seconds as _, tv_usec: rest as _ }
}

export! {
    enrolled fn pvm_config(host_count: *mut c_int, format_count: *mut c_int, infos: *mut *mut HostInfo) {
        let all = host_list()?;
        give(host_count, all.len() as c_int);
        give(format_count, std::collections::BTreeSet::from_iter(all.iter().map(|it| it.signature)).len() as c_int);
        library::with(|library| {
            let mut texts = Texts::default();
            let mut list = Vec::from_iter(all.into_iter().map(|it| HostInfo {
                tid: it.tid,
                name: texts.lend(it.name),
                architecture: texts.lend(it.architecture),
                speed: USUAL_SPEED,
                signature: it.signature as c_int,
            }));
            give(infos, list.as_mut_ptr());
            library.loans.hosts = (list, texts);
            Ok(0)
        })
    }

    enrolled fn pvm_mstat(host: Text) {
        let host = String::from_utf8_lossy(name(host)?);
        host_list()?.iter().find(|it| it.is_called(&host)).map(|_| 0).ok_or(Code::NoHost)
    }

    enrolled fn pvm_archcode(architecture: Text) {
        let (wanted, all) = (text(architecture).ok_or(Code::BadParam)?, host_list()?);
        let host = all.iter().find(|it| it.architecture.as_bytes() == wanted);
        host.map(|it| it.signature as c_int).ok_or(Code::NotFound)
    }

    enrolled fn pvm_addhosts(lines: *const Text, count: c_int, codes: *mut c_int) {
        change(lines, count, codes, Request::AddHosts)
    }

    enrolled fn pvm_delhosts(lines: *const Text, count: c_int, codes: *mut c_int) {
        change(lines, count, codes, Request::DeleteHosts)
    }

    enrolled fn pvm_hostsync(host: Tid, clock: *mut libc::timeval, difference: *mut libc::timeval) {
        let before = microseconds();
        let Answer::Clock(theirs) = ask(Request::ReadClock(host))? else { return Err(Code::DSysErr) };
        give(clock, time_value(theirs));
        give(difference, time_value(before.midpoint(microseconds()) - theirs));
        Ok(0)
    }

    recorded fn pvm_start_pvmd(count: c_int, arguments: *const Text, _waits: c_int) {
        let was_running = entry::OWN_TID.load(Relaxed) != 0;
        (!was_running).then(life::enrol).ok_or(Code::DupHost)??;
        let arguments = list(arguments, if arguments.is_null() { 0 } else { count })?;
        if let Some(file) = arguments.iter().filter_map(|&it| name(it).ok()).find(|it| it[0] != b'-') {
            let bytes = std::fs::read(std::ffi::OsStr::from_bytes(file)).or(Err(Code::NoFile))?;
            ask(Request::AddHosts(host_lines::to_start(&String::from_utf8_lossy(&bytes))))?;
        }
        Ok(0)
    }

    // These hook into PVM's own daemon.
    local fn pvm_reg_hoster() { Err(Code::NotImpl) }
    local fn pvm_reg_rm() { Err(Code::NotImpl) }
    local fn pvm_reg_tasker() { Err(Code::NotImpl) }
    local fn pvm_reg_tracer() { Err(Code::NotImpl) }
    local fn pvm_tickle() { Err(Code::NotImpl) }
    local fn pvm_getnoresets() { Err(Code::NotImpl) }
}
