//! A crowd that flocks, flees a predator and follows routes from a deliberately heavy system. In
//! lock-step the picture stutters five times a second; in free-step it does not, and the
//! simulation is the same.

mod town;

use purlin_standard::App;

const KEYS: &str = "\
M            lock-step or free-step    P   pause          R     restart
right drag   orbit                     N   single step    Esc   menu
wheel        zoom                      S   slow motion";

fn main() -> std::process::ExitCode {
    let registry =
        purlin_standard::registry().system::<town::Town>().system::<samples::Menu>().system::<samples::Controls>();
    App::new("flock", registry, samples::scene("flock.toml")).greeting(KEYS).main()
}
