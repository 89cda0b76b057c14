//! Traces across hosts that share no folder, and whose clocks differ.

use serde_json::{Value, json};

use crate::support::{Hosts, On, Run, source};

#[test]
fn clocks_that_differ_are_measured_and_the_late_rank_is_still_found() {
    let hosts = Hosts::new(3);
    for (number, seconds) in [(2, 86_400), (3, -5)] {
        let host = hosts.host(number);
        let lines = format!(
            "#!/bin/sh\nexec unshare --map-current-user --time --monotonic={seconds} --fork sh \"$@\"\n"
        );
        host.write("/tmp/shell", &lines);
        host.shell("chmod +x /tmp/shell").succeed();
        host.set_shell("/tmp/shell");
    }
    let first = hosts.host(1);
    let offsets =
        first.shell(r#""$0" run --hosts host2 grep monotonic /proc/self/timens_offsets"#).succeed();
    assert!(offsets.contains("86400"), "{offsets}");
    first
        .shell(r#"cd; "$0" cc -g -pthread -o scenes "$1""#)
        .arg(source("trace/scenes.c"))
        .succeed();
    let report = |scene: &str| -> Value {
        let line = r#"cd; "$0" run --hosts host2,host3,host1 --ship --trace t ./scenes $1 >&2; "$0" report --json t"#;
        serde_json::from_str(&first.shell(line).arg(scene).succeed()).unwrap()
    };

    let chain = report("chain");
    let finding = &chain["findings"][0];
    assert_eq!(
        (&finding["ranks"], &finding["causes"]),
        (&json!(["1", "2"]), &json!(["0"])),
        "{chain:#}"
    );
    assert!(finding["location"]["source"].as_str().unwrap().contains("MPI_Recv"));
    let ring = report("ring");
    assert!(
        ring["run_seconds"].as_f64() < Some(1000.0)
            && !ring["notes"].to_string().contains("not in the file"),
        "{ring:#}"
    );
    let [day_ahead, behind, own] = &ring["hosts"].as_array().unwrap()[..] else {
        panic!("{ring:#}")
    };
    assert!([day_ahead, behind].iter().all(|it| it["clock_error_seconds"].as_f64() > Some(0.0)));
    assert!(own["clock_error_seconds"] == 0.0 && own["sent_bytes"].as_u64() > Some(2000 * 4));
}
