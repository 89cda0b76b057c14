//! Which of the judges' tests a run is to hold.

pub struct Selection {
    names: Vec<String>,
}

impl Selection {
    pub fn new(names: &[String]) -> Self {
        let names = names.iter().map(|name| name.trim_end_matches('/').to_owned()).collect();
        Self { names }
    }

    pub fn holds(&self, test: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| covers(name, test))
    }

    /// Whether it can hold any of that judge's tests.
    pub fn reaches(&self, judge: &str) -> bool {
        self.holds(judge) || self.names.iter().any(|name| covers(judge, name))
    }
}

/// Whether `pattern` is `name`, a folder above it, or its start and a star.
fn covers(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => {
            name.strip_prefix(pattern).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Selection;

    #[test]
    fn a_name_selects_whole_folders_and_tests_unless_it_ends_in_a_star() {
        let names = ["mpich/rma/", "mpich/coll/allred", "mpich/io/i_*"].map(String::from);
        let selection = Selection::new(&names);
        for held in ["mpich/rma/test1", "mpich/coll/allred", "mpich/io/i_bigtype"] {
            assert!(selection.holds(held), "{held}");
        }
        assert!(!selection.holds("mpich/coll/allred2") && !selection.holds("mpich/io/bigtype"));
        assert!(selection.reaches("mpich") && !selection.reaches("mpi4py"));
    }
}
