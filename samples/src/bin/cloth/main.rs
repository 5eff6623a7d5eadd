//! Cloth, as a system of the sample's own: it asks physics what is near, and gives graphics a mesh.

mod sheet;
mod system;

use purlin_standard::App;

const KEYS: &str = "right drag   orbit    wheel   zoom    P   pause    S   slow motion    R   restart    Esc   quit";

fn main() -> std::process::ExitCode {
    let registry = purlin_standard::registry().system::<system::Cloths>().system::<samples::Controls>();
    App::new("cloth", registry, samples::scene("cloth.toml")).greeting(KEYS).main()
}
