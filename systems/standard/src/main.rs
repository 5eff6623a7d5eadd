//! The `purlin` command.

fn main() -> std::process::ExitCode {
    purlin_standard::command(purlin_standard::registry())
}
