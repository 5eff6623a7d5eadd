//! Messages on standard error, and the exit status.

use std::fmt;
use std::process::ExitCode;

use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{dynamic_filter_fn, filter_fn};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// These libraries' remarks about the desktop, the drivers and stray packets are nothing that a player could act on.
fn is_chatter(metadata: &Metadata<'_>) -> bool {
    ["winit", "wgpu", "symphonia", "cpal", "quinn"].iter().any(|library| metadata.target().starts_with(library))
}

/// Writes `warning: …`, as a compiler does, and adds it to the profile.
struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        if is_chatter(event.metadata()) && *event.metadata().level() != Level::ERROR {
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
    let messages = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).event_format(Plain);
    let is_message = filter_fn(|metadata| metadata.is_event() && *metadata.level() <= Level::INFO);
    // While nobody listens to the profile, a span is not even made.
    let is_zone = dynamic_filter_fn(|metadata, _| metadata.is_span() && purlin::profile::is_on()).with_callsite_filter(
        |metadata| {
            if metadata.is_span() && !is_chatter(metadata) { Interest::sometimes() } else { Interest::never() }
        },
    );
    let layers = messages.with_filter(is_message).and_then(purlin::profile::Spans.with_filter(is_zone));
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers));
    match command() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
