//! Makes zones of `tracing` spans.

use std::cell::RefCell;
use std::sync::LazyLock;

use tracing::dispatcher::{self, DefaultGuard};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Subscriber, span};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use super::Zone;

thread_local! {
    /// The spans that this thread is in, while someone listens.
    static ENTERED: RefCell<Vec<(span::Id, Zone)>> = const { RefCell::new(Vec::new()) };
}

/// A `tracing` layer that shows each span as a zone, for as long as a thread is in it.
///
/// A program that has no subscriber gets this without asking, and so does one that runs through `App`.
/// One with a subscriber of its own adds it:
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(tracing_subscriber::fmt::layer()).with(purlin::profile::Spans).init();
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Spans;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Spans {
    fn on_enter(&self, id: &span::Id, context: Context<'_, S>) {
        if let Some(span) = context.metadata(id).filter(|_| super::is_on()) {
            let zone = super::zone(span.name());
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.clone(), zone)));
        }
    }

    fn on_exit(&self, id: &span::Id, _: Context<'_, S>) {
        let _ = ENTERED.try_with(|entered| {
            let at = entered.borrow().iter().rposition(|(entered, _)| entered == id)?;
            Some(entered.borrow_mut().remove(at))
        });
    }
}

/// Subscribes to this thread's spans until the guard is dropped, unless it has a subscriber. The global
/// default is left for the program to set.
pub(super) fn subscribe_if_none() -> Option<DefaultGuard> {
    // While there is only one dispatcher, `tracing` asks the calling thread's default about a new span
    // and remembers the answer for all threads. With a second one alive, it asks them all.
    static DISPATCHERS: LazyLock<[Dispatch; 2]> = LazyLock::new(|| {
        let spans = tracing_subscriber::registry().with(Spans.with_filter(filter_fn(|metadata| metadata.is_span())));
        [Dispatch::new(spans), Dispatch::new(NoSubscriber::new())]
    });
    dispatcher::get_default(Dispatch::is::<NoSubscriber>).then(|| dispatcher::set_default(&DISPATCHERS[0]))
}
