//! The collectives. Each program takes turns with the blocking, nonblocking and persistent forms.

use crate::{cases_pass, passes};

/// One rank, powers of two, and counts that lie between them.
const RANKS: &[usize] = &[1, 2, 3, 5, 8, 13];

#[test]
fn a_broadcast_reaches_every_rank_from_every_root() {
    cases_pass("data_movement", &["bcast"], RANKS);
}

#[test]
fn gathers_put_each_ranks_part_in_its_place() {
    cases_pass("data_movement", &["gather", "gatherv", "allgather", "allgatherv"], RANKS);
}

#[test]
fn scatters_give_each_rank_its_part() {
    cases_pass("data_movement", &["scatter", "scatterv"], RANKS);
}

#[test]
fn all_to_all_exchanges_transpose_the_parts() {
    cases_pass("data_movement", &["alltoall", "alltoallv", "alltoallw"], RANKS);
}

#[test]
fn an_all_to_all_takes_addresses_counted_from_the_bottom() {
    cases_pass("data_movement", &["alltoallw_by_address"], &[1, 3]);
}

#[test]
fn gathers_scatters_and_all_to_alls_may_receive_less_than_their_count() {
    cases_pass("data_movement", &["generous_receive_counts"], &[1, 3, 13]);
}

#[test]
fn reductions_combine_in_rank_order() {
    cases_pass("reductions", &["reduce", "allreduce", "sum_of_a_derived_type"], RANKS);
}

#[test]
fn scans_combine_the_lower_ranks() {
    cases_pass("reductions", &["scan", "exscan"], RANKS);
}

#[test]
fn scattered_reductions_give_each_rank_its_part() {
    cases_pass("reductions", &["reduce_scatter_block", "reduce_scatter"], RANKS);
}

#[test]
fn predefined_operations_agree_with_c() {
    passes("operations", &[2, 5]);
}

#[test]
fn collectives_stay_in_step_among_other_traffic() {
    passes("collective_order", RANKS);
}

#[test]
fn collectives_go_on_in_the_background_and_can_be_started_again() {
    passes("deferred_collectives", &[1, 2, 5]);
}

#[test]
fn collectives_on_an_intercommunicator_serve_the_other_group() {
    passes("inter_collectives", &[2, 3, 8]);
}

#[test]
fn neighbours_exchange_blocks_in_grids_and_graphs() {
    passes("neighbours", &[1, 2, 6]);
}
