//! The `purlin` command.

fn main() -> std::process::ExitCode {
    purlin_standard::App::command(purlin_standard::registry())
}
