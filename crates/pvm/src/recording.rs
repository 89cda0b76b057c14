//! Hands the task's calls to the recorder, if the run is traced or PGPVM2 asks for it.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use muster_pvm_talk::Rank;
use muster_trace::guest::{self, Guest, Note};
use muster_trace::{Act, Part, Pattern, SOCKET_VARIABLE};

use crate::entry::Call;
use crate::helper;

static IS_ON: AtomicBool = AtomicBool::new(false);
static RECORDER: OnceLock<Option<&'static Guest>> = OnceLock::new();
static BOOK: Mutex<Book> = Mutex::new(Book {
    own: Rank { job: 0, rank: 0 },
    pairs: BTreeMap::new(),
    meetings: BTreeMap::new(),
    labels: Vec::new(),
    parts: Vec::new(),
});

/// A trace pairs messages within communicators, so each peer gets one, and each set of tasks that has met.
struct Book {
    own: Rank,
    pairs: BTreeMap<Rank, u32>,
    meetings: BTreeMap<Vec<Rank>, u32>,
    /// PGPVM2's that are open, outermost first.
    labels: Vec<i32>,
    /// Those of the open call.
    parts: Vec<guest::RawPart>,
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

#[inline(always)]
fn recorder() -> Option<&'static Guest> {
    is_on().then(|| *RECORDER.get()?)?
}

fn book() -> std::sync::MutexGuard<'static, Book> {
    BOOK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts recording with the current call, if the environment or else `setting` leads to an agent that does.
pub fn attach(own: Rank, setting: Option<&str>) {
    if let Some(setting) = setting.filter(|_| std::env::var_os(SOCKET_VARIABLE).is_none()) {
        // SAFETY: PVM's own library sets variables in its calls, so programs have no thread that reads them then.
        unsafe { std::env::set_var(SOCKET_VARIABLE, setting) };
    }
    let is_wanted = std::env::var_os(SOCKET_VARIABLE).is_some() && !is_on();
    if !is_wanted || RECORDER.get_or_init(load).is_none() {
        return;
    }
    IS_ON.store(true, Relaxed);
    book().own = own;
    let call = Call::current();
    let is_own_call = ["pvm_mytid", "pg_tids"].contains(&call.name);
    begin(if is_own_call { call } else { Call { name: "pvm_mytid", ..call } });
    add(Act::Join, 0, -1, 0, 0);
    if !is_own_call {
        end(Some(call));
    }
}

/// It is preloaded in a run that is traced from the start.
fn load() -> Option<&'static Guest> {
    let beside = || {
        let path = helper::library_folder()?.join(guest::LIBRARY).into_os_string().into_vec();
        // SAFETY: it is muster's own library.
        let library = unsafe { libc::dlopen(CString::new(path).ok()?.as_ptr(), libc::RTLD_NOW) };
        Some(library).filter(|it| !it.is_null())
    };
    // SAFETY: the symbol of that name is such a table.
    let find = |library: *mut c_void| unsafe {
        libc::dlsym(library, guest::SYMBOL.as_ptr()).cast::<Guest>().as_ref()
    };
    find(libc::RTLD_DEFAULT).or_else(|| find(beside()?))
}

/// As the task leaves.
pub fn detach() {
    if is_on() {
        let call = Some(Call::current()).filter(|it| !it.name.is_empty());
        let labels = std::mem::take(&mut book().labels);
        // No region can end within a call.
        if call.is_none() || !labels.is_empty() {
            end(None);
            labels.into_iter().for_each(|_| note(Note::End, ""));
            begin(call.unwrap_or(Call { name: "pvm_exit", site: 0 }));
        }
        add(Act::Leave, 0, -1, 0, 0);
        end(None);
        forget();
    }
}

pub fn forget() {
    IS_ON.store(false, Relaxed);
}

/// A call that was open, since this one is made by a handler, ends here for now.
#[inline(always)]
pub fn begin(call: Call) {
    if let Some(recorder) = recorder() {
        close(recorder);
        // SAFETY: the name is that long, and lasts.
        unsafe { (recorder.begin)(call.name.as_ptr(), call.name.len(), call.site) };
    }
}

/// And goes on again.
#[inline(always)]
pub fn end(outer: Option<Call>) {
    if let Some(recorder) = recorder() {
        close(recorder);
        outer.into_iter().for_each(begin);
    }
}

fn close(recorder: &Guest) {
    let parts = &mut book().parts;
    // SAFETY: there are so many.
    unsafe { (recorder.end)(parts.as_ptr(), parts.len()) };
    parts.clear();
}

fn add(act: Act, communicator: u32, peer: i32, tag: i32, bytes: usize) {
    let part = Part { act, communicator, peer, tag, bytes: bytes as u64 };
    book().parts.push(part.into());
}

/// One that is the machine's own has no `peer`.
#[inline(always)]
pub fn message(act: Act, peer: Option<Rank>, tag: i32, bytes: usize) {
    if let (Some(recorder), Some(peer)) = (recorder(), peer) {
        let own = book().own;
        let number =
            *book().pairs.entry(peer).or_insert_with(|| group(recorder, own, &[own], &[peer]));
        add(act, number, 0, tag, bytes);
    }
}

#[inline(always)]
pub fn miss() {
    if is_on() {
        add(Act::Miss, 0, -1, 0, 0);
    }
}

pub fn barrier(members: Vec<Rank>) {
    if let Some(recorder) = recorder().filter(|_| !members.is_empty()) {
        let own = book().own;
        let number =
            *book().meetings.entry(members).or_insert_with_key(|it| group(recorder, own, it, &[]));
        add(Act::Collective, number, -1, Pattern::All as i32, 0);
    }
}

fn group(recorder: &Guest, own: Rank, local: &[Rank], remote: &[Rank]) -> u32 {
    let members = Vec::from_iter(local.iter().chain(remote).map(|it| [it.job, it.rank]));
    // SAFETY: there are so many.
    unsafe { (recorder.group)(own.job, members.as_ptr(), members.len(), local.len()) }
}

fn note(note: Note, text: &str) {
    if let Some(recorder) = recorder() {
        // SAFETY: the text is that long.
        unsafe { (recorder.note)(note as i32, text.as_ptr(), text.len(), 0, 0) };
    }
}

pub fn set_paused(is_paused: bool) {
    note(if is_paused { Note::Pause } else { Note::Resume }, "");
}

pub fn begin_label(label: i32) {
    book().labels.push(label);
    note(Note::Begin, &format!("label {label}"));
}

/// Says whether it was open. Regions nest and labels need not, so those inside it end too, and begin again.
pub fn end_label(label: i32) -> bool {
    let Some(position) = book().labels.iter().rposition(|&it| it == label) else { return false };
    let ended = book().labels.split_off(position);
    ended.iter().for_each(|_| note(Note::End, ""));
    ended[1..].iter().copied().for_each(begin_label);
    true
}

pub fn open_labels() -> Vec<i32> {
    book().labels.clone()
}
