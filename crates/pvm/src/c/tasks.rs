//! Starting, finding, signalling and ending tasks.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use muster_pvm_talk::{Choice, Event, Sink, Spawning, host_tid, is_task};

use super::*;
use crate::life;

const BY_HOST: c_int = 1;
const BY_ARCHITECTURE: c_int = 2;
const COMPLEMENT: c_int = 32;
const NO_PARENT: c_int = 64;
const CANCEL: c_int = 256;
const EXPORT_VARIABLE: &str = "PVM_EXPORT";

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TaskInfo {
    pub tid: Tid,
    pub parent: Tid,
    pub host: Tid,
    pub flags: c_int,
    pub program: Text,
    pub process: c_int,
}

fn exported_names() -> Vec<OsString> {
    let list = std::env::var_os(EXPORT_VARIABLE).unwrap_or_default();
    let names = list.as_bytes().split(|&byte| byte == b':').filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}

fn set_exported(name: &[u8], is_exported: bool) -> Result<c_int> {
    let mut names = exported_names();
    if names.iter().any(|it| it.as_bytes() == name) != is_exported {
        names.retain(|it| it.as_bytes() != name);
        names.extend(is_exported.then(|| OsStr::from_bytes(name).into()));
        // SAFETY: it is what the program has asked for.
        unsafe { std::env::set_var(EXPORT_VARIABLE, names.join(OsStr::new(":"))) };
    }
    Ok(0)
}

/// `place` is a host or an architecture, and after a colon a folder.
fn describe(
    program: &[u8],
    arguments: Vec<OsString>,
    flags: c_int,
    place: &str,
    count: u32,
) -> Result<Spawning> {
    let (name, folder) =
        place.split_once(':').map_or((place, None), |it| (it.0, Some(it.1.to_owned())));
    let variables = exported_names().into_iter().chain([EXPORT_VARIABLE.into()]);
    let (context, output) = library::with(|it| Ok((it.context, it.options.childrens_output())))?;
    Ok(Spawning {
        program: OsStr::from_bytes(program).into(),
        arguments,
        count,
        choice: match flags {
            _ if flags & BY_HOST != 0 => Choice::Host(name.to_owned()),
            _ if flags & BY_ARCHITECTURE != 0 => Choice::Architecture(name.to_owned()),
            _ => Choice::Any,
        },
        is_complement: flags & COMPLEMENT != 0,
        hides_parent: flags & NO_PARENT != 0,
        context,
        output,
        variables: variables
            .filter_map(|name| Some((name.clone(), std::env::var_os(name)?)))
            .collect(),
        caller_folder: std::env::current_dir().unwrap_or_default().into(),
        folder: folder.or_else(|| std::env::var("PVM_WD").ok()).filter(|it| !it.is_empty()),
        beside: std::env::current_exe().unwrap_or_default().with_file_name("").into(),
    })
}

fn task_list(which: Tid) -> Result<Vec<muster_pvm_talk::TaskInfo>> {
    if let Answer::Tasks(all) = ask(Request::Tasks(which))? { Ok(all) } else { Err(Code::DSysErr) }
}

fn signal(tid: Tid, signal: c_int) -> Result<c_int> {
    require(is_task(tid) && signal >= 0)?;
    ask_number(Request::Signal(tid, signal)).or_else(|code| {
        (code == Code::Already && crate::line::interject(&Request::Prod(tid, signal)))
            .then_some(0)
            .ok_or(code)
    })
}

