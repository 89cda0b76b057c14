//! The routines that give one item of a list with each call, and start again after its last.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::thread::LocalKey;

use muster_pvm_talk::Code;

use super::*;

/// What a call gives: numbers, and up to two strings.
#[derive(Default)]
struct Item(Vec<c_int>, [CString; 2]);

type Rest = RefCell<VecDeque<Item>>;

thread_local! {
    static HOSTS: Rest = Rest::default();
    static TASKS: Rest = Rest::default();
    /// Its last item is empty, and stands for the end.
    static ENTRIES: Rest = Rest::default();
}

/// Fetches the list if it has run out, or the program `resets` it.
fn next(
    rest: &'static LocalKey<Rest>,
    resets: bool,
    fetch: impl FnOnce() -> Result<Vec<Item>, c_int>,
) -> Result<Option<Item>, c_int> {
    if resets || rest.with_borrow(VecDeque::is_empty) {
        rest.set(fetch()?.into());
    }
    Ok(rest.with_borrow_mut(VecDeque::pop_front))
}

/// The items that a call of C's has lent, unless it has failed.
unsafe fn lent<'a, Info>(
    code: c_int,
    start: *const Info,
    count: c_int,
) -> Result<&'a [Info], c_int> {
    // SAFETY: the library has lent so many.
    (code >= 0).then(|| unsafe { std::slice::from_raw_parts(start, count as usize) }).ok_or(code)
}

unsafe fn owned(text: Text) -> CString {
    // SAFETY: the library has lent it.
    unsafe { CStr::from_ptr(text) }.into()
}

unsafe fn give_out(Item(numbers, texts): &Item, places: &[Out], strings: &[(Chars, usize)]) {
    // SAFETY: the program has passed these.
    unsafe {
        places.iter().zip(numbers).for_each(|(&place, &number)| *place = number);
        strings
            .iter()
            .zip(texts)
            .for_each(|(&(start, length), text)| assign(start, length, text.as_ptr()));
    }
}

routines! { |site|
    pvmfconfig_ | pgfconfig_(
        count: Out, format_count: Out, tid: Out, name: Chars, architecture: Chars, speed: Out, result: Out,
        name_length: usize, architecture_length: usize,
    ) {
        let item = next(&HOSTS, *count == -1, || {
            let (mut hosts, mut formats, mut start) = (0, 0, null_mut());
            let all = lent(c::hosts::pvm_config::body(&mut hosts, &mut formats, &mut start, site), start, hosts)?;
            Ok(all.iter().map(|it| Item(vec![hosts, formats, it.tid, it.speed], [owned(it.name), owned(it.architecture)])).collect())
        });
        let strings = [(name, name_length), (architecture, architecture_length)];
        item.iter().flatten().for_each(|it| give_out(it, &[count, format_count, tid, speed], &strings));
        *result = item.map_or_else(|code| code, |_| 1);
    }

    pvmftasks_ | pgftasks_(
        which: In, count: Out, tid: Out, parent: Out, host: Out, flags: Out, program: Chars, result: Out, length: usize,
    ) {
        let item = next(&TASKS, *count == -1, || {
            let (mut tasks, mut start) = (0, null_mut());
            let all = lent(c::tasks::pvm_tasks::body(*which, &mut tasks, &mut start, site), start, tasks)?;
            let numbers = |it: &c::tasks::TaskInfo| vec![tasks, it.tid, it.parent, it.host, it.flags];
            Ok(all.iter().map(|it| Item(numbers(it), [owned(it.program), CString::default()])).collect())
        });
        *count = 0;
        item.iter().flatten().for_each(|it| give_out(it, &[count, tid, parent, host, flags], &[(program, length)]));
        *result = item.map_or_else(|code| code, |it| it.is_some().into());
    }

    pvmfgetmboxinfo_ | pgfgetmboxinfo_(
        pattern: Chars, name: Chars, class_count: Out, entry_count: Out, index: Out, owner: Out, flags: Out, result: Out,
        pattern_length: usize, name_length: usize,
    ) {
        let item = next(&ENTRIES, *result == -1, || {
            let (pattern, mut classes, mut start, mut items) = (string(pattern, pattern_length), 0, null_mut(), Vec::new());
            for it in lent(c::mailboxes::pvm_getmboxinfo::body(pattern.as_ptr(), &mut classes, &mut start, site), start, classes)? {
                let numbers = |at| vec![classes, it.entry_count, *it.indices.add(at), *it.owners.add(at), *it.flags.add(at)];
                items.extend((0..it.entry_count as usize).map(|at| Item(numbers(at), [owned(it.name), CString::default()])));
            }
            items.push(Item::default());
            Ok(items)
        });
        let item = item.and_then(|it| it.filter(|it| !it.0.is_empty()).ok_or(Code::NotFound as c_int));
        item.iter().for_each(|it| give_out(it, &[class_count, entry_count, index, owner, flags], &[(name, name_length)]));
        *result = item.map_or_else(|code| code, |_| 0);
    }
}
