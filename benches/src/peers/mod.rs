//! The peers that are Rust crates, each used as its own documentation advises.

mod bevy;
mod bevy_game;
mod bevy_gameplay;
mod bevy_snapshots;
mod pools;

use crate::protocol::Order;

pub fn run(order: &Order) -> purlin::Result<()> {
    match &*order.implementation {
        "rayon" | "chili" | "bevy_tasks" => return pools::run(order),
        _ if crate::snapshots::WORKLOADS.contains(&&*order.workload) => bevy_snapshots::run(&order.workload),
        _ => bevy::run(order),
    }
    Ok(())
}
