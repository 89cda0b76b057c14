//! The objects that a program builds.

use crate::passes;

#[test]
fn type_constructors_select_what_the_standard_says() {
    passes("type_constructors", &[1]);
}

#[test]
fn groups_keep_their_members_in_order() {
    passes("groups", &[6]);
}

#[test]
fn new_communicators_hold_the_right_ranks_and_their_own_messages() {
    passes("communicators", &[1, 2, 5]);
}

#[test]
fn attributes_are_copied_and_deleted_through_their_callbacks() {
    passes("attributes", &[1, 3]);
}

#[test]
fn a_cartesian_grid_knows_its_neighbours() {
    passes("cartesian", &[7]);
}

#[test]
fn intercommunicators_are_made_split_and_merged() {
    passes("intercommunicators", &[2, 5]);
}
