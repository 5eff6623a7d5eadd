//! A city that is far larger than its memory budget, to drive, walk and fly through.

mod city;
mod exhibits;
mod furniture;
mod ground;
mod hall;
mod mechanism;
mod minimap;
mod museum;
mod paint;
mod plan;
mod player;
mod shooting;
mod site;
#[cfg(test)]
mod tests;
mod tour;
mod visit;

use purlin_standard::App;

const KEYS: &str = "\
W A S D      drive, walk or fly     Tab   change between those      P     pause
right drag   look round             T     go to the tower's top     R     restart
Space, C     jump, or rise and sink H     go to the hall's door     N     new game
click        shoot at the museum    B     go to the museum's door   Esc   quit";

fn registry() -> purlin::Registry {
    purlin_standard::registry()
        .system::<mechanism::Mechanisms>()
        .system::<minimap::Minimap>()
        .system::<player::Player>()
        .system::<shooting::Shooting>()
        .system::<tour::Tour>()
        .system::<visit::Visit>()
        .system::<samples::Controls>()
}

fn main() -> std::process::ExitCode {
    App::new("big_world", registry(), samples::scene("big_world.toml")).greeting(KEYS).prepare(site::prepare).main()
}
