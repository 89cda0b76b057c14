//! How the tree's frames cross srun's standard streams. Pure.
//!
//! Every task reads all of srun's input, so a [`Parcel`] says whom it is for. The tasks' outputs are
//! merged, and srun keeps only lines of up to 1024 bytes whole, so frames come back as short
//! [`Line`]s of text. srun starts each with the task's number.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD as BASE64;
use muster_tree::LOGIN_MARK;
use serde::{Deserialize, Serialize};

/// Makes 960 characters.
const PIECE_BYTES: usize = 720;

/// How much a task is sent before it has said that it passed any on. So a task can always read its
/// input, where one that did not would hold up all the others.
pub const WINDOW_BYTES: usize = 1 << 20;

/// Whoever has this much queued for a neighbour takes in no more that would add to it.
pub const MAX_BACKLOG_BYTES: usize = 256 << 10;

/// From the bridge to some tasks.
#[derive(Serialize, Deserialize)]
pub struct Parcel<'a> {
    pub tasks: Vec<u32>,
    /// `None` ends their conversations.
    #[serde(borrow, with = "serde_bytes")]
    pub frame: Option<&'a [u8]>,
}

/// From a task to the bridge.
#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    /// Some of a frame.
    Piece { bytes: Vec<u8>, is_last: bool },
    /// It has passed on this many more bytes.
    Taken(usize),
    /// What its script says.
    Said(String),
}

/// Appends `frame` as lines.
pub fn write_frame(frame: &[u8], output: &mut String) {
    let mut rest = frame;
    loop {
        let piece;
        (piece, rest) = rest.split_at(rest.len().min(PIECE_BYTES));
        output.push_str(if rest.is_empty() { "\x01." } else { "\x01+" });
        BASE64.encode_string(piece, output);
        output.push('\n');
        if rest.is_empty() {
            return;
        }
    }
}

/// Appends a [`Line::Taken`].
pub fn write_taken(bytes: usize, output: &mut String) {
    output.push_str(&format!("\x01={bytes}\n"));
}

/// A line's task, and what follows the label.
pub fn unlabel(line: &[u8]) -> Option<(u32, &[u8])> {
    let (label, rest) = line.split_at(line.iter().position(|&byte| byte == b':')?);
    Some((str::from_utf8(label).ok()?.trim().parse().ok()?, rest[1..].trim_ascii()))
}

/// `None` for what is not muster's, such as the words of a site's task prolog.
pub fn read_line(text: &[u8]) -> Option<Line> {
    match text {
        [1, kind @ (b'.' | b'+'), piece @ ..] => {
            Some(Line::Piece { bytes: BASE64.decode(piece).ok()?, is_last: *kind == b'.' })
        }
        [1, b'=', count @ ..] => Some(Line::Taken(str::from_utf8(count).ok()?.parse().ok()?)),
        _ => {
            let words = text.strip_prefix(LOGIN_MARK.as_bytes())?.trim_ascii();
            Some(Line::Said(String::from_utf8_lossy(words).into_owned()))
        }
    }
}

/// A frame that waits to be sent to a node.
pub struct Waiting<'a> {
    pub node: usize,
    pub frame: &'a [u8],
    /// How much the node has been sent so far.
    pub sent_bytes: u64,
}

/// The nodes that get the next parcel: all that wait for one and the same frame.
///
/// Short frames go first, and then that of the node that lags most. Both bring nodes into step, so
/// that a long frame which is for all crosses the network once for each, and not once for each pair.
pub fn next_group(waiting: &[Waiting]) -> Vec<usize> {
    const SHORT_BYTES: usize = 1024;
    let first = waiting.iter().min_by_key(|one| (one.frame.len() > SHORT_BYTES, one.sent_bytes));
    let alike = waiting.iter().filter(|one| first.is_some_and(|first| first.frame == one.frame));
    alike.map(|one| one.node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_of_any_length_comes_back_from_lines_that_srun_keeps_whole() {
        for length in [0, 1, PIECE_BYTES, PIECE_BYTES + 1, 10 * PIECE_BYTES] {
            let frame: Vec<u8> = (0..length).map(|index| index as u8).collect();
            let mut text = String::new();
            write_frame(&frame, &mut text);
            let (mut joined, mut ends) = (Vec::new(), Vec::new());
            for line in text.lines() {
                assert!(line.len() < 1000);
                let labelled = format!(" 12: {line}\n");
                let (task, rest) = unlabel(labelled.as_bytes()).unwrap();
                let Some(Line::Piece { bytes, is_last }) = read_line(rest) else {
                    panic!("{line}")
                };
                assert_eq!(task, 12);
                joined.extend(bytes);
                ends.push(is_last);
            }
            assert_eq!(joined, frame);
            assert_eq!(ends.iter().position(|is_last| *is_last), Some(ends.len() - 1));
        }
    }

    #[test]
    fn the_words_of_others_are_no_lines() {
        for text in ["", "+abcd", ". done", "=5", "\x01=many", "\x01.not base64"] {
            assert_eq!(read_line(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn nodes_that_are_out_of_step_come_to_share_their_long_frames() {
        let long: Vec<Vec<u8>> = (0..10).map(|number| vec![number; 5000]).collect();
        let all: Vec<&[u8]> = long.iter().map(Vec::as_slice).collect();
        // One node is a frame ahead, and one has a heartbeat in between.
        let mut queues = [all.clone(), all[1..].to_vec(), all.clone()];
        queues[2].insert(4, b"beat");
        let (mut sent, mut parcel_count) = ([0, 5000, 0], 0);
        while queues.iter().any(|queue| !queue.is_empty()) {
            let head = |node: usize| {
                Some(Waiting { node, frame: queues[node].first()?, sent_bytes: sent[node] })
            };
            for node in next_group(&Vec::from_iter((0..3).filter_map(head))) {
                sent[node] += queues[node].remove(0).len() as u64;
            }
            parcel_count += 1;
        }
        assert_eq!(parcel_count, long.len() + 1);
    }
}
