//! Strings, which Fortran pads with blanks and C ends with a null.

use crate::call::Call;
use crate::constants::MAX_LIBRARY_VERSION_STRING;
use crate::routine::Step;
use crate::word::Word;
use crate::{c, sentinels};

/// Fills the room for a result, so that one that C left alone has no null.
const UNWRITTEN: u8 = 0xff;

fn trimmed(mut text: &[u8], at_both_ends: bool) -> &[u8] {
    while let [rest @ .., b' '] = text {
        text = rest;
    }
    while let ([b' ', rest @ ..], true) = (text, at_both_ends) {
        text = rest;
    }
    text
}

fn for_c(call: &mut Call, text: &[u8]) -> Word {
    call.keep([text, &[0]].concat())
}

pub unsafe fn input(call: &mut Call, position: usize, trims_both_ends: bool) -> Word {
    // SAFETY: the compiler passed the string's length.
    let text = unsafe { call.words[position].array(call.length_of(position)) };
    for_c(call, trimmed(text, trims_both_ends))
}

pub unsafe fn output(call: &mut Call, position: usize) -> Word {
    // SAFETY: the compiler passed the string's length.
    let result = unsafe { call.words[position].array::<u8>(call.length_of(position)) };
    // No string of MPI's is longer than that one, so a variable that is too short comes to no harm.
    let room = vec![UNWRITTEN; MAX_LIBRARY_VERSION_STRING as usize];
    call.lend(room, |room, _| {
        if let Some(end) = room.iter().position(|&byte| byte == 0) {
            let (text, padding) = result.split_at_mut(end.min(result.len()));
            text.copy_from_slice(&room[..text.len()]);
            padding.fill(b' ');
        }
    })
}

pub unsafe fn capacity(call: &mut Call, variable: Word) -> Word {
    // SAFETY: it is an integer, which outlasts the call.
    unsafe {
        // With no room, the program asks only for the length.
        let given: i32 = variable.get();
        let with_null = if given > 0 { given.saturating_add(1) } else { given };
        call.lend(vec![with_null], move |length, _| {
            if length[0] != with_null {
                variable.set(length[0] - 1);
            }
        })
    }
}

/// The lists of `MPI_Comm_spawn` and `MPI_Comm_spawn_multiple`.
pub unsafe fn for_spawning(call: &mut Call, position: usize, step: Step) -> Word {
    let (first, length) = (call.words[position], call.length_of(position));
    // SAFETY: both calls end in the root, the communicator and two results, and the second starts
    // with the count of commands. At the root, each list of arguments ends in a blank one.
    unsafe {
        let last = call.routine.steps().len() - 1;
        let mut rank = -1;
        c::PMPI_Comm_rank(call.words[last - 2].get(), &mut rank);
        if rank != call.words[last - 3].get() || sentinels::means_no_arguments(first) {
            return Word::NULL;
        }
        let entry = |index: isize| trimmed(Word(first.0 + index * length).array(length), true);
        let list = |call: &mut Call, start: isize, stride: isize| {
            let entries = (0..).map(|index| entry(start + index * stride));
            let entries = entries.take_while(|text| !text.is_empty());
            let list = entries.map(|text| for_c(call, text)).chain([Word::NULL]).collect();
            call.keep(list)
        };
        if step == Step::Arguments {
            return list(call, 0, 1);
        }
        // A command's arguments are a row of a matrix, which lies column by column.
        let count = call.words[0].get::<i32>() as isize;
        let each = |index| match step {
            Step::Commands => for_c(call, entry(index)),
            _ => list(call, index, count),
        };
        let all = (0..count).map(each).collect();
        call.keep(all)
    }
}
