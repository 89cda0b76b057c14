//! The crate as its callers see it: texts in, definitions and messages out.

mod amounts;
mod partitions;
mod pse;
mod queue_rules;
mod toml_form;
mod zone;

use proptest::test_runner::{Config, RngSeed};

use crate::Definition;

/// Every key, as `to_toml` writes it.
const FULL: &str = include_str!("full.toml");

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(128) }
}

fn parsed(text: &str) -> Definition {
    Definition::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, crate::Error>, expected: &str) {
    let Err(error) = outcome else { panic!("accepted, in place of: {expected}") };
    assert!(error.to_string().contains(expected), "{error}\nlacks: {expected}");
}
