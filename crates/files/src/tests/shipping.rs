use std::fs;
use std::path::PathBuf;

use super::{Lab, Scratch, entries, write};
use crate::protocol::Ask;
use crate::ship::returns::collect_from;
use crate::{Returned, Shipment};

/// Ships the folder `d` or a program, and gives its path on each host.
fn ship(scratch: &Scratch, lab: &mut Lab, name: &str) -> Vec<PathBuf> {
    let (mut shipment, path) = (Shipment::default(), scratch.path(name));
    let receipt = match name {
        "d" => shipment.add_folder(&path, path.clone(), "".as_ref(), Vec::new()),
        _ => shipment.add_program(&path),
    };
    let (receipt, delivered) = (receipt.unwrap(), shipment.deliver_to(lab, &mut drop).unwrap());
    assert!(delivered.report.succeeded(), "{:?}", delivered.report);
    (0..lab.homes.len()).map(|host| delivered.path(receipt, host)).collect()
}

fn collect(scratch: &Scratch, lab: &mut Lab) -> Returned {
    collect_from(lab, &scratch.path("d"), &mut drop).unwrap()
}

#[test]
fn only_what_a_host_lacks_is_sent() {
    let scratch = Scratch::with(&[("d/one", "1"), ("d/sub/ten", "1234567890"), ("p", "100")]);
    let sent_bytes = |homes| {
        let mut lab = Lab::new(&scratch.paths(homes));
        for copy in ship(&scratch, &mut lab, "d") {
            assert_eq!(scratch.list(copy), scratch.list("d"));
        }
        for program in ship(&scratch, &mut lab, "p") {
            assert_eq!(fs::read(program).unwrap(), b"100");
        }
        lab.sent_bytes
    };
    assert_eq!([sent_bytes("a b"), sent_bytes("a b")], [14, 0]);
    scratch.write("d/one", "22");
    scratch.write("p", "100");
    fs::rename(scratch.path("d/sub"), scratch.path("d/moved")).unwrap();
    assert_eq!([sent_bytes("a b"), sent_bytes("a b c")], [2, 15]);
}

#[test]
fn damage_to_the_cache_is_mended() {
    let scratch = Scratch::with(&[("d/f", "data"), ("p", "code")]);
    for _ in 0..2 {
        let mut lab = Lab::new(&scratch.paths("a"));
        assert_eq!(scratch.list(&ship(&scratch, &mut lab, "d")[0]), "f=data");
        assert_eq!(fs::read(&ship(&scratch, &mut lab, "p")[0]).unwrap(), b"code");
        assert_eq!(lab.sent_bytes, 8);
        let cache = scratch.path("a/cache");
        for (name, _) in entries(&cache).iter().filter(|(_, found)| found.len() == 4) {
            fs::remove_file(cache.join(name)).unwrap();
            write(&cache.join(name), "junk");
        }
    }
}

#[test]
fn what_a_job_writes_comes_back_and_spoils_nothing() {
    let scratch = Scratch::with(&[("d/in", "1"), ("d/sub/state", "old")]);
    let mut lab = Lab::new(&scratch.paths("nfs nfs quiet"));
    let copies = ship(&scratch, &mut lab, "d");
    write(&copies[0].join("sub/state"), "new");
    write(&copies[1].join("out/result"), "42");
    assert_eq!(collect(&scratch, &mut lab).folder, Some(scratch.path("d/muster-output/1")));
    assert_eq!(scratch.list("d/muster-output"), "1/a/sub/state=new 1/b/out/result=42");
    assert_eq!([scratch.list("nfs/data"), scratch.list("quiet/data")], ["work-v1/"; 2]);

    let mut lab = Lab::new(&scratch.paths("nfs"));
    assert_eq!(scratch.list(&ship(&scratch, &mut lab, "d")[0]), "in=1 sub/state=old");
    assert_eq!((lab.sent_bytes, collect(&scratch, &mut lab).folder), (0, None));
}

#[test]
fn what_a_job_wrote_stays_on_a_host_that_loses_the_controller() {
    let scratch = Scratch::with(&[("d/in", "1"), ("d/sub/in", "2")]);
    let mut lab = Lab::new(&scratch.paths("a"));
    let copy = ship(&scratch, &mut lab, "d").remove(0);
    write(&copy.join("result"), "42");
    drop(lab);
    assert_eq!(scratch.list(copy), "result=42");
}

#[test]
fn a_file_that_changes_between_the_two_passes_fails_the_shipment() {
    let scratch = Scratch::with(&[("p", "old")]);
    let (mut lab, program) = (Lab::new(&scratch.paths("a")), scratch.path("p"));
    let mut shipment = Shipment::default();
    shipment.add_program(&program).unwrap();
    lab.tap = Box::new(move |ask| {
        if matches!(ask, Ask::ListMissing) {
            write(&program, "new");
        }
    });
    let report = shipment.deliver_to(&mut lab, &mut drop).unwrap().report;
    assert!(report.here.errors.listed[0].ends_with("it changed while it was being shipped"));
}

#[test]
fn the_cache_keeps_to_its_bound_but_spares_a_running_program() {
    let scratch = Scratch::with(&[]);
    let job = |name: &str, byte| {
        scratch.write(if name == "d" { "d/f" } else { name }, vec![byte; 100_000]);
        let mut lab = Lab::with_cache(&scratch.paths("a"), 250_000);
        (ship(&scratch, &mut lab, name).remove(0), lab)
    };
    let (running, _job) = job("p", 0);
    let (ended, _) = job("p", 1);
    (2..8).for_each(|byte| drop(job("d", byte)));
    assert!(running.exists() && !ended.exists());
    let files = entries(&scratch.path("a/cache")).into_values().filter(|it| it.len() == 100_000);
    assert_eq!(files.count(), 3);
}

#[test]
fn jobs_that_share_a_cache_and_prune_it_do_not_disturb_each_other() {
    let scratch = Scratch::with(&[("d/f", "data"), ("p0", "0"), ("p1", "1")]);
    let jobs = |program: &str| {
        for _ in 0..20 {
            let mut lab = Lab::with_cache(&scratch.paths("nfs nfs"), 0);
            let (programs, copies) =
                (ship(&scratch, &mut lab, program), ship(&scratch, &mut lab, "d"));
            assert!(programs.iter().all(|path| fs::read_to_string(path).unwrap() == program[1..]));
            assert!(copies.iter().all(|copy| scratch.list(copy) == "f=data"));
        }
    };
    std::thread::scope(|scope| ["p0", "p0", "p1"].map(|it| scope.spawn(move || jobs(it))).len());
}
