//! Measures what a scene file costs to load and to run, at 100,000 and 1,000,000 objects, and what the
//! profile costs while it is off.

#[path = "../motes.rs"]
mod motes;

use std::time::Instant;

use purlin::Result;

const CLOCKS: u32 = 100;

fn main() -> Result<()> {
    println!("{:>9} {:>9} {:>12} {:>9} {:>12}", "objects", "load s", "µs an object", "clock ms", "ns an object");
    for objects in [100_000, 1_000_000] {
        let (builder, start) = (motes::builder(&motes::scene_text(objects)), Instant::now());
        let mut engine = builder.build()?;
        let (load, count) = (start.elapsed().as_secs_f64(), objects as f64);
        (0..CLOCKS).try_for_each(|_| engine.step())?;
        let clock = engine.finish()?.frame_ms.p50;
        println!("{objects:>9} {load:>9.2} {:>12.1} {clock:>9.3} {:>12.1}", load * 1e6 / count, clock * 1e6 / count);
    }
    let (zones, start) = (100_000_000, Instant::now());
    (0..zones).for_each(|_| drop(std::hint::black_box(purlin::profile::zone("nothing"))));
    println!("a zone that nobody listens to: {:.1} ns", start.elapsed().as_secs_f64() * 1e9 / f64::from(zones));
    Ok(())
}
