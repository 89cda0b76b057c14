//! What parameters mean.

use std::sync::LazyLock;

/// The meaning of a parameter or a result, from `table/kinds.txt`.
#[derive(Debug, PartialEq, Eq)]
pub struct Kind {
    /// Its name in the table, such as `rank`.
    pub name: String,
    /// Its C type. An `@` marks the place of the parameter's name, if that is not the end.
    pub c_type: String,
    /// Its C type in a large-count form.
    pub large_c_type: String,
}

static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    let parse = |(_, line): (_, String)| {
        let columns: Vec<_> = line.split('|').map(|column| column.trim().to_owned()).collect();
        Kind {
            name: columns[0].clone(),
            c_type: columns[1].clone(),
            large_c_type: columns[columns.len() - 1].clone(),
        }
    };
    crate::entries(include_str!("../table/kinds.txt")).into_iter().map(parse).collect()
});

impl Kind {
    pub(crate) fn named(name: &str) -> &'static Self {
        let found = KINDS.iter().find(|kind| kind.name == name);
        found.unwrap_or_else(|| panic!("table/kinds.txt has no kind `{name}`"))
    }

    /// Whether C passes even a single input of this kind by address.
    pub(crate) fn is_memory(&self) -> bool {
        ["buffer", "string", "status", "f08_status"].contains(&self.name.as_str())
    }
}
