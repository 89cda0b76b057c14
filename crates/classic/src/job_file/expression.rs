//! Conditions joined by `&&` and `||`: requirements, steps' dependencies and Slurm's constraints.

use std::collections::HashMap;

use muster_batch::{Attribute, Comparison, Dependency, NOT_RUN, REMOVED, Requirement, Value};

use super::messages::{choose, is_not, printable, suggestion};
use super::{MAX_NESTING, amounts};

const ATTRIBUTES: [(&str, Attribute); 9] = [
    ("Arch", Attribute::Arch),
    ("OpSys", Attribute::OpSys),
    ("Memory", Attribute::Memory),
    ("TotalMemory", Attribute::Memory),
    ("Disk", Attribute::Disk),
    ("Feature", Attribute::Feature),
    ("Machine", Attribute::Machine),
    ("Pool", Attribute::Pool),
    ("Adapter", Attribute::Adapter),
];

/// A sign comes before any that it starts with.
const COMPARISONS: [(&str, Comparison); 7] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
    ("=", Comparison::Equal),
];

/// Reads a condition on nodes, such as `(Arch == "x86_64") && (Memory >= 1024)`.
pub fn parse_requirement(text: &str) -> Result<Requirement, String> {
    let test = |cursor: &mut Cursor| {
        let attribute = choose(cursor.word("an attribute such as Memory")?, &ATTRIBUTES)?;
        let comparison = cursor.comparison()?;
        let value = match attribute {
            Attribute::Memory => {
                Value::Number(amounts::size(cursor.word("a number")?, "mb")? >> 20)
            }
            Attribute::Disk => Value::Number(amounts::size(cursor.word("a number")?, "kb")? >> 10),
            _ if matches!(comparison, Comparison::Equal | Comparison::Unequal) => {
                Value::Names(cursor.names()?)
            }
            _ => return Err(format!("{attribute:?} can be compared only with == and !=")),
        };
        Ok(Requirement::Test(attribute, comparison, value))
    };
    requirements(&test).parse(text, MAX_NESTING)
}

/// Reads features such as `fast&(ib|opa)`.
pub(super) fn parse_constraint(text: &str) -> Result<Requirement, String> {
    let test = |cursor: &mut Cursor| {
        let names = Value::Names(vec![cursor.word("a feature")?.to_owned()]);
        Ok(Requirement::Test(Attribute::Feature, Comparison::Equal, names))
    };
    // One level is left for joining it with lists of nodes.
    requirements(&test).parse(&text.replace(',', "&"), MAX_NESTING - 1)
}

/// Reads a condition on the `earlier` steps, which are given by name.
pub(super) fn parse_step_dependency(
    text: &str,
    earlier: &HashMap<String, u32>,
) -> Result<Dependency, String> {
    let test = |cursor: &mut Cursor| {
        let name = cursor.word("a step's name")?;
        let step = *earlier.get(name).ok_or_else(|| {
            let mut names = Vec::from_iter(earlier.keys().map(String::as_str));
            names.sort_unstable();
            is_not(name, "the name of a step above this one") + &suggestion(name, names)
        })?;
        let comparison = cursor.comparison()?;
        let word = cursor.word("an exit status")?;
        let named = choose(word, &[("CC_NOTRUN", NOT_RUN), ("CC_REMOVED", REMOVED)]);
        let code = word.parse::<i32>().map(i64::from).or(named);
        let code = code.map_err(|_| is_not(word, "an exit status, CC_NOTRUN or CC_REMOVED"))?;
        Ok(Dependency::Step { step, comparison, code })
    };
    Grammar { test: &test, all: Dependency::All, any: Dependency::Any, not: None }
        .parse(text, MAX_NESTING)
}

type Test<'a, Tree> = &'a dyn Fn(&mut Cursor) -> Result<Tree, String>;

