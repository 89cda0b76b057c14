//! The PVM library. A program prints what it does on real PVM, as a judge confirms.

use crate::support::pvm::{assert_expected, program};
use crate::support::{Run, command, muster};

#[track_caller]
fn is_as_on_pvm(name: &str) {
    assert_expected(name, &muster().arg("run").arg(program(name)).finish());
}

#[test]
fn buffers_are_made_switched_nested_and_forwarded() {
    is_as_on_pvm("buffers");
}

#[test]
fn every_type_arrives_in_every_encoding() {
    is_as_on_pvm("packing");
}

#[test]
fn messages_keep_their_order_however_they_are_sent_and_received() {
    is_as_on_pvm("messages");
}

#[test]
fn contexts_handlers_and_select_choose_among_messages() {
    is_as_on_pvm("contexts");
}

#[test]
fn groups_follow_their_members_as_they_come_and_go() {
    is_as_on_pvm("groups");
}

#[test]
fn groups_reduce_gather_and_scatter_every_type() {
    is_as_on_pvm("collectives");
}

#[test]
fn a_tasks_end_is_notified_and_ends_no_other() {
    is_as_on_pvm("notices");
}

#[test]
fn options_have_pvms_defaults_and_limits() {
    is_as_on_pvm("options");
}

#[test]
fn errors_are_reported_in_pvms_words() {
    is_as_on_pvm("errors");
}

#[test]
fn tasks_are_spawned_and_listed() {
    is_as_on_pvm("tasks");
}

#[test]
fn mailboxes_keep_entries_for_their_owners() {
    is_as_on_pvm("mailboxes");
}

#[test]
fn childrens_output_is_caught() {
    is_as_on_pvm("output");
}

#[test]
fn a_task_leaves_enrolls_again_and_halts_the_machine() {
    is_as_on_pvm("leaving");
}

#[test]
fn a_program_that_is_started_directly_gets_a_machine() {
    assert_expected("groups", &command(program("groups")).finish());
}

#[test]
fn what_real_pvm_gets_wrong_works_and_its_daemons_hooks_are_not_implemented() {
    let expected = r#"a long keeps its sign: -3
pvm_pkstr("in place") -> 0
pvm_pkint(values, 3, 10) -> 0
in place: 10 20 3 99
pvm_precv decodes: 7 8 9, length 12
pvm_psend(me, TAG_DATA, "text", 5, PVM_STR) -> 0
pvm_precv(me, TAG_DATA, text, sizeof text, PVM_STR, NULL, NULL, NULL) -> 0
text
received 1, having handled 0
received 3, having handled 2
gather with a hole -> 0: 20 22
pvm_reg_hoster() -> -24
pvm_reg_tasker() -> -24
pvm_reg_rm(&host) -> -24
pvm_reg_tracer(0, 1, 0, 2, "", 0, PvmTraceFull) -> -24
"#;
    assert_eq!(muster().arg("run").arg(program("beyond")).succeed(), expected);
}