export! {
    enrolled fn pvm_mytid() {
        Ok(crate::entry::OWN_TID.load(std::sync::atomic::Ordering::Relaxed))
    }

    enrolled fn pvm_parent() {
        match library::with(|library| Ok(library.task()?.own.parent))? {
            tid @ 0.. => Ok(tid),
            code if code == Code::NoParent as c_int => Err(Code::NoParent),
            _ => Err(Code::ParentNotSet),
        }
    }

    enrolled fn pvm_siblings(tids: *mut *mut Tid) {
        let all = ask_numbers(Request::Siblings)?;
        library::with(|library| {
            // The program may go on using the list that it was given before.
            if library.loans.siblings != all {
                library.loans.siblings = all;
            }
            give(tids, library.loans.siblings.as_mut_ptr());
            Ok(library.loans.siblings.len() as c_int)
        })
    }

    recorded fn pvm_exit() {
        // A signal's handler that has interrupted the library is about to end the process anyway.
        life::leave(true).or_else(|code| (code == Code::Already).then_some(()).ok_or(code)).and(Ok(0))
    }

    enrolled fn pvm_halt() {
        // The caller will be stopped with the others.
        libc::fflush(std::ptr::null_mut());
        ask_number(Request::Halt)
    }

    enrolled fn pvm_spawn(
        program: Text, arguments: *const Text, flags: c_int, place: Text, count: c_int, tids: *mut Tid,
    ) {
        require(count > 0)?;
        let words = (0..).map_while(|at| text(*arguments.as_ref().map(|_| arguments.add(at))?));
        let words = words.map(|word| OsStr::from_bytes(word).into()).collect();
        let place = String::from_utf8_lossy(text(place).unwrap_or_default());
        let spawning = describe(text(program).ok_or(Code::BadParam)?, words, flags, &place, count as u32)?;
        let numbers = match ask_numbers(Request::Spawn(Box::new(spawning))) {
            Err(code @ (Code::NoHost | Code::OutOfRes)) => vec![code as c_int; count as usize],
            other => other?,
        };
        give_all(tids, &numbers);
        Ok(numbers.iter().filter(|&&tid| tid > 0).count() as c_int)
    }

    local fn pvm_export(variable: Text) {
        set_exported(name(variable)?, true)
    }

    local fn pvm_unexport(variable: Text) {
        set_exported(name(variable)?, false)
    }

    enrolled fn pvm_kill(tid: Tid) {
        signal(tid, libc::SIGTERM)
    }

    enrolled fn pvm_sendsig(tid: Tid, number: c_int) {
        signal(tid, number)
    }

    enrolled fn pvm_pstat(tid: Tid) {
        require(is_task(tid))?;
        task_list(tid)?.first().map(|_| 0).ok_or(Code::NoTask)
    }

    enrolled fn pvm_tasks(which: Tid, count: *mut c_int, infos: *mut *mut TaskInfo) {
        require(which == 0 || host_tid(which) != 0 && which > 0)?;
        let all = task_list(which)?;
        library::with(|library| {
            let mut texts = Texts::default();
            let mut list = Vec::from_iter(all.into_iter().map(|it| TaskInfo {
                tid: it.tid,
                parent: it.parent,
                host: host_tid(it.tid),
                flags: c_int::from(it.is_spawned) << 1 | c_int::from(it.process != 0) << 2,
                program: texts.lend(it.program.into_vec()),
                process: it.process,
            }));
            give(count, list.len() as c_int);
            give(infos, list.as_mut_ptr());
            library.loans.tasks = (list, texts);
            Ok(0)
        })
    }

    local fn pvm_tidtohost(tid: Tid) {
        Ok(host_tid(tid))
    }

    enrolled fn pvm_notify(what: c_int, tag: c_int, count: c_int, tids: *const Tid) {
        require(tag >= 0)?;
        let (what, cancels) = (what & !CANCEL, what & CANCEL != 0);
        let sink = library::with(|library| {
            let (context, task) = (library.context, library.task()?);
            let watched = &mut task.testimony.watched_tags;
            watched.extend(Some(tag).filter(|tag| what == 2 && !watched.contains(tag)));
            Ok(Sink { tid: task.own.tid, tag, context })
        })?;
        let (kind, is_valid): (_, fn(Tid) -> bool) = match what {
            1 => (Event::TaskExit, is_task),
            2 => (Event::HostDelete, |tid| host_tid(tid) != 0),
            3 => return ask_number(Request::NotifyOfNewHosts(sink, if cancels { 0 } else { count })),
            // Every pair is always connected, so no route comes or goes.
            4 | 5 => return Ok(0),
            _ => return Err(Code::BadParam),
        };
        let tids = list(tids, count)?.to_vec();
        require(count > 0 && tids.iter().all(|&tid| is_valid(tid)))?;
        ask_number(Request::Notify { kind, sink, tids, cancels })
    }

    enrolled fn pvm_catchout(file: *mut libc::FILE) {
        library::with(|library| {
            let own = Sink { tid: library.task()?.own.tid, tag: 0, context: crate::catching::CONTEXT };
            library.catcher.direct_to(file);
            let sink = if file.is_null() { library.options.own_output() } else { Some(own) };
            library.options.set_childrens_output(sink);
            Ok(0)
        })
    }
}
