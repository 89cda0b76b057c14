//! The standard ABI's constants, and how they pair with MPICH's.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Constant, Target};

/// The families whose values are added together.
const FLAGS: [&str; 2] = ["amode", "assertions"];

/// The constants that it has, each with its own value as `value`.
pub(super) fn constants(target: Target) -> Vec<Constant> {
    let own =
        |constant: Constant| Some(Constant { value: constant.standard_value.clone()?, ..constant });
    crate::constants(target).into_iter().filter_map(own).collect()
}

/// Its numbers and special addresses as Rust items without `MPI_`, and the name of the table of bodies.
pub fn rust_constants(target: Target) -> String {
    let item = |Constant { name, c_type, value, .. }| match c_type.as_str() {
        "int" => Some(format!("pub const {name}: i32 = {value};\n")),
        "void *" => Some(format!("pub const {name}: usize = {value};\n")),
        _ => None,
    };
    let items: String = constants(target).into_iter().filter_map(item).collect();
    format!("{items}pub const BODIES_SYMBOL: &std::ffi::CStr = c\"{}\";\n", super::bodies_symbol())
}

fn number(literal: &str) -> i64 {
    let parsed =
        literal.strip_prefix("0x").map_or(literal.parse(), |hex| i64::from_str_radix(hex, 16));
    parsed.unwrap_or_else(|_| panic!("`{literal}` is not a number"))
}

/// For a kind of parameter, MPICH's value for each of the standard ABI's.
pub(super) struct Family {
    pub is_handle: bool,
    c_type: String,
    pairs: BTreeMap<i64, i64>,
}

/// Every kind that has named values, by its name.
pub(super) fn families(target: Target) -> BTreeMap<String, Family> {
    let mut families = BTreeMap::new();
    for Constant { c_type, value, standard_value, family, .. } in crate::constants(target) {
        let is_handle = family.is_none();
        let handle =
            c_type.strip_prefix("MPI_").filter(|name| name.chars().all(char::is_alphabetic));
        if let Some((name, standard)) = family.or(handle.map(str::to_lowercase)).zip(standard_value)
        {
            let new = Family { is_handle, c_type, pairs: BTreeMap::new() };
            families.entry(name).or_insert(new).pairs.insert(number(&standard), number(&value));
        }
    }
    families
}

/// `pairs`, and more that make it one to one on all numbers if the rest stand for themselves.
fn completed(pairs: &BTreeMap<i64, i64>) -> BTreeMap<i64, i64> {
    let (from, to): (BTreeSet<_>, BTreeSet<_>) = pairs.iter().unzip();
    let displaced = to.difference(&from).copied().zip(from.difference(&to).copied());
    pairs.clone().into_iter().chain(displaced).collect()
}

/// One macro call for each kind that has named values, and the table of predefined handles.
pub fn rust_kinds(target: Target) -> String {
    let mut code = String::new();
    let mut predefined = BTreeMap::new();
    for (name, Family { is_handle, c_type, pairs }) in families(target) {
        let (maker, pairs) = if is_handle {
            predefined.extend(pairs.clone());
            ("handles", pairs)
        } else if FLAGS.contains(&name.as_str()) {
            ("flags", pairs)
        } else {
            ("numbers", completed(&pairs))
        };
        let engine_type = match c_type.as_str() {
            "MPI_File" => "usize",
            "MPI_Offset" => "i64",
            _ => "int",
        };
        let pairs: String = pairs.iter().map(|(own, other)| format!(", {own} = {other}")).collect();
        code += &format!("{maker}!({name}: {engine_type}{pairs});\n");
    }
    let end = predefined.keys().last().map_or(0, |last| last + 1);
    let table: Vec<_> = (0..end).map(|own| predefined.get(&own).copied().unwrap_or(own)).collect();
    format!("{code}static PREDEFINED: [u32; {end}] = {table:?};\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_numbers_translate_to_the_same_one() {
        for (name, family) in families(Target::new("x86_64", 64)) {
            let pairs = completed(&family.pairs);
            assert!(pairs.values().collect::<BTreeSet<_>>().into_iter().eq(pairs.keys()), "{name}");
        }
    }
}
