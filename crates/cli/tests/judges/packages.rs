//! Each way to install muster gives a whole product.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::assert_agreed;
use crate::support::{Account, Run, source, workspace};

/// A release build from nothing, on a small and busy machine.
const BUILD_DEADLINE: Duration = Duration::from_secs(20 * 60);

/// The file from `cargo xtask dist` with that extension.
fn package(extension: &str) -> PathBuf {
    let files = fs::read_dir(Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("dist"));
    let mut files = files.expect("run `cargo xtask dist` first").map(|file| file.unwrap().path());
    files.find(|file| file.extension().is_some_and(|found| found == extension)).unwrap()
}

fn assert_compiles_and_runs(account: &Account, root: &Path) {
    let mut muster = account.command(root.join("bin/muster"));
    assert_agreed(
        &muster.args(["run", "-n", "3"]).arg(source("judges/exchange.c")).succeed(),
        3,
        "muster",
    );
}

fn assert_documented(account: &Account, root: &Path, man_page: &str) {
    for file in [man_page, "doc/muster/LICENSE-MIT", "fish/vendor_completions.d/muster.fish"] {
        assert!(
            root.join("share").join(file).metadata().is_ok_and(|found| found.len() > 0),
            "{file}"
        );
    }
    let complete = r#"source "$0"; COMP_WORDS=(muster pre); COMP_CWORD=1
                      _muster muster pre muster; echo "${COMPREPLY[@]}""#;
    let script = root.join("share/bash-completion/completions/muster");
    assert_eq!(account.command("bash").args(["-c", complete]).arg(script).succeed(), "prefix\n");
}

#[test]
fn the_tarball_works_wherever_it_is_unpacked() {
    let account = Account::new();
    account
        .shell(r#"mkdir 'my tools'; tar -xf "$1" -C 'my tools' --strip-components=1"#)
        .arg(package("gz"))
        .succeed();
    assert_compiles_and_runs(&account, &account.path("my tools"));
    assert_documented(&account, &account.path("my tools"), "man/man1/muster-run.1");
}

#[test]
fn the_deb_works_and_can_be_installed_beside_debians_mpich() {
    let account = Account::new();
    account.command("dpkg-deb").arg("--extract").arg(package("deb")).arg("root").succeed();
    assert_compiles_and_runs(&account, &account.path("root/usr"));
    assert_documented(&account, &account.path("root/usr"), "man/man1/muster-run.1.gz");

    account
        .command("apt-get")
        .args(["--simulate", "--no-remove", "install"])
        .arg(package("deb"))
        .succeed();
    // No other package has a path with this word, or makes one as an alternative.
    let files = account.command("find").args(["root", "!", "-type", "d"]).succeed();
    assert!(files.lines().all(|file| file.contains("muster")), "{files}");
}

#[test]
fn cargo_install_from_git_works_with_the_checkout_gone() {
    let account = Account::new();
    // A repository of the working tree as it is, and a cargo home that shares only the downloads.
    let lines = r#"
        mkdir -p gone/checkout gone/cargo
        git -C "$1" ls-files -z --cached --others --exclude-standard |
            tar -C "$1" --null --ignore-failed-read -T - -c | tar -C gone/checkout -x
        git -C gone/checkout init -q
        git -C gone/checkout add -A
        git -C gone/checkout -c user.name=judge -c user.email=judge@localhost commit -q --no-gpg-sign -m tree
        for shared in registry config.toml config; do
            real=${CARGO_HOME:-$HOME/.cargo}/$shared
            if [ -e "$real" ]; then ln -s "$real" gone/cargo; fi
        done
        CARGO_HOME=$PWD/gone/cargo cargo install --root . --target-dir gone/target \
            --git "file://$PWD/gone/checkout" muster-cli
        rm -rf gone"#;
    let finished = account.shell(lines).arg(workspace()).start().finish_within(BUILD_DEADLINE);
    assert!(finished.status.success(), "{finished:?}");
    assert_compiles_and_runs(&account, &account.path(""));
}
