//! The machine's database of messages, and PVM 3.3's of numbers, which lies in it.

use muster_pvm_talk::mailbox::{MULTI_INSTANCE, PERSISTENT};
use muster_pvm_talk::{EntryInfo, Letter, MAX_LETTER_BYTES, MailboxRequest};

use super::*;
use crate::buffers::Buffer;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct MailboxInfo {
    pub name: Text,
    pub entry_count: c_int,
    pub indices: *const c_int,
    pub owners: *const c_int,
    pub flags: *const c_int,
}

/// A name fits if it holds the pattern, in which `*` stands for any run of characters.
fn fits(pattern: &[u8], mut name: &[u8]) -> bool {
    pattern.split(|&byte| byte == b'*').filter(|part| !part.is_empty()).all(|part| {
        let position = name.windows(part.len()).position(|it| it == part);
        position.inspect(|at| name = &name[at + part.len()..]).is_some()
    })
}

fn get(name: &[u8], index: c_int, flags: c_int) -> Result<Letter> {
    require(index >= 0)?;
    let request = Request::Mailbox(MailboxRequest::Get { name: name.into(), index, flags });
    if let Answer::Letter(letter) = ask(request)? { Ok(letter) } else { Err(Code::DSysErr) }
}

fn delete(name: &[u8], index: c_int) -> Result<c_int> {
    require(index >= 0)?;
    ask_number(Request::Mailbox(MailboxRequest::Delete { name: name.into(), index }))
}

fn entries() -> Result<Vec<(Vec<u8>, Vec<EntryInfo>)>> {
    let answer = ask(Request::Mailbox(MailboxRequest::List))?;
    if let Answer::Entries(all) = answer { Ok(all) } else { Err(Code::DSysErr) }
}

export! {
    enrolled fn pvm_putinfo(key: Text, id: c_int, flags: c_int) {
        require(flags >= 0)?;
        let letter = library::with(|library| {
            let buffer = library.buffers.get(id)?;
            (buffer.body.len() <= MAX_LETTER_BYTES).then_some(()).ok_or(Code::OutOfRes)?;
            Ok(buffer.envelope.into_letter(buffer.contents()))
        })?;
        ask_number(Request::Mailbox(MailboxRequest::Put { name: name(key)?.into(), flags, free_index: None, letter }))
    }

    enrolled fn pvm_recvinfo(key: Text, index: c_int, flags: c_int) {
        let letter = get(name(key)?, index, flags)?;
        library::with(|library| {
            let buffers = &mut library.buffers;
            buffers.let_go_of_received();
            buffers.receiving = buffers.add(letter.into());
            Ok(buffers.receiving)
        })
    }

    enrolled fn pvm_delinfo(key: Text, index: c_int, _flags: c_int) {
        delete(name(key)?, index)
    }

    enrolled fn pvm_getmboxinfo(pattern: Text, count: *mut c_int, infos: *mut *mut MailboxInfo) {
        let (pattern, mut all) = (text(pattern).ok_or(Code::BadParam)?, entries()?);
        all.retain(|(name, _)| fits(pattern, name));
        let (mut texts, mut columns) = (Texts::default(), Vec::<Vec<c_int>>::new());
        let mut list = Vec::from_iter(all.into_iter().map(|(name, entries)| {
            let fields: [fn(&EntryInfo) -> c_int; 3] = [|it| it.index, |it| it.owner, |it| it.flags];
            let [indices, owners, flags] = fields.map(|field| {
                columns.push(entries.iter().map(field).collect());
                columns[columns.len() - 1].as_ptr()
            });
            MailboxInfo { name: texts.lend(name), entry_count: entries.len() as c_int, indices, owners, flags }
        }));
        give(count, list.len() as c_int);
        give(infos, list.as_mut_ptr());
        library::change(|library| library.loans.mailboxes = (list, texts, columns)).and(Ok(0))
    }

    enrolled fn pvm_insert(key: Text, index: c_int, number: c_int) {
        require(index >= -1)?;
        let mut buffer = Buffer::new(0)?;
        buffer.pack_ints(&[number], &mut Default::default())?;
        let (flags, letter) = (PERSISTENT | MULTI_INSTANCE, buffer.envelope.into_letter(&buffer.body));
        let free_index = (index >= 0).then_some(index);
        ask_number(Request::Mailbox(MailboxRequest::Put { name: name(key)?.into(), flags, free_index, letter }))
    }

    enrolled fn pvm_lookup(key: Text, index: c_int, number: *mut c_int) {
        let key = name(key)?;
        let first = || entries()?.iter().find(|it| it.0 == key).map(|it| it.1[0].index).ok_or(Code::NotFound);
        let index = if index == -1 { first()? } else { index };
        give(number, Buffer::from(get(key, index, 0)?).unpack_ints::<1>()?[0]);
        Ok(index)
    }

    enrolled fn pvm_delete(key: Text, index: c_int) {
        delete(name(key)?, index)
    }
}
