//! Which elements a user asks for. Dimensions are in the program's order here, and indices are the program's.

use std::str::FromStr;

use muster_mapping::{Style, Summary};

use super::subscripts;

const MAX_ELEMENTS: u64 = 1000;
const MAX_NAME_BYTES: usize = 200;
const USAGE: &str = "as in `array u(1:4, 7)` or `array a[0:8:2][:]`";

/// What follows the word `array`.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub text: String,
    /// An expression of the program's language.
    pub name: String,
    subscripts: Vec<Subscript>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Subscript {
    One(i64),
    /// The first, the last, and the stride.
    Range(Option<i64>, Option<i64>, i64),
}

/// The indices along each dimension.
pub struct Section(pub Vec<Span>);

#[derive(Clone, Copy)]
pub struct Span {
    first: i64,
    stride: i64,
    count: u64,
    /// One index, as opposed to a range that has only one.
    pub is_fixed: bool,
}

impl FromStr for Request {
    type Err = String;

    /// The subscripts are the brackets at the end, or else the last parentheses.
    fn from_str(text: &str) -> Result<Request, String> {
        let (mut name, mut lists) = (text.trim(), Vec::new());
        while let Some((before, list)) = name.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
            name = before.trim_end();
            lists.insert(0, list);
        }
        let last = name.strip_suffix(')').and_then(|it| it.rsplit_once('('));
        if let Some((before, list)) =
            last.filter(|it| lists.is_empty() && !it.0.is_empty() && !it.1.contains(')'))
        {
            (name, lists) = (before.trim_end(), vec![list]);
        }
        let count = |signs: [char; 2]| name.matches(signs).count();
        if name.is_empty() || name.len() > MAX_NAME_BYTES || count(['(', '[']) != count([')', ']'])
        {
            return Err(format!("array takes a variable and perhaps a section, {USAGE}"));
        }
        let read = |it: &str| {
            Subscript::read(it.trim()).ok_or_else(|| {
                format!(
                    "{:?} is no subscript; write a number or FIRST:LAST:STRIDE, {USAGE}",
                    it.trim()
                )
            })
        };
        let subscripts =
            lists.iter().flat_map(|it| it.split(',')).map(read).collect::<Result<_, _>>()?;
        Ok(Request { text: text.trim().to_owned(), name: name.to_owned(), subscripts })
    }
}

impl Subscript {
    fn read(text: &str) -> Option<Subscript> {
        let bound = |text: &str| match text.trim() {
            "" => Some(None),
            number => number.parse::<i64>().ok().map(Some),
        };
        if let Some((first, end)) = text.split_once("..") {
            let last = match end.strip_prefix('=') {
                Some(last) => bound(last)?,
                None => bound(end)?.map(|it| it.saturating_sub(1)),
            };
            return Some(Subscript::Range(bound(first)?, last, 1));
        }
        match text.split(':').map(bound).collect::<Option<Vec<_>>>()?[..] {
            [index] => index.map(Subscript::One),
            [first, last] | [first, last, None] => Some(Subscript::Range(first, last, 1)),
            [first, last, Some(stride)] if stride != 0 => {
                Some(Subscript::Range(first, last, stride))
            }
            _ => None,
        }
    }

    /// `None` if it names an index that is not in `whole`.
    fn within(self, whole: Span) -> Option<Span> {
        let (lower, upper) = (whole.first, whole.last());
        let (first, last, stride) = match self {
            Subscript::One(index) => (index, index, 1),
            Subscript::Range(first, last, stride) => {
                let ends = if stride > 0 { [lower, upper] } else { [upper, lower] };
                (first.unwrap_or(ends[0]), last.unwrap_or(ends[1]), stride)
            }
        };
        let [from, to, step] = [first, last, stride].map(i128::from);
        let count = ((to - from + step) / step).max(0);
        let is_inside = |index: i128| (lower.into()..=upper.into()).contains(&index);
        let is_fixed = matches!(self, Subscript::One(_));
        (count == 0 || is_inside(from) && is_inside(from + (count - 1) * step)).then_some(Span {
            first,
            stride,
            count: count as u64,
            is_fixed,
        })
    }
}

impl Request {
    pub fn is_whole(&self) -> bool {
        self.subscripts.is_empty()
    }

    /// Dimensions that have no subscript are taken whole.
    pub fn section(&self, summary: &Summary) -> Result<Section, String> {
        let mut section = Section::whole(summary);
        let bounds = format!("{}{}", self.name, section.shown(summary.style));
        if self.subscripts.len() > section.0.len() {
            return Err(format!("{} has more subscripts than {bounds}", self.text));
        }
        for (span, subscript) in section.0.iter_mut().zip(&self.subscripts) {
            let outside = || format!("{} is outside the bounds {bounds}", self.text);
            *span = subscript.within(*span).ok_or_else(outside)?;
        }
        Ok(section)
    }
}

impl Section {
    pub fn whole(summary: &Summary) -> Section {
        let axes = summary.axes.iter().map(|it| it.0);
        let spans =
            axes.map(|it| Span { first: it.lower, stride: 1, count: it.extent, is_fixed: false });
        Section(summary.style.ordered(spans))
    }

    pub fn size(&self) -> u64 {
        self.0.iter().fold(1, |size, span| size.saturating_mul(span.count))
    }

    /// Why it is not shown, if it is too large.
    pub fn excess(&self, name: &str, style: Style) -> Option<String> {
        let side = if self.0.len() > 3 { 2 } else { 8 };
        let corner = self.0.iter().map(|&it| Span { count: it.count.min(side), ..it });
        (self.size() > MAX_ELEMENTS).then(|| {
            format!(
                "that is {} elements, and at most {MAX_ELEMENTS} are shown; name a section, as in `array {name}{}`",
                self.size(),
                Section(corner.collect()).shown(style)
            )
        })
    }

    /// All of them, or none if they are too many to show.
    pub fn indices(&self) -> Vec<Vec<i64>> {
        if !(1..=MAX_ELEMENTS).contains(&self.size()) {
            return Vec::new();
        }
        self.0.iter().fold(vec![Vec::new()], |starts, span| {
            let longer =
                |start: Vec<i64>| span.indices().map(move |it| [&start[..], &[it]].concat());
            starts.into_iter().flat_map(longer).collect()
        })
    }

    pub fn shown(&self, style: Style) -> String {
        let shown = |span: &Span| match span {
            Span { is_fixed: true, first, .. } => first.to_string(),
            Span { stride: 1, first, .. } => format!("{first}:{}", span.last()),
            Span { stride, first, .. } => format!("{first}:{}:{stride}", span.last()),
        };
        subscripts(style, self.0.iter().map(shown).collect())
    }
}

impl Span {
    pub fn only(first: i64) -> Span {
        Span { first, stride: 1, count: 1, is_fixed: true }
    }

    pub fn indices(self) -> impl Iterator<Item = i64> {
        (0..self.count as i64).map(move |it| self.first + it * self.stride)
    }

    fn last(self) -> i64 {
        self.first.saturating_add((self.count as i64 - 1).saturating_mul(self.stride))
    }
}
