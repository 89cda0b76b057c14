//! Each way to install muster gives a whole product.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::assert_agreed;
use crate::support::{Account, Architecture, Run, peer, source, workspace};

/// A build from nothing, on a small and busy machine.
const BUILD_DEADLINE: Duration = Duration::from_secs(20 * 60);

/// This machine's package with that extension.
fn package(extension: &str) -> PathBuf {
    let (version, native) = (env!("CARGO_PKG_VERSION"), Architecture::native().unwrap());
    let name = match extension {
        "deb" => format!("muster_{version}_{}.deb", native.debian_name()),
        _ => format!("muster-{version}-{native}-linux.tar.{extension}"),
    };
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist").join(name);
    assert!(file.exists(), "`cargo xtask judges` makes it");
    file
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
    for daemon in ["manager", "node"] {
        assert!(root.join(format!("lib/systemd/system/muster-{daemon}@.service")).is_file());
    }
    let notices = fs::read_to_string(root.join("share/doc/muster/THIRD-PARTY-NOTICES")).unwrap();
    for part in ["\nclap v4.", "\nrustix v1.", "Permission is hereby granted"] {
        assert!(notices.contains(part), "the notices lack {part:?}");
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

/// An account with the tarball unpacked in `root`.
fn with_tarball() -> Account {
    let account = Account::new();
    let unpack = r#"mkdir root; tar -xf "$1" -C root --strip-components=1"#;
    account.shell(unpack).arg(package("gz")).succeed();
    account
}

#[test]
fn nothing_in_the_packages_needs_a_glibc_newer_than_2_28() {
    let account = with_tarball();
    let read =
        r#"readelf --version-info --wide root/bin/muster "$(root/bin/muster prefix)"/lib/*.so*"#;
    let report = account.shell(read).succeed();
    assert!(report.contains("libmpi.so.12"), "{report}");
    let versions = report.split("Name: GLIBC_").skip(1).map(|rest| rest.split(' ').next().unwrap());
    // A name that is no number, such as ABI_DT_RELR, is newer too.
    let minor = |version: &str| version.split('.').nth(1).and_then(|minor| minor.parse().ok());
    let newest = versions.map(|version| minor(version).unwrap_or(u32::MAX)).max();
    assert!(newest.is_some_and(|minor| minor <= 28), "{report}");

    let depends =
        account.command("dpkg-deb").arg("-f").arg(package("deb")).arg("Depends").succeed();
    assert!(depends.starts_with("libc6 (>= 2.28),"), "{depends}");
}

#[test]
fn the_packaged_binary_runs_a_job_where_glibc_2_28_is_all_there_is() {
    let account = with_tarball();
    let lines = r#"
        old=$(echo "$1"/*/sysroot)
        root/bin/muster cc --sysroot="$old" -B"$old/usr/lib64" -L"$old/usr/lib64" \
            -Wl,--allow-shlib-undefined -o root/exchange "$2"
        cp -a "$old/lib64" root/lib64
        ln -s lib64 root/lib
        cp -L "$1/lib/libgcc_s.so.1" root/lib64
        mkdir root/dev root/proc root/sys root/tmp
        unshare --map-root-user --mount sh -ec '
            for folder in dev proc sys; do mount --rbind /$folder root/$folder; done
            MUSTER_HOME=/home unshare --root=root /bin/muster run -n 3 /exchange'"#;
    let output = account.shell(lines).arg(peer("glibc")).arg(source("judges/exchange.c")).succeed();
    assert_agreed(&output, 3, "muster");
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
#[ignore = "it builds everything again, so only `cargo xtask judges` runs it"]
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
        # What is tested is where files come from, which optimising would only make slower to learn.
        export CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_LIBRARY_LTO=off CFLAGS=-O0
        unset MUSTER_BUILT_LIBRARIES
        CARGO_HOME=$PWD/gone/cargo cargo install --root . --target-dir gone/target \
            --git "file://$PWD/gone/checkout" muster-cli
        rm -rf gone"#;
    let finished = account.shell(lines).arg(workspace()).start().finish_within(BUILD_DEADLINE);
    assert!(finished.status.success(), "{finished:?}");
    assert_compiles_and_runs(&account, &account.path(""));
}
