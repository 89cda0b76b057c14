use muster_mapping::{Dim, Kind, Layout};

use super::*;
use crate::rank::Errand;

const SUMMARY_AT: &str = "\"*(void**)0x100\"";
const STORE_AT: usize = 0x1000;

/// A big-endian rank's gdb, for a part whose 16-bit elements count up from `first`.
fn reply(question: &str, words: &[u64], first: i16) -> String {
    let memory = |bytes: Vec<u8>| {
        let digits = String::from_iter(bytes.iter().map(|it| format!("{it:02x}")));
        format!(r#"^done,memory=[{{offset="0x0000",contents="{digits}"}}]"#)
    };
    match Vec::from_iter(question.split(' '))[..] {
        ["1-stack-list-frames", ..] => "1^done,stack=[]".to_owned(),
        ["-data-evaluate-expression", ..] => r#"^done,value="0x100""#.to_owned(),
        [.., SUMMARY_AT, _] => memory(words.iter().flat_map(|it| it.to_be_bytes()).collect()),
        [.., address, _] if address.starts_with("0x") => {
            let skipped = usize::from_str_radix(&address[2..], 16).unwrap() - STORE_AT;
            memory((first..first + 99).flat_map(i16::to_be_bytes).skip(skipped).collect())
        }
        _ => "^done".to_owned(),
    }
}

fn answer(text: &str, dims: &[Dim], style: Style) -> Result<String, String> {
    let layout = Layout::distributed(dims, 2, style).unwrap();
    let mut inquiry = Inquiry::new(text.parse()?, &[0, 1]);
    for (number, first) in [(0, -2), (1, 300)] {
        let (mut rank, words) = (Rank::new(), Summary::words(&layout, Kind::I16, number, STORE_AT));
        rank.state = State::Stopped;
        while inquiry.advance(number, &mut rank) {
            let Some(Errand::Say(lines)) = rank.errands.pop() else { panic!() };
            lines
                .lines()
                .for_each(|it| rank.handle_bytes((reply(it, &words, first) + "\n").as_bytes()));
        }
    }
    inquiry.answer()
}

#[test]
fn a_big_endian_array_of_fortrans_is_shown_in_its_own_order() {
    let dims = [Dim::block(4), Dim::whole(2)].map(|it| Dim { lower: 1, ..it });
    let expected = "\
u(1:2, 1:4), 16-bit integer
  rank 0: (1:2, 1:2)
  rank 1: (1:2, 3:4)
u(1:2, 4:1:-1) =
    |    4    3    2    1
  --+--------------------
  1 |  302  300    0   -2
  2 |  303  301    1   -1
";
    assert_eq!(answer("u(:, ::-1)", &dims, Style::Fortran).unwrap(), expected);
}

#[test]
fn more_dimensions_are_sliced_along_the_slowest() {
    let titles = |style| {
        let text = answer("a", &[Dim::block(2), Dim::whole(1), Dim::whole(3)], style).unwrap();
        Vec::from_iter(text.lines().filter_map(|it| it.strip_suffix(" ="))).join(" ")
    };
    assert_eq!(titles(Style::C), "a[0][0:0][0:2] a[1][0:0][0:2]");
    assert_eq!(titles(Style::Fortran), "a(0:2, 0:0, 0) a(0:2, 0:0, 1)");
}

#[test]
fn every_notation_names_its_section_and_a_wrong_one_is_refused() {
    let huge = format!("a[{}:{}:{}]", i64::MIN, i64::MAX, i64::MAX);
    for (text, words) in [
        ("a[1:3][2]", "a[1:3][2] ="),
        ("a[1..3, ..=1]", "a[1:2][0:1] ="),
        ("s[2].a (:4:3)", "s[2].a[0:3:3][0:2] ="),
        ("(all(2))(5, 0)", "(all(2))[5][0] = 306"),
        ("(all[2])", "(all[2])[0:5][0:2] ="),
        ("a[9:2]", "is empty"),
        ("a[6]", "outside the bounds a[0:5][0:2]"),
        (&huge, "outside the bounds"),
        ("a[0][0][0]", "more subscripts"),
        ("a[i]", "no subscript"),
        ("a[::0]", "no subscript"),
        ("a[1", "takes a variable"),
        ("", "takes a variable"),
    ] {
        let (Ok(shown) | Err(shown)) = answer(text, &[Dim::block(6), Dim::whole(3)], Style::C);
        assert!(shown.contains(words), "{text}: {shown}");
    }
}
