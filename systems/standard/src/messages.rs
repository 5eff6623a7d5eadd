//! Messages on standard error, and the exit status.

use std::fmt;
use std::process::ExitCode;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Writes `warning: …`, as a compiler does, and adds it to the profile.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        // Their remarks about the desktop and the drivers are nothing that a player could act on.
        let is_chatter =
            ["winit", "wgpu", "symphonia", "cpal"].iter().any(|library| event.metadata().target().starts_with(library));
        if is_chatter && *event.metadata().level() != Level::ERROR {
            return Ok(());
        }
        let mut line = String::from(match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        });
        context.format_fields(Writer::new(&mut line), event)?;
        purlin::profile::message(&line);
        writeln!(out, "{line}")
    }
}

/// Runs a command with its messages going to standard error, unless the program has a subscriber
/// of its own.
pub(crate) fn with_messages(command: impl FnOnce() -> purlin::Result<()>) -> ExitCode {
    let subscriber =
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(Level::INFO).event_format(Plain).finish();
    let _ = tracing::subscriber::set_global_default(subscriber);
    match command() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
