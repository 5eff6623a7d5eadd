use purlin::Scene;
use purlin_standard::App;

fn main() -> std::process::ExitCode {
    // A shipped game reads its own copy instead.
    let scene = Scene::file(concat!(env!("CARGO_MANIFEST_DIR"), "/scene.toml"));
    App::new("my_game", my_game::registry(), scene).main()
}
