//! Takes each dimension of a scene to ten times its size, and fails if the time grows much faster.

#[path = "../dimensions.rs"]
mod dimensions;

use std::time::Instant;

use dimensions::{DIMENSIONS, Dimension};
use purlin::{Error, Result};

/// Linear cost gives 10 and quadratic 100. Sorting and cache misses account for the room between.
const MOST: f64 = 25.0;
const ROUNDS: usize = 3;
const CLOCKS: u64 = 10;

/// The best of a few times for loading it and running some clocks, or for refusing it.
fn measure(dimension: &Dimension, size: usize) -> Result<f64> {
    let (folder, mut best) = (tempfile::tempdir()?, f64::MAX);
    let describe = (dimension.prepare)(size, folder.path())?;
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let outcome = describe().threads(1).headless().clocks(CLOCKS).run().map_err(|error| error.to_string());
        best = best.min(start.elapsed().as_secs_f64());
        match (outcome, dimension.fault) {
            (Ok(_), None) => {}
            (Err(error), Some(fault)) if error.contains(fault) => {}
            (outcome, _) => return Err(Error::new(format!("`{}` ended with {:?}", dimension.name, outcome.err()))),
        }
    }
    Ok(best)
}

fn main() -> Result<()> {
    let (wanted, mut too_slow) = (std::env::args().nth(1).unwrap_or_default(), Vec::new());
    println!("{:26} {:>7} {:>9} {:>12} {:>6}", "dimension", "size", "ms", "ms at 10×", "ratio");
    for dimension in DIMENSIONS.iter().filter(|dimension| dimension.name.contains(&wanted)) {
        let (small, large) = (measure(dimension, dimension.size)?, measure(dimension, 10 * dimension.size)?);
        let Dimension { name, size, .. } = dimension;
        println!("{name:26} {size:>7} {:>9.1} {:>12.1} {:>6.1}", small * 1e3, large * 1e3, large / small);
        too_slow.extend((large / small > MOST).then_some(*name));
    }
    if too_slow.is_empty() { Ok(()) } else { Err(Error::new(format!("these grow too fast: {}", too_slow.join(", ")))) }
}
