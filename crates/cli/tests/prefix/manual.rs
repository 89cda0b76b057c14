use crate::support::{Run, muster};

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(muster().args(["completions", shell]).succeed().contains("completions"));
    }
}
