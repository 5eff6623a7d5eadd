//! A game for two on a split screen: shoot the waves that chase you, pick up the coins that they drop, and spend those
//! on barricades. Until its player presses a key, each hero defends itself.

mod bolt;
mod enemy;
mod figure;
mod health;
mod hero;
mod hud;
mod menu;
mod pickup;
mod referee;
mod shop;
#[cfg(test)]
mod tests;
mod words;

use purlin_standard::App;

const KEYS: &str = "\
           walk       fire    build         dash
player 1   W A S D    F       E             Space      Esc   menu: save, load and options
player 2   arrows     Enter   right Shift   /          P     pause";

fn registry() -> purlin::Registry {
    purlin_standard::registry()
        .system::<bolt::Bolts>()
        .system::<enemy::Enemies>()
        .system::<health::Wounds>()
        .system::<hero::Heroes>()
        .system::<hud::Hud>()
        .system::<menu::Menu>()
        .system::<pickup::Pickups>()
        .system::<referee::Referee>()
        .system::<shop::Shop>()
        .system::<samples::Controls>()
}

fn main() -> std::process::ExitCode {
    App::new("arena", registry(), samples::scene("arena.toml")).max_players(2).greeting(KEYS).main()
}
