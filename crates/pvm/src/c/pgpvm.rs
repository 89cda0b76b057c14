//! PGPVM2. The controller is its administrator, and writes an ordinary trace.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use muster_pvm_talk::Administration;

use super::*;
use crate::{entry, recording};

fn check_labels() -> c_int {
    let open = recording::open_labels();
    for label in &open {
        eprintln!("pg_veriflab [{}]: label {label} has begun and not ended", entry::title());
    }
    open.len() as c_int
}

export! {
    enrolled fn pg_startadmin(file: Text, _host: Text, limit: c_int) {
        let file = OsStr::from_bytes(text(file).unwrap_or_default()).into();
        let command = std::env::args_os().map(|it| it.to_string_lossy().into_owned()).collect();
        let limit = limit.try_into().or(Err(Code::BadParam))?;
        ask_number(Request::StartAdministrator(Administration { file, limit, command }))
    }

    enrolled fn pg_tids(choice: Text) {
        let is_wanted = matches!(text(choice), Some([b'y' | b'Y', ..]));
        if !recording::is_on() {
            // Even this one call would take a processor in PGSORT.
            if !is_wanted {
                return Ok(0);
            }
            let Answer::Recorder(setting) = ask(Request::Record)? else { return Err(Code::DSysErr) };
            recording::attach(library::with(|library| Ok(library.task()?.own.rank))?, Some(&setting));
        }
        recording::end(None);
        recording::set_paused(!is_wanted);
        Ok(0)
    }

    local fn pg_close() {
        recording::set_paused(true);
        Ok(0)
    }

    local fn pg_beglab(label: c_int) {
        require(label >= 0)?;
        recording::begin_label(label);
        Ok(0)
    }

    local fn pg_endlab(label: c_int) {
        require(recording::end_label(label)).and(Ok(0))
    }

    local fn pg_veriflab() {
        Ok(check_labels())
    }
}
