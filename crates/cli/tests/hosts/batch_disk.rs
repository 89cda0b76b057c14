//! The queue on a disk that fills up.

use crate::support::{Hosts, On, Run};

#[test]
fn a_full_disk_refuses_a_submission_and_loses_no_job() {
    let hosts = Hosts::new(1);
    let host = hosts.host(1);
    host.administer("mkdir /tmp/disk && mount -t tmpfs -o size=512m,mode=777 tmpfs /tmp/disk");
    let shell = |lines: &str| {
        let mut command = host.shell(&format!("PATH=${{0%/*}}:$PATH; {lines}"));
        command.env("MUSTER_HOME", "/tmp/disk/muster").finish()
    };
    let started = shell(
        "muster up --slots 1 >&2; mkfifo gate
         muster submit -- sh -c 'echo 1 >> ran; cat gate; exit 3'
         muster submit -- sh -c 'echo 2 >> ran'
         until [ -e ran ]; do sleep 0.01; done",
    );
    assert_eq!(started.text(), "1\n2\n", "{started:?}");

    let size =
        "mount -o remount,size=$(df --output=used /tmp/disk | tail -1 | tr -d ' ')k /tmp/disk";
    host.administer(size);
    // Too large for any room that the store has left over.
    let refused = shell(
        "(echo 'echo 3 >> ran'; head -c 300000 /dev/urandom | base64 | sed 's/^/#/') | muster submit -",
    );
    assert!(!refused.status.success() && refused.stdout.is_empty(), "{refused:?}");
    assert!(refused.stderr.contains("full"), "{refused:?}");

    host.administer("mount -o remount,size=512m /tmp/disk");
    let after = shell(
        ": > gate; muster wait 1 || echo $?; muster wait 2; echo $?
         muster submit --wait -- sh -c 'echo 4 >> ran' >&2; cat ran",
    );
    assert_eq!(after.text(), "3\n0\n1\n2\n4\n", "{after:?}");
}
