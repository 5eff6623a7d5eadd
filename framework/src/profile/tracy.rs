//! The profile's way to Tracy.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tracy_client::{Client, GpuContext, GpuContextType, PlotName};

use super::What;
use crate::sync::Mutex;

/// The client keeps a plot's name for ever, so past this many, new ones are left out.
const MAX_PLOTS: usize = 4096;
/// Tracy's limit on a text is 65,534 bytes.
const MAX_TEXT: usize = 60_000;

pub(super) fn start() -> super::Client {
    Client::start();
    super::Client {
        is_connected: Client::is_connected,
        zone: |name| Box::new(client().map(|client| client.span_alloc(Some(short(name)), "", "", 0, 0))),
        note,
        end_frame: || {
            if let Some(client) = client() {
                client.frame_mark();
            }
        },
    }
}

fn client() -> Option<Client> {
    thread_local!(static IS_NAMED: Cell<bool> = const { Cell::new(false) });
    let client = Client::running()?;
    if !IS_NAMED.replace(true)
        && let Some(name) = std::thread::current().name()
    {
        client.set_thread_name(name);
    }
    Some(client)
}

fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}

fn note(name: &str, at: Instant, what: What) {
    static PLOTS: Mutex<BTreeMap<String, PlotName>> = Mutex::new(BTreeMap::new());
    let (Some(client), name) = (client(), short(name)) else { return };
    match what {
        What::Plot(value) => {
            let mut plots = PLOTS.lock();
            if !plots.contains_key(name) && plots.len() < MAX_PLOTS {
                plots.insert(name.into(), PlotName::new_leak(name.replace('\0', " ")));
            }
            if let Some(&plot) = plots.get(name) {
                client.plot(plot, value);
            }
        }
        What::Message => client.message(name, 0),
        What::GpuZone(length) => gpu_zone(client, name, at, length),
        What::Zone(_) => {}
    }
}

/// The context counts nanoseconds from its own making.
fn gpu_zone(client: Client, name: &str, start: Instant, length: Duration) {
    static GPU: OnceLock<Option<(GpuContext, Instant)>> = OnceLock::new();
    let open = || Some((client.new_gpu_context(Some("GPU"), GpuContextType::Invalid, 0, 1.0).ok()?, Instant::now()));
    let Some((gpu, epoch)) = GPU.get_or_init(open) else { return };
    if let (Some(start), Ok(mut span)) = (start.checked_duration_since(*epoch), gpu.span_alloc(name, "", "", 0)) {
        span.end_zone();
        span.upload_timestamp_start(start.as_nanos() as i64);
        span.upload_timestamp_end((start + length).as_nanos() as i64);
    }
}
