//! The peers that are Rust crates, each used as its own documentation advises.

mod bevy;
mod bevy_game;
mod bevy_gameplay;
mod pools;

use crate::protocol::Order;

pub fn run(order: &Order) -> purlin::Result<()> {
    match &*order.implementation {
        "rayon" | "chili" | "bevy_tasks" => return pools::run(order),
        _ => bevy::run(order),
    }
    Ok(())
}
