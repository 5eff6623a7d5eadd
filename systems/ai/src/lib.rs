//! Finding the way and finding each other: the `navigation`, `neighbours`, `flocking` and `routing` systems, and the
//! importer of grid maps.

mod crowd;
mod flocking;
mod grid;
mod kd_tree;
mod map;
mod navigation;
mod neighbours;
mod routing;
mod search;

// The benchmarks run the same arithmetic under another engine. It is no part of the API.
#[doc(hidden)]
pub use crowd::{Boid, Crowd, FlockRules};
pub use flocking::{Agent, Flocking};
pub use map::{GridMap, Maps};
pub use navigation::{Locomotion, Navigation, Navigator};
pub use neighbours::Neighbourhood;
pub use routing::{Routing, Trip};
