//! Four a side push a ball about. A computer plays each footballer until a player takes over, on this machine or another.
//!
//! `footballer` and `referee` are the game, and know nothing of a network. Only the screen to host or join does.

mod lobby;
mod scoreboard;
#[cfg(test)]
mod tests;

use purlin_standard::App;

const KEYS: &str = "\
           run        kick
player 1   W A S D    Space      Esc   menu: host, join or leave
player 2   arrows     Enter      Gamepads are players 1 to 8. Over a network, each machine has one player.";

fn registry() -> purlin::Registry {
    samples::soccer::register(purlin_standard::registry()).system::<lobby::Lobby>().system::<scoreboard::Scoreboard>()
}

fn main() -> std::process::ExitCode {
    App::new("soccer", registry(), samples::scene("soccer.toml"))
        .version(env!("CARGO_PKG_VERSION"))
        .greeting(KEYS)
        .main()
}
