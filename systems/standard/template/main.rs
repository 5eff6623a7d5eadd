use purlin::Scene;
use purlin_standard::App;

fn main() -> std::process::ExitCode {
    // To ship the game, look for the scene beside `std::env::current_exe()`.
    let scene = Scene::file(concat!(env!("CARGO_MANIFEST_DIR"), "/scene.toml"));
    App::new("my_game", my_game::registry(), scene).main()
}
