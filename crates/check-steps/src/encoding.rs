//! Steps as little-endian words of 32 bits. The lowest three bits of the first say which step it is.

use crate::{Direction, Ending, Message, Payload, Step};

/// The size of a process's table of calls.
pub const ENTRY_COUNT: u32 = 1 << 10;
/// How many operations a process can have under way.
pub const TICKET_COUNT: u32 = 1 << 19;

const START: u32 = 0;
const END: u32 = 1;
const AT: u32 = 2;
const MATCHED: u32 = 3;
const MESSAGE: u32 = 4;
const REMARK: u32 = 5;

const ENDINGS: [Ending; 5] =
    [Ending::Awaited, Ending::Chosen, Ending::Freed, Ending::Withdrawn, Ending::Lost];
const DIRECTIONS: [Direction; 5] = [
    Direction::Send,
    Direction::SynchronousSend,
    Direction::LocalSend,
    Direction::Receive,
    Direction::Peek,
];

/// Bytes that no recorder wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Damaged;

impl Step {
    /// Gives its bytes to `write`, in one piece or two.
    #[inline(always)]
    pub fn encode(&self, mut write: impl FnMut(&[u8])) {
        let head = |kind: u32, small: u32, large: u32| kind | small << 3 | large << 13;
        match *self {
            Step::Start { ticket, entry } => write(&head(START, entry, ticket).to_le_bytes()),
            Step::End { ticket, ending } => write(&head(END, ending as u32, ticket).to_le_bytes()),
            Step::At(site) => write(&(AT | site << 3).to_le_bytes()),
            Step::Matched { ticket, source, tag } => {
                let words = [head(MATCHED, 0, ticket), source as u32, tag as u32];
                write(words.map(u32::to_le_bytes).as_flattened());
            }
            Step::Message { entry, message } => {
                let Message { communicator, payload: Payload { pattern, repeats }, .. } = message;
                let flags = u32::from(message.is_blocking) | u32::from(message.has_rivals) << 1;
                let words = [
                    head(MESSAGE, entry, (message.direction as u32) << 2 | flags),
                    message.site,
                    communicator as u32,
                    (communicator >> 32) as u32,
                    message.peer as u32,
                    message.tag as u32,
                    pattern,
                    repeats as u32,
                    (repeats >> 32) as u32,
                ];
                write(words.map(u32::to_le_bytes).as_flattened());
            }
            Step::Remark(ref remark) => {
                let bytes = postcard::to_stdvec(remark).expect("a vector has room");
                write(&(REMARK | (bytes.len() as u32) << 3).to_le_bytes());
                write(&bytes);
            }
        }
    }

    /// Takes one from the front of `bytes`, if all of it is there.
    #[inline(always)]
    pub fn decode(bytes: &mut &[u8]) -> Option<Result<Step, Damaged>> {
        let mut rest = *bytes;
        let [head] = words(&mut rest)?;
        let (small, large) = (head >> 3 & (ENTRY_COUNT - 1), head >> 13);
        let wide = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let step = match head & 7 {
            START => Some(Step::Start { ticket: large, entry: small }),
            END => ENDINGS.get(small as usize).map(|&ending| Step::End { ticket: large, ending }),
            AT => Some(Step::At(head >> 3)),
            MATCHED => {
                let [source, tag] = words(&mut rest)?.map(|it| it as i32);
                Some(Step::Matched { ticket: large, source, tag })
            }
            MESSAGE => {
                let [site, low, high, peer, tag, pattern, few, many] = words(&mut rest)?;
                DIRECTIONS.get(large as usize >> 2).map(|&direction| Step::Message {
                    entry: small,
                    message: Message {
                        site,
                        direction,
                        is_blocking: large & 1 != 0,
                        has_rivals: large & 2 != 0,
                        communicator: wide(low, high),
                        peer: peer as i32,
                        tag: tag as i32,
                        payload: Payload { pattern, repeats: wide(few, many) },
                    },
                })
            }
            REMARK => {
                postcard::from_bytes(rest.split_off(..head as usize >> 3)?).ok().map(Step::Remark)
            }
            _ => None,
        };
        *bytes = rest;
        Some(step.ok_or(Damaged))
    }
}

#[inline(always)]
fn words<const N: usize>(bytes: &mut &[u8]) -> Option<[u32; N]> {
    let (words, _) = bytes.split_off(..4 * N)?.as_chunks();
    Some(std::array::from_fn(|position| u32::from_le_bytes(words[position])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Remark;

    #[test]
    fn a_step_comes_back_as_it_was_and_only_once_all_of_it_is_there() {
        let (ticket, entry) = (TICKET_COUNT - 1, ENTRY_COUNT - 1);
        let message = |direction| Message {
            site: 7,
            direction,
            is_blocking: false,
            has_rivals: true,
            communicator: u64::MAX - 5,
            peer: -1,
            tag: i32::MAX,
            payload: Payload { pattern: 3, repeats: 5 << 40 },
        };
        let mut steps = vec![
            Step::Start { ticket, entry },
            Step::At(123_456),
            Step::Matched { ticket, source: 9, tag: 0 },
            Step::Remark(Box::new(Remark::Left(u64::MAX))),
        ];
        steps.extend(ENDINGS.map(|ending| Step::End { ticket, ending }));
        steps.extend(DIRECTIONS.map(|it| Step::Message { entry, message: message(it) }));
        for step in steps {
            let mut bytes = Vec::new();
            step.encode(|piece| bytes.extend(piece));
            assert!((0..bytes.len()).all(|cut| Step::decode(&mut &bytes[..cut]).is_none()));
            let mut rest = &bytes[..];
            assert_eq!((Step::decode(&mut rest), rest.len()), (Some(Ok(step)), 0));
        }
    }
}
