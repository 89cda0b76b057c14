//! Finds the directives among a script's lines.

use super::messages::{Problem, Warnings};
use super::{MAX_JOB_FILE_BYTES, keywords};

const NO_BREAK_SPACE: &str = "\u{a0}";

/// One of LoadLeveler's, with its continuation lines.
pub(super) struct Directive {
    pub line: usize,
    /// In lower case.
    pub keyword: String,
    /// What follows its `=`, if it has one.
    pub value: Option<Vec<u8>>,
    pub is_queue: bool,
}

impl Directive {
    /// A comment such as `# @param size` is not.
    pub fn is_well_formed(&self) -> bool {
        self.is_queue || self.value.is_some()
    }
}

/// The number of an `#SBATCH` line, and its words.
pub(super) type SlurmLine = (usize, Vec<Vec<u8>>);

/// The file with no byte-order mark, and with plain line ends.
pub(super) fn plain(bytes: &[u8]) -> Result<Vec<u8>, String> {
    if bytes.len() > MAX_JOB_FILE_BYTES {
        let most = MAX_JOB_FILE_BYTES >> 20;
        return Err(format!("it is larger than {most} MiB: keep its data in another file"));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let first = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let is_wide = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    if is_wide || (first.contains(&0) && after_sign(first).is_none()) {
        let cause =
            "it is not plain text: save a script as UTF-8, or put -- before a program's name";
        return Err(cause.to_owned());
    }
    if bytes.trim_ascii().is_empty() {
        return Err("it is empty".to_owned());
    }
    if !bytes.contains(&b'\n') {
        return Ok(bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect());
    }
    // An archive at a script's end must keep its every byte.
    if bytes.contains(&0) && !first.ends_with(b"\r") {
        return Ok(bytes.to_vec());
    }
    let lines = bytes.split(|&byte| byte == b'\n');
    let end = |line: &[u8]| line.iter().rposition(|&byte| byte != b'\r').map_or(0, |last| last + 1);
    Ok(Vec::from_iter(lines.map(|line| &line[..end(line)])).join(&b'\n'))
}

/// Without the blanks around it, among which a web page's unbreakable ones.
fn trimmed(mut text: &[u8]) -> &[u8] {
    let blank = NO_BREAK_SPACE.as_bytes();
    loop {
        text = text.trim_ascii();
        match text.strip_prefix(blank).or_else(|| text.strip_suffix(blank)) {
            Some(rest) => text = rest,
            None => return text,
        }
    }
}

/// What follows `# @`.
fn after_sign(line: &[u8]) -> Option<&[u8]> {
    Some(trimmed(trimmed(trimmed(line).strip_prefix(b"#")?).strip_prefix(b"@")?))
}

/// The keyword at the start of `text`, and the rest.
fn split_keyword(text: &[u8]) -> (String, &[u8]) {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let (keyword, rest) = text.split_at(text.iter().take_while(is_part).count());
    (String::from_utf8_lossy(keyword).to_ascii_lowercase(), trimmed(rest))
}

/// Where a comment starts: at a `#` that begins a word, outside quotes.
fn comment_start(text: &[u8], quote: &mut Option<u8>) -> Option<usize> {
    (0..text.len()).find(|&at| {
        match (*quote, text[at]) {
            (None, b'"' | b'\'') => *quote = Some(text[at]),
            (Some(open), byte) if open == byte => *quote = None,
            _ => {}
        }
        quote.is_none() && text[at] == b'#' && (at == 0 || text[at - 1].is_ascii_whitespace())
    })
}

fn refuse_zero(number: usize, line: &[u8]) -> Result<(), Problem> {
    match line.contains(&0) {
        true => Err(Problem::at(number, "the directive holds a zero byte: remove it")),
        false => Ok(()),
    }
}

/// The script as it is to be run, and LoadLeveler's directives in it.
pub(super) fn directives(
    plain: &[u8],
    warnings: &mut Warnings,
) -> Result<(Vec<u8>, Vec<Directive>), Problem> {
    let mut script = Vec::with_capacity(plain.len());
    let mut found: Vec<Directive> = Vec::new();
    let (mut is_continued, mut quote) = (false, None);
    for (number, line) in (1..).zip(plain.split_inclusive(|&byte| byte == b'\n')) {
        let marked = after_sign(line);
        let head = marked.map(split_keyword);
        // A stray `\` must not swallow the directive below it.
        let is_continuation = std::mem::take(&mut is_continued)
            && !head.as_ref().is_some_and(|(keyword, _)| keywords::is_known(keyword));
        let piece = match (is_continuation, head) {
            (true, _) => {
                continuation(number, line, &mut script, warnings).map(|it| marked.unwrap_or(it))
            }
            (false, Some((keyword, rest))) => {
                let piece = rest.strip_prefix(b"=").filter(|_| !keyword.is_empty());
                let is_queue = keyword == "queue" && matches!(rest, [] | [b'#', ..] | b";");
                let value = piece.map(|_| Vec::new());
                found.push(Directive { line: number, keyword, value, is_queue });
                quote = None;
                piece
            }
            (false, None) => None,
        };
        script.extend_from_slice(line);
        if piece.is_some() || marked.is_some_and(|it| keywords::is_known(&split_keyword(it).0)) {
            refuse_zero(number, line)?;
        }
        let (Some(piece), Some(Directive { keyword, value: Some(value), .. })) =
            (piece, found.last_mut())
        else {
            continue;
        };
        let comment = comment_start(piece, &mut quote);
        if comment.is_some() && keywords::is_followed(keyword) {
            warnings.add(number, format!("what follows # after {keyword} is taken for a comment"));
        }
        let piece = trimmed(&piece[..comment.unwrap_or(piece.len())]);
        is_continued = piece.ends_with(b"\\");
        value.extend_from_slice(piece.strip_suffix(b"\\").unwrap_or(piece));
    }
    Ok((script, found))
}

/// What `line` adds to the directive above it. If it is bare, `script` gets a `#` to go before it.
fn continuation<'a>(
    number: usize,
    line: &'a [u8],
    script: &mut Vec<u8>,
    warnings: &mut Warnings,
) -> Option<&'a [u8]> {
    match trimmed(line) {
        [] => {
            warnings.add(number - 1, "the line ends in \\, but a blank line ends the directive");
            None
        }
        // A part that is switched off.
        [b'#', b'#', .., b'\\'] => Some(b"\\"),
        [b'#', b'#', ..] => None,
        [b'#', rest @ ..] => Some(rest),
        bare => {
            script.push(b'#');
            Some(bare)
        }
    }
}

/// The `#SBATCH` lines that `sbatch` would read: those at the margin, above the first command.
pub(super) fn slurm_lines(
    script: &[u8],
    warnings: &mut Warnings,
) -> Result<Vec<SlurmLine>, Problem> {
    let mut found = Vec::new();
    let mut has_begun = false;
    for (number, line) in (1..).zip(script.split(|&byte| byte == b'\n')) {
        let text = line.trim_ascii();
        has_begun |= !matches!(text, [] | [b'#', ..]);
        if !text.get(..7).is_some_and(|start| start.eq_ignore_ascii_case(b"#SBATCH")) {
            continue;
        }
        if has_begun {
            warnings.add(number, "#SBATCH lines below the first command are ignored");
            break;
        }
        if !line.starts_with(b"#SBATCH") {
            warnings.add(number, "#SBATCH counts only in capitals, at the start of its line");
            continue;
        }
        refuse_zero(number, line)?;
        let words = shlex::bytes::split(trimmed(&text[7..]));
        let cause = "a quote is not closed, or the line ends in \\";
        found.push((number, words.ok_or_else(|| Problem::at(number, cause))?));
    }
    Ok(found)
}
