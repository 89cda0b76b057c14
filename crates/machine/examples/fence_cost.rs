//! Prints this machine's inventory, and what each kind of fence adds to a job's start and end.

use std::process::Command;
use std::time::{Duration, Instant};

use muster_cluster::{Gpu, Grant};
use muster_machine::{Fences, inventory, load};

const ROUNDS: usize = 21;
/// The kernel makes a second move into a cgroup cheap if it soon follows the first.
const QUIET_TIME: Duration = Duration::from_millis(100);

fn main() {
    let fences = Fences::find(&format!("cost-{}", std::process::id()), true);
    let has = inventory(None);
    println!("{has:?}\n{:?}", fences.means());
    let withheld_gpus = vec![Gpu { devices: vec!["/dev/full".into()], ..Gpu::default() }];
    let cpus = Grant { cpus: has.cpus[..1].into(), ..Grant::default() };
    for (name, grant) in [
        ("no fence", Grant::default()),
        ("processors", cpus.clone()),
        ("processors and GPUs", Grant { withheld_gpus, ..cpus.clone() }),
        ("processors and memory", Grant { memory_bytes: Some(1 << 30), ..cpus }),
    ] {
        report(name, || {
            let (fence, mut command) = (fences.raise("1", &grant), Command::new("true"));
            fence.enclose(&mut command);
            assert!(command.status().is_ok_and(|status| status.success()));
            fence.clear()
        });
    }
    report("a reading of the load", || load(has.scratch.as_ref()));
    fences.remove();
}

fn report<T>(name: &str, work: impl Fn() -> T) {
    let mut times = [(); ROUNDS].map(|()| {
        std::thread::sleep(QUIET_TIME);
        let started = Instant::now();
        work();
        started.elapsed()
    });
    times.sort();
    println!("{name}: median {:.2?}, least {:.2?}", times[ROUNDS / 2], times[0]);
}
