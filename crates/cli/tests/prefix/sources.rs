//! `muster run x.c`: compiled once, and again when anything that went into it changes.

use std::fs;
use std::process::Command;

use crate::support::{Account, Run, assert_ran_on_muster};

/// An account with `main.c`, whose compiler counts its calls.
struct Project {
    account: Account,
}

impl Project {
    fn new() -> Self {
        let project = Self { account: Account::with_home("my home") };
        project.account.copy_source("greeting.c", "main.c");
        project.greet_with("hello");
        project.set_compiler(r#"exec cc "$@""#);
        project
    }

    fn greet_with(&self, word: &str) {
        fs::write(self.account.path("the greeting.h"), format!("#define GREETING {word:?}\n"))
            .unwrap();
    }

    fn set_compiler(&self, body: &str) {
        self.account.script("compiler", &format!("echo >> calls\n{body}"));
    }

    fn run(&self, arguments: &[&str]) -> Command {
        let mut muster = self.account.muster(&["run"]);
        muster.args(arguments).env("MUSTER_CC", "./compiler");
        muster
    }

    fn greeting(&self) -> String {
        self.run(&["main.c"]).succeed()
    }

    fn compilations(&self) -> usize {
        fs::read(self.account.path("calls")).unwrap().len()
    }
}

#[test]
fn a_source_runs_on_musters_library() {
    let account = Account::new();
    account.copy_source("which_library.c", "-odd name.c");
    assert_ran_on_muster(&account.muster(&["run", "--", "-odd name.c"]).succeed());
}

#[test]
fn an_unchanged_source_is_compiled_once_for_all_ranks_and_runs() {
    let project = Project::new();
    assert_eq!(project.run(&["-n", "2", "main.c"]).succeed(), "hello 2\nhello 2\n");
    assert_eq!(project.greeting(), "hello 2\n");
    assert_eq!(project.compilations(), 1);
}

#[test]
fn an_edit_is_seen_even_if_it_keeps_the_size_and_the_modification_time() {
    let project = Project::new();
    project.greeting();
    let edit = "cp -p main.c old; sed 's/cbrt/sqrt/' old > main.c; touch -r old main.c";
    project.account.shell(edit).succeed();
    assert_eq!(project.greeting(), "hello 3\n");
}

#[test]
fn a_changed_header_is_seen() {
    let project = Project::new();
    project.greeting();
    project.greet_with("howdy");
    assert_eq!(project.greeting(), "howdy 2\n");
}

#[test]
fn a_changed_compiler_is_used() {
    let project = Project::new();
    project.greeting();
    project.set_compiler(r#"exec cc -O3 "$@""#);
    project.greeting();
    assert_eq!(project.compilations(), 2);
}

#[test]
fn a_header_saved_during_the_compile_is_seen_by_the_next_run() {
    let project = Project::new();
    project.set_compiler(r#"cc "$@" && sed -i s/hello/later/ 'the greeting.h'"#);
    assert_eq!(project.greeting(), "hello 2\n");
    assert_eq!(project.greeting(), "later 2\n");
}

#[test]
fn the_same_name_in_another_folder_is_another_program() {
    let project = Project::new();
    let other = Project::new();
    other.greet_with("other");
    for (folder, expected) in [(&project, "hello 2\n"), (&other, "other 2\n")] {
        let mut muster = project.account.muster(&["run", "main.c"]);
        assert_eq!(muster.current_dir(folder.account.path("")).succeed(), expected);
    }
}

#[test]
fn first_runs_at_once_all_get_the_program() {
    let project = Project::new();
    let runs: Vec<_> = (0..6).map(|_| project.run(&["main.c"]).start()).collect();
    for finished in runs.into_iter().map(|run| run.finish()) {
        assert_eq!(finished.text(), "hello 2\n", "{finished:?}");
    }
}

#[test]
fn a_compile_error_is_shown_once_and_the_last_good_build_does_not_run() {
    let project = Project::new();
    project.greeting();
    fs::write(project.account.path("main.c"), "int main(void) { return misspelt; }\n").unwrap();
    let failed = project.run(&["-n", "3", "main.c"]).finish();
    assert_eq!((failed.code(), failed.text().as_str()), (Some(125), ""), "{failed:?}");
    assert_eq!(failed.stderr.matches("main.c:1:25: error").count(), 1, "{failed:?}");
    assert!(failed.stderr.ends_with("error: main.c did not compile\n"), "{failed:?}");
}

#[test]
fn a_missing_source_is_a_missing_program() {
    let failed = Account::new().muster(&["run", "absent.c"]).finish();
    assert_eq!(failed.code(), Some(127), "{failed:?}");
}

#[test]
fn a_full_cache_drops_its_oldest_entries_and_keeps_the_newest() {
    let project = Project::new();
    let cache = project.account.home().join("cache/programs-v1");
    for index in 0..300 {
        let entry = cache.join(format!("old{index}"));
        fs::create_dir_all(&entry).unwrap();
        fs::File::open(entry).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    project.greeting();
    assert_eq!(fs::read_dir(cache).unwrap().count(), 200);
    project.greeting();
    assert_eq!(project.compilations(), 1);
}
