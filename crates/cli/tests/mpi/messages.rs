//! Point-to-point messages. On one rank, every message of these programs is to itself.

use crate::passes;

#[test]
fn every_send_mode_delivers_every_size() {
    passes("send_modes", &[1, 2, 3]);
}

#[test]
fn messages_match_in_order_under_wildcards_probes_and_cancellation() {
    passes("matching", &[1, 2, 5]);
}

#[test]
fn waits_and_tests_complete_the_right_requests() {
    passes("completion", &[1, 2, 3]);
}

#[test]
fn derived_types_work_on_either_side_of_a_message() {
    passes("derived_messages", &[1, 2, 3]);
}

#[test]
fn claimed_messages_partitions_and_generalized_requests_complete() {
    passes("other_requests", &[1, 2, 3]);
}

#[test]
fn threads_call_the_library_at_once() {
    passes("threads", &[1, 2, 3]);
}
