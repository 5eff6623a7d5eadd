//! Turrets that burn crates down. The tutorial builds `turret.rs` step by step.

mod turret;

fn main() -> std::process::ExitCode {
    let registry = turret::register(purlin_standard::registry());
    purlin_standard::App::new("custom_system", registry, samples::scene("custom_system.toml")).main()
}
