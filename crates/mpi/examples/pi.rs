//! Computes π by the midpoint rule, each rank taking every n-th strip.
//!
//! ```sh
//! cargo build --release --example pi
//! muster run -n 4 target/release/examples/pi
//! ```

use muster_mpi::{Operation, Result, Universe};

const STRIPS: i32 = 10_000_000;

fn main() -> Result<()> {
    let universe = Universe::init()?;
    let world = universe.world();

    let width = 1.0 / f64::from(STRIPS);
    let own_strips = (world.rank()..STRIPS).step_by(world.size() as usize);
    let area: f64 = own_strips
        .map(|strip| (f64::from(strip) + 0.5) * width)
        .map(|x| 4.0 / (1.0 + x * x) * width)
        .sum();

    let mut pi = [0.0];
    world.reduce(Some((&[area]).into()), Some((&mut pi).into()), Operation::Sum, 0)?;
    if world.rank() == 0 {
        println!("{} ranks make pi {:.10}", world.size(), pi[0]);
    }
    universe.finalize()
}