struct Grammar<'a, Tree> {
    test: Test<'a, Tree>,
    all: fn(Vec<Tree>) -> Tree,
    any: fn(Vec<Tree>) -> Tree,
    not: Option<fn(Box<Tree>) -> Tree>,
}

fn requirements(test: Test<Requirement>) -> Grammar<Requirement> {
    Grammar { test, all: Requirement::All, any: Requirement::Any, not: Some(Requirement::Not) }
}

fn too_deep() -> String {
    format!("the condition nests more than {MAX_NESTING} deep")
}

impl<Tree> Grammar<'_, Tree> {
    fn parse(&self, text: &str, most_height: usize) -> Result<Tree, String> {
        let mut cursor = Cursor(text.trim().trim_end_matches(';'));
        let (tree, height) = self.joined(&mut cursor, true, 0)?;
        if !cursor.0.trim().is_empty() {
            return Err(cursor.expected("&& or ||"));
        }
        if height > most_height { Err(too_deep()) } else { Ok(tree) }
    }

    /// Parts joined by `||`, or else by `&&`, and the height of their tree.
    fn joined(
        &self,
        cursor: &mut Cursor,
        is_any: bool,
        depth: usize,
    ) -> Result<(Tree, usize), String> {
        let (signs, join) = if is_any { (["||", "|"], self.any) } else { (["&&", "&"], self.all) };
        let (mut parts, mut height) = (Vec::new(), 0);
        while parts.is_empty() || signs.iter().any(|sign| cursor.take(sign)) {
            let part = if is_any {
                self.joined(cursor, false, depth)?
            } else {
                self.single(cursor, depth)?
            };
            parts.push(part.0);
            height = height.max(part.1);
        }
        Ok(<[Tree; 1]>::try_from(parts)
            .map_or_else(|parts| (join(parts), height + 1), |[only]| (only, height)))
    }

    fn single(&self, cursor: &mut Cursor, depth: usize) -> Result<(Tree, usize), String> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        if let Some(not) = self.not.filter(|_| cursor.take("!")) {
            let (inner, height) = self.single(cursor, depth + 1)?;
            return Ok((not(Box::new(inner)), height + 1));
        }
        if !cursor.take("(") {
            return Ok(((self.test)(cursor)?, 1));
        }
        let inner = self.joined(cursor, true, depth + 1)?;
        if cursor.take(")") { Ok(inner) } else { Err(cursor.expected("&&, || or )")) }
    }
}

/// What is still to be read.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn take(&mut self, sign: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn expected(&self, wanted: &str) -> String {
        match self.0.trim() {
            "" => format!("{wanted} is missing at the end"),
            rest => format!("expected {wanted} at `{}`", printable(rest)),
        }
    }

    /// A bare word, or any text in quotes.
    fn word(&mut self, wanted: &str) -> Result<&'a str, String> {
        let parts = match ["\"", "'"].into_iter().find(|quote| self.take(quote)) {
            Some(quote) => self.0.split_once(quote).ok_or("a quote is not closed")?,
            None => {
                let ends = |it: char| !it.is_alphanumeric() && !"._-+".contains(it);
                self.0.split_at(self.0.find(ends).unwrap_or(self.0.len()))
            }
        };
        if parts.0.is_empty() {
            return Err(self.expected(wanted));
        }
        self.0 = parts.1;
        Ok(parts.0)
    }

    fn comparison(&mut self) -> Result<Comparison, String> {
        let found = COMPARISONS.into_iter().find(|(sign, _)| self.take(sign));
        found.map(|(_, it)| it).ok_or_else(|| self.expected("one of == != < <= > >="))
    }

    /// One name, or several in braces.
    fn names(&mut self) -> Result<Vec<String>, String> {
        let is_list = self.take("{");
        let mut names = vec![self.word("a name")?.to_owned()];
        while is_list && !self.take("}") {
            self.take(",");
            names.push(self.word("a name or }")?.to_owned());
        }
        Ok(names)
    }
}
