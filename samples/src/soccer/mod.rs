//! The rules of the `soccer` sample, which the benchmarks play too. They know of players, and nothing of a network.

mod footballer;
mod referee;

pub use footballer::PlayedBy;
pub use referee::{Goal, Score};

/// Adds its clock systems.
pub fn register(registry: purlin::Registry) -> purlin::Registry {
    registry.system::<footballer::Footballers>().system::<referee::Referee>()
}
