//! A small third-person game: shoot the waves that chase you, and pick up what they drop. Until a key
//! is pressed, the hero defends itself.

mod bolt;
mod enemy;
mod health;
mod hero;
mod hud;
mod pickup;
mod referee;
#[cfg(test)]
mod tests;

use purlin_standard::App;

const KEYS: &str = "\
W A S D      walk            right drag   turn the camera    Esc   menu, with save and load
left click   fire, as F      Space        jump               P     pause";

fn registry() -> purlin::Registry {
    purlin_standard::registry()
        .system::<bolt::Bolts>()
        .system::<enemy::Enemies>()
        .system::<health::Wounds>()
        .system::<hero::Heroes>()
        .system::<hud::Hud>()
        .system::<pickup::Pickups>()
        .system::<referee::Referee>()
        .system::<samples::Controls>()
        .system::<samples::Menu>()
}

fn main() -> std::process::ExitCode {
    App::new("arena", registry(), samples::scene("arena.toml")).greeting(KEYS).main()
}
