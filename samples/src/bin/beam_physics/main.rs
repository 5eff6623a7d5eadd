//! Towers and a bridge of wooden beams, and balls to throw at them.

mod carpenter;
mod stopwatch;
mod thrower;

use purlin_standard::App;

const KEYS: &str = "\
left click   throw a ball        P   pause          R     restart
right drag   orbit               N   single step    Esc   quit
wheel        zoom                S   slow motion    M     lock-step or free-step
- and +      fewer or more threads                  hold Backspace   rewind
gamepad      right stick orbits, south button or right trigger throws, Start pauses";

fn main() -> std::process::ExitCode {
    let registry = purlin_standard::registry()
        .system::<carpenter::Carpenter>()
        .system::<stopwatch::Stopwatch>()
        .system::<thrower::Thrower>()
        .system::<samples::Controls>();
    App::new("beam_physics", registry, samples::scene("beam_physics.toml")).greeting(KEYS).main()
}
