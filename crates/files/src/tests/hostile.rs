//! A host that sends what no muster would.

use std::collections::VecDeque;
use std::os::unix::fs::symlink;

use super::Scratch;
use crate::peers::{Event, Hosts};
use crate::protocol::{Answer, Ask, Attributes, FileHeader, MAX_DEPTH, Piece};
use crate::{Error, Gathering, Layout, Outcome};

struct Script(VecDeque<Answer>);

impl Hosts for Script {
    fn roll(&self) -> Vec<(String, Option<String>)> {
        vec![("a".into(), None)]
    }

    fn send_to(&mut self, _: &[usize], _: &Ask) {}

    fn next(&mut self) -> Result<Event, Error> {
        Ok((0, Ok(self.0.pop_front().unwrap())))
    }

    fn wait_for_room(&mut self) -> Result<Option<Event>, Error> {
        Ok(None)
    }
}

const ATTRIBUTES: Attributes = Attributes { mode: 0o777, modified: (0, 0) };

fn file(name: &str) -> Vec<Piece> {
    let header = FileHeader { name: name.into(), attributes: ATTRIBUTES, size: 4 };
    vec![
        Piece::Begin(header),
        Piece::Data(b"evil".into()),
        Piece::End(blake3::hash(b"evil").into()),
    ]
}

fn folder(name: &str, inside: Vec<Piece>) -> Vec<Piece> {
    [vec![Piece::Enter(name.into(), Some(ATTRIBUTES))], inside, vec![Piece::Leave]].concat()
}

fn link(name: &str, target: &str) -> Vec<Piece> {
    vec![Piece::Link { name: name.into(), target: target.into(), modified: (0, 0) }]
}

fn scratch() -> Scratch {
    Scratch::with(&[("outside/f", "safe"), ("t/old", "")])
}

/// Gathers `pieces` into `t`, checks that `outside` is as it was, and gives the errors.
fn receive(scratch: &Scratch, layout: Layout, pieces: Vec<Piece>) -> String {
    let outside = || {
        let states = scratch.paths("outside outside/f").into_iter().map(|path| path.metadata());
        let states = states.map(Result::unwrap).map(|found| Attributes::of(&found));
        (
            states.collect::<Vec<_>>(),
            scratch.list("outside"),
            scratch.path("").read_dir().unwrap().count(),
        )
    };
    let before = outside();
    let answers =
        [Answer::Surveyed(None), Answer::Pieces(pieces), Answer::Finished(Outcome::default())];
    let target = scratch.path("t");
    let gathering = Gathering { sources: Vec::new(), working_folder: "/".into(), target, layout };
    let report = gathering.fetch_from(&mut Script(answers.into()), &mut drop).unwrap();
    assert_eq!(outside(), before);
    report.hosts[0].outcome.errors.listed.join("\n")
}

#[test]
fn a_name_that_is_a_path_is_refused() {
    let scratch = scratch();
    let absolute = scratch.path("outside/f").display().to_string();
    for name in ["..", ".", "", "../outside/f", "../outside", &absolute, "x/", "x\0y"] {
        for pieces in [file(name), link(name, "x"), folder(name, file("f"))] {
            assert!(receive(&scratch, Layout::Merged, pieces).starts_with("it sent the name"));
        }
    }
    assert_eq!(scratch.list("t"), "old=");
}

#[test]
fn a_link_that_it_sent_leads_nowhere() {
    let scratch = scratch();
    let through = [link("l", "../../outside"), folder("l", file("f"))].concat();
    assert!(receive(&scratch, Layout::ByHost, through).contains("a symbolic link is in"));
    let onto = [link("f", "../../outside/f"), file("f")].concat();
    assert_eq!(receive(&scratch, Layout::ByHost, onto), "");
    assert_eq!(scratch.list("t/a"), "f=evil l>../../outside");
}

#[test]
fn a_link_that_was_there_leads_nowhere() {
    let scratch = scratch();
    symlink("../outside", scratch.path("t/a")).unwrap();
    symlink("../outside/f", scratch.path("t/f")).unwrap();
    std::fs::hard_link(scratch.path("outside/f"), scratch.path("t/hard")).unwrap();
    assert!(receive(&scratch, Layout::ByHost, file("f")).contains("a symbolic link is in"));
    assert!(receive(&scratch, Layout::Merged, folder("a", file("f"))).contains("a symbolic link"));
    assert_eq!(receive(&scratch, Layout::Merged, [file("f"), file("hard")].concat()), "");
    assert_eq!(scratch.list("t"), "a>../outside f=evil hard=evil old=");
}

#[test]
fn pieces_out_of_order_or_too_deep_end_the_stream() {
    let scratch = scratch();
    let leaving = [vec![Piece::Leave], file("f")].concat();
    for pieces in [leaving, file("f")[1..].into(), file("f")[..2].into()] {
        assert!(receive(&scratch, Layout::ByHost, pieces).ends_with("out of order"));
    }
    assert_eq!(scratch.list("t"), "old=");
    let deep = vec![Piece::Enter("d".into(), None); MAX_DEPTH + 1];
    assert!(receive(&scratch, Layout::ByHost, deep).contains("nested more than"));
}

#[test]
fn its_words_cannot_steer_the_terminal() {
    let errors = receive(&scratch(), Layout::Merged, file("\x1b[2J/\n"));
    assert!(errors.contains(r"\u{1b}[2J/\n"), "{errors}");
}
