//! Turns pages of the manual into man pages.

use std::fs;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// Each page's name in `docs/`, and what `apropos` says of it.
const PAGES: &[(&str, &str)] = &[
    ("poe", "the commands of IBM's POE, on muster"),
    ("pse", "the options of Digital's PSE, on muster"),
    ("lam", "the commands of LAM/MPI, on muster"),
    ("pgpvm2", "PGPVM2's calls, PGSORT and PG, on muster"),
    ("loadleveler", "the commands of IBM's LoadLeveler, on muster"),
];

/// A constant with the name and the text of each.
pub fn constant() -> String {
    let page = |(name, summary): &(&str, &str)| {
        let path = format!("../../docs/{name}.md");
        println!("cargo::rerun-if-changed={path}");
        let head = format!(
            ".TH MUSTER-{} 1 \"\" muster\n.SH NAME\nmuster-{name} \\- {summary}\n",
            name.to_uppercase()
        );
        let text = head + &roff(&fs::read_to_string(path).unwrap());
        format!("(\"muster-{name}.1\", {text:?}),")
    };
    let pages: String = PAGES.iter().map(page).collect();
    format!("pub const MAN_PAGES: &[(&str, &str)] = &[{pages}];\n")
}

/// Tables are too wide for a terminal, so each row becomes a paragraph under its first cell.
fn roff(markdown: &str) -> String {
    let (mut page, mut cell) = (String::new(), 0);
    // A table's head and the page's title are read, and not shown.
    let (mut headings, mut hidden_from) = (Vec::new(), 0);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        let text = match event {
            Event::Start(Tag::Heading { level: HeadingLevel::H1, .. }) => {
                hidden_from = page.len();
                continue;
            }
            Event::End(TagEnd::Heading(HeadingLevel::H1)) => {
                page.truncate(hidden_from);
                "\n.SH DESCRIPTION\n".into()
            }
            Event::Start(Tag::Heading { level: HeadingLevel::H2, .. }) => "\n.SH\n".into(),
            Event::Start(Tag::Heading { .. }) => "\n.SS\n".into(),
            Event::Start(Tag::Paragraph) => "\n.PP\n".into(),
            Event::Start(Tag::Item) => "\n.IP \\(bu 2\n".into(),
            Event::Start(Tag::CodeBlock(_)) => "\n.IP \"\" 4\n.nf\n".into(),
            Event::End(TagEnd::CodeBlock) => "\n.fi\n".into(),
            Event::Start(Tag::Strong) => "\\fB".into(),
            Event::End(TagEnd::Strong) => "\\fR".into(),
            Event::Start(Tag::TableHead) => {
                (headings, cell) = (Vec::new(), 0);
                continue;
            }
            Event::Start(Tag::TableRow) => {
                cell = 0;
                "\n.TP 4\n".into()
            }
            Event::Start(Tag::TableCell) => {
                hidden_from = page.len();
                continue;
            }
            Event::End(TagEnd::TableCell) => {
                let (contents, is_head) = (page.split_off(hidden_from), headings.len() == cell);
                cell += 1;
                match headings.get(cell - 1) {
                    _ if is_head => {
                        headings.push(contents);
                        continue;
                    }
                    _ if cell == 1 => format!("\\&{contents}\n"),
                    _ if contents.is_empty() => continue,
                    Some(heading) if headings.len() > 2 && !heading.is_empty() => {
                        format!("\\fI{heading}:\\fR {contents}\n.br\n")
                    }
                    _ => format!("{contents}\n.br\n"),
                }
            }
            Event::Text(text) => escaped(&text),
            Event::Code(text) => format!("\\fB{}\\fR", escaped(&text)),
            Event::SoftBreak => "\n".into(),
            _ => continue,
        };
        page += &text;
    }
    page.lines().filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
}

/// No line of it can pass for a request, and what a reader copies from it is what a shell needs.
fn escaped(text: &str) -> String {
    let text =
        text.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq").replace('`', "\\(ga");
    let wide = |it: char| if it.is_ascii() { it.into() } else { format!("\\[u{:04X}]", it as u32) };
    let text: String = text.chars().map(wide).collect();
    text.split_inclusive('\n').map(|line| format!("\\&{line}")).collect()
}
