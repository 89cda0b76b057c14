//! What the bytes from a keyboard mean.

const ESCAPE: u8 = 0x1b;
const CTRL_L: u8 = 0x0c;
/// No key sends more than this.
const MAX_SEQUENCE_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Key {
    Quit,
    Redraw,
    Move(Step),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Rows(isize),
    Pages(isize),
    Lists(isize),
}

/// Takes the keys from `typed`, and leaves the start of one whose rest is still to come.
pub fn take(typed: &mut Vec<u8>) -> Vec<Key> {
    let mut keys = Vec::new();
    while let Some(length) = first_length(typed) {
        keys.extend(meaning(typed.drain(..length).as_slice()));
    }
    keys
}

fn first_length(typed: &[u8]) -> Option<usize> {
    match typed {
        [] | [ESCAPE] => None,
        [ESCAPE, b'[' | b'O', rest @ ..] => {
            let last = rest.iter().position(|byte| (b'@'..=b'~').contains(byte));
            last.map(|it| it + 3).or(Some(typed.len()).filter(|&it| it > MAX_SEQUENCE_BYTES))
        }
        _ => Some(1),
    }
}

fn meaning(bytes: &[u8]) -> Option<Key> {
    let step = match bytes {
        [b'q' | b'Q'] => return Some(Key::Quit),
        [CTRL_L] => return Some(Key::Redraw),
        [b'k'] | [ESCAPE, _, b'A'] => Step::Rows(-1),
        [b'j'] | [ESCAPE, _, b'B'] => Step::Rows(1),
        [b'g'] | [ESCAPE, _, b'H'] | [ESCAPE, _, b'1' | b'7', b'~'] => Step::Rows(isize::MIN),
        [b'G'] | [ESCAPE, _, b'F'] | [ESCAPE, _, b'4' | b'8', b'~'] => Step::Rows(isize::MAX),
        [b'b'] | [ESCAPE, _, b'5', b'~'] => Step::Pages(-1),
        [b' '] | [ESCAPE, _, b'6', b'~'] => Step::Pages(1),
        [b'\t'] => Step::Lists(1),
        [ESCAPE, _, b'Z'] => Step::Lists(-1),
        _ => return None,
    };
    Some(Key::Move(step))
}
