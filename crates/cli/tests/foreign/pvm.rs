//! PVM programs on hosts of unlike kinds.

use crate::support::Architecture::{I686, S390x};
use crate::support::pvm::{assert_expected, program, program_for};
use crate::support::{Built, Hosts, On, Run, source};

#[test]
fn tasks_are_spawned_by_architecture_and_every_type_is_converted_in_every_encoding() {
    let hosts = Hosts::with(3, |plan| plan.emulate(2, S390x).emulate(3, I686));
    let packing = hosts.install(&program("packing"));
    let kinds = [(2, S390x, "LINUXS390X"), (3, I686, "LINUX")];
    for (number, architecture, _) in kinds {
        hosts.host(number).install(&architecture.binary());
        let partner = hosts.shared().join(format!("packing.{architecture}"));
        std::fs::copy(program_for(architecture, "packing"), partner).unwrap();
    }
    for (number, architecture, name) in kinds {
        let mut run = hosts.muster(&["run", "--hosts", &format!("host1,host{number}")]);
        run.arg(&packing).args(["to", name, &format!("packing.{architecture}")]);
        assert_expected("packing", &run.finish());
    }

    // A source is built for each kind of host, so the program can spawn itself anywhere.
    let folder = source("pvm");
    let steps = "hosts spawn of LINUXS390X 2 spawn not-of LINUXS390X 2 spawn of CRAY2 1";
    let lines = format!(r#""$0" run --hosts 'host[1-3]' {}/spread.c {steps}"#, folder.display());
    let expected = "hosts: host1 host2 host3, formats: 3\nspawn of LINUXS390X: host2 host2\n\
                    spawn not-of LINUXS390X: host1 host3\nspawn of CRAY2: -6\n";
    assert_eq!(hosts.host(1).shell(&lines).succeed(), expected);
}
