//! The same programs with every message on TCP, over loopback.

use crate::job;
use crate::support::Run;

#[track_caller]
fn passes_over_tcp(name: &str, cases: &[&str], rank_counts: &[usize]) {
    for &ranks in rank_counts {
        let output = job(name, ranks).args(cases).env("MUSTER_TRANSPORT", "tcp").succeed();
        assert_eq!(output, "passed\n", "{name} on {ranks} ranks");
    }
}

#[test]
fn point_to_point_programs_pass() {
    for name in ["send_modes", "matching", "completion", "derived_messages", "corners"] {
        passes_over_tcp(name, &[], &[2, 3]);
    }
}

#[test]
fn collective_programs_pass() {
    for name in ["data_movement", "collective_order", "communicators"] {
        passes_over_tcp(name, &[], &[2, 3]);
    }
    passes_over_tcp("reductions", &["allreduce"], &[2]);
}

#[test]
fn a_flood_of_unexpected_messages_completes_in_bounded_memory() {
    passes_over_tcp("limits", &["a_flood_of_long_messages_is_not_all_held_in_memory"], &[3]);
}

#[test]
fn a_waiting_rank_sleeps() {
    passes_over_tcp("limits", &["a_waiting_rank_sleeps_until_it_is_needed"], &[2]);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_message_may_pass_two_gibibytes() {
    passes_over_tcp("limits", &["a_message_may_pass_two_gibibytes"], &[2]);
}
