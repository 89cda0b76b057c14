//! Very large messages and jobs, and machines that withhold something.

use crate::support::{Run, binary, command, plain_program};
use crate::{cases_pass, passes, program};

#[test]
#[cfg(target_pointer_width = "64")]
fn messages_pass_two_gibibytes() {
    let cases = ["a_message_may_pass_two_gibibytes", "a_derived_type_may_pass_four_gibibytes"];
    cases_pass("limits", &cases, &[2]);
}

#[test]
fn a_flood_of_unexpected_messages_completes_in_bounded_memory() {
    let cases = [
        "a_flood_of_short_messages_is_not_all_held_in_memory",
        "a_flood_of_long_messages_is_not_all_held_in_memory",
    ];
    cases_pass("limits", &cases, &[3]);
}

#[test]
fn a_waiting_rank_sleeps() {
    cases_pass("limits", &["a_waiting_rank_sleeps_until_it_is_needed"], &[2]);
}

#[test]
fn a_job_of_256_ranks_reduces_and_shares_little_memory() {
    let case = "a_large_job_reduces_and_shares_memory_only_with_its_partners";
    cases_pass("limits", &[case], &[256]);
}

#[test]
fn the_size_of_dev_shm_does_not_matter() {
    cases_pass("limits", &["nothing_is_kept_in_dev_shm"], &[3]);
}

#[test]
fn everything_arrives_when_ranks_may_not_touch_each_others_memory() {
    for name in ["send_modes", "derived_messages", "data_movement", "reductions"] {
        let mut confined = command(plain_program("mpi/deny_direct_copy.c"));
        confined.arg(binary()).args(["run", "-n", "2"]).arg(program(name));
        assert_eq!(confined.succeed(), "passed\n");
    }
}

#[test]
fn legal_programs_that_lean_on_rare_rules_work() {
    passes("corners", &[2, 5]);
}
