//! `muster config` and `psedbedit`.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use serde_json::Value;

use crate::Pool;
use crate::support::{Account, Run};

/// Gives the pool this definition, and returns what `apply` says.
#[track_caller]
pub fn define(pool: &Pool, text: &str) -> String {
    fs::write(pool.path("pool.toml"), text).unwrap();
    pool.muster(&["config", "apply", "pool.toml"]).succeed()
}

#[track_caller]
pub fn assert_refused(command: &mut Command, words: &str) -> String {
    let refused = command.finish();
    assert!(refused.code() == Some(125) && refused.stderr.contains(words), "{refused:?}");
    refused.stderr
}

fn shown(pool: &Pool) -> Value {
    serde_json::from_str(&pool.muster(&["config", "show", "--json"]).succeed()).unwrap()
}

/// `command`, whose editor runs these lines of shell on `$1`.
fn editing(account: &Account, mut command: Command, lines: &str) -> Command {
    fs::write(account.path("editor"), lines).unwrap();
    command.env("VISUAL", "sh ./editor").env("TMPDIR", account.path(""));
    command
}

fn kept_copy(message: &str) -> String {
    fs::read_to_string(message.split_once("kept in ").unwrap().1.trim_end()).unwrap()
}

#[test]
fn a_definition_comes_back_as_it_was_written_and_apply_says_what_changed() {
    let pool = Pool::with_slots(1);
    assert!(pool.muster(&["config"]).succeed().contains("#default_partition"));
    let text = "# ours\nkeep_history = '1h'  # short\n[partitions.a]\nmembers = 'all'\n";
    assert_eq!(define(&pool, text), "changed keep_history; added partition a\n");
    assert_eq!(pool.muster(&["config"]).succeed(), text);
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(define(&pool, &from_windows), "nothing changed\n");

    let convert =
        r#""$0" config show --format pse | sed 's/^a /b /; s/ a$/ b/' | "$0" config apply -"#;
    assert_eq!(pool.shell(convert).succeed(), "added partition b; removed partition a\n");
    let json = shown(&pool);
    assert_eq!((&json["revision"], &json["keep_history_seconds"]), (&2.into(), &3600.0.into()));
    assert_eq!(json["partitions"]["b"]["members"][0], "all");

    for (bytes, words) in [
        (&b""[..], "bad: the definition is empty"),
        (b"\n# users = 'ann'\n", "would admit everyone"),
        (b"format = 1\n# caf\xe9\n", "line 2 is not UTF-8"),
        (b"\nuser = 'ann'\n", "bad: line 2"),
    ] {
        fs::write(pool.path("bad"), bytes).unwrap();
        assert_refused(&mut pool.muster(&["config", "apply", "bad"]), words);
    }
    assert_refused(&mut pool.muster(&["config", "apply", "/dev/zero"]), "longer than 1 MiB");
    assert_eq!(shown(&pool), json);
}

#[test]
fn check_needs_no_pool_and_with_one_names_unknown_nodes_and_changes_nothing() {
    let check = r#"printf '[nodes.nowhere]\nslots = 1\n' | "$0" config check -"#;
    let alone = Account::new().shell(check).finish();
    assert_eq!((&*alone.text(), &*alone.stderr), ("the definition is sound\n", ""));
    let pool = Pool::with_slots(1);
    let beside = pool.shell(check).finish();
    assert!(beside.stderr.contains("nowhere is not a node of the pool"), "{beside:?}");
    assert!(beside.text().ends_with("changed node nowhere\n"), "{beside:?}");
    assert_eq!(shown(&pool)["revision"], 0);
}

#[test]
fn an_edit_is_applied_and_one_that_is_bad_or_overtaken_is_kept() {
    let pool = Pool::with_slots(1);
    let edit = |lines: &str| editing(&pool, pool.muster(&["config", "edit"]), lines);
    assert_eq!(edit(r#"stat -c %a "${1%/*}""#).succeed(), "700\nnothing changed\n");
    let uncomment = r#"sed -i 's/^#keep_history.*/keep_history = "1d"/' "$1""#;
    assert_eq!(edit(uncomment).succeed(), "changed keep_history\n");
    assert_refused(&mut edit("exit 1"), "the editor");
    let names = fs::read_dir(pool.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("muster-edit")).count(), 0);

    let message = assert_refused(&mut edit(r#"echo 'slots = 3' > "$1""#), "line 1");
    assert_eq!(kept_copy(&message), "slots = 3\n");

    let overtake = format!(
        "echo 'load_average = 5' > \"$1\"; echo 'load_average = 15' | '{}' config apply -",
        crate::support::binary().display()
    );
    let message = assert_refused(&mut edit(&overtake), "someone else has changed");
    assert_eq!(kept_copy(&message), "load_average = 5\n");
    assert_eq!(shown(&pool)["load_average"], 15);
}

#[test]
fn on_a_terminal_a_bad_edit_can_be_mended() {
    let pool = Pool::with_slots(1);
    let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    unlockpt(&keyboard).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = rustix::fs::open(ptsname(&keyboard, Vec::new()).unwrap(), flags, Mode::empty());
    let mut keyboard = File::from(keyboard);
    keyboard.write_all(b"\n").unwrap();
    let lines = r#"if grep -q '= 7' "$1"; then sed -i s/7/5/ "$1"; else echo 'load_average = 7' > "$1"; fi"#;
    let mut edit = editing(&pool, pool.muster(&["config", "edit"]), lines);
    let finished = edit.stdin(device.unwrap()).finish();
    assert!(finished.stderr.contains("Edit it again?"), "{finished:?}");
    assert_eq!(finished.text(), "changed load_average\n");
}

#[test]
fn psedbedit_edits_a_farm_or_a_file_in_pses_format() {
    let pool = Pool::with_slots(1);
    let psedbedit = pool.path("psedbedit");
    std::os::unix::fs::symlink(crate::support::binary(), &psedbedit).unwrap();
    let edit = |arguments: &[&str], lines: &str| {
        let mut command = editing(&pool, pool.command(&psedbedit), lines);
        command.args(arguments);
        command
    };
    let add = r#"sed -i '/PSE_PARTITIONS/d' "$1"; echo 'small PSE_MEMBERS all' >> "$1""#;
    assert_refused(edit(&[], add).env("PSE_FARM", "other"), "no pool other is up");
    assert_eq!(edit(&["-farm", "default"], add).succeed(), "added partition small\n");

    let (file, text) = (pool.path("farm.db"), "; ours\nbig PSE_MEMBERS a\n");
    fs::write(&file, text).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    assert_refused(&mut edit(&["farm.db"], r#"echo 'big PSE_MEMBER b' >> "$1""#), "line 3");
    edit(&["farm.db"], add).succeed();
    assert_eq!(fs::read_to_string(&file).unwrap(), format!("{text}small PSE_MEMBERS all\n"));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}
