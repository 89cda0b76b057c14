//! The hints that MPI defines for windows. Pure.

/// A key, its default, and which values it takes.
type Hint = (&'static str, Option<&'static str>, fn(&str) -> bool);

const KNOWN: [Hint; 8] = [
    ("no_locks", Some("false"), is_boolean),
    ("accumulate_ordering", Some("rar,raw,war,waw"), is_ordering),
    ("accumulate_ops", Some("same_op_no_op"), |value| {
        ["same_op", "same_op_no_op"].contains(&value)
    }),
    ("mpi_accumulate_granularity", Some("0"), |value| value.parse::<usize>().is_ok()),
    ("same_size", Some("false"), is_boolean),
    ("same_disp_unit", Some("false"), is_boolean),
    (APART, Some("false"), is_boolean),
    (ALIGNMENT, None, |value| value.parse().is_ok_and(usize::is_power_of_two)),
];

const APART: &str = "alloc_shared_noncontig";
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

fn is_boolean(value: &str) -> bool {
    ["true", "false"].contains(&value)
}

fn is_ordering(value: &str) -> bool {
    value == "none" || value.split(',').all(|it| ["rar", "raw", "war", "waw"].contains(&it.trim()))
}

/// A window's hints. Only those about its layout change anything.
#[derive(Clone)]
pub struct WindowHints([Option<String>; KNOWN.len()]);

impl Default for WindowHints {
    fn default() -> Self {
        Self(KNOWN.map(|(_, default, _)| default.map(String::from)))
    }
}

impl WindowHints {
    /// Takes those of `pairs` that make sense, and ignores the rest, as MPI asks.
    pub fn update(&mut self, pairs: &[(String, String)]) {
        for (key, value) in pairs {
            let value = value.trim().to_ascii_lowercase();
            let known = KNOWN.iter().position(|(known, _, takes)| known == key && takes(&value));
            if let Some(index) = known {
                self.0[index] = Some(value);
            }
        }
    }

    /// The keys that have a value.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        KNOWN.iter().zip(&self.0).filter_map(|((key, ..), value)| Some((*key, value.as_deref()?)))
    }

    /// The least alignment of allocated memory: a power of two.
    pub fn alignment(&self) -> usize {
        self.get(ALIGNMENT).and_then(|value| value.parse().ok()).unwrap_or(1)
    }

    pub(super) fn allows_gaps(&self) -> bool {
        self.get(APART) == Some("true")
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.pairs().find_map(|(key, value)| (key == wanted).then_some(value))
    }
}
