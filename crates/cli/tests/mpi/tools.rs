//! What tools and programs can ask of the library about itself.

use crate::support::Run;
use crate::{job, passes};

#[test]
fn the_tool_interface_shows_real_settings_and_counters_at_every_stage() {
    assert_eq!(job("tools", 2).env("MUSTER_PORTS", "1-1").succeed(), "passed\n");
}

#[test]
fn the_queries_about_gpus_hardware_and_the_interface_tell_the_truth() {
    passes("platform", &[2]);
}
