//! The first words between the program and a library: they lead the library's statics to the program's.

use std::cell::Cell;

use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Dispatch, Event, Metadata, Subscriber};

use super::allocator;
use super::builds::{self, Builds, Definitions};
use crate::profile::{self, Hub};
use crate::root;
use crate::sync::this_copy;

/// What the program hands a library before anything else.
#[doc(hidden)]
pub struct Introduction {
    hub: &'static Hub,
    log: fn() -> Dispatch,
    root: root::Access,
    builds: &'static Builds,
    /// The library's answer: its definitions, and its copy of the framework.
    pub(super) answer: Cell<Option<(&'static Definitions, usize)>>,
}

impl Introduction {
    pub(super) fn ours() -> Self {
        Self {
            hub: profile::hub(),
            log: || tracing::dispatcher::get_default(Dispatch::clone),
            root: root::access(),
            builds: builds::builds(),
            answer: Cell::new(None),
        }
    }

    /// Runs inside the library. Returns `false`, before any memory has crossed, if that has an allocator of its own.
    pub fn accept(&self) -> bool {
        if !allocator::is_the_systems() {
            return false;
        }
        self.answer.set(Definitions::own().map(|definitions| (definitions, this_copy())));
        builds::adopt(self.builds);
        profile::adopt(self.hub);
        root::adopt(self.root);
        // Each load is of a fresh copy, whose statics have no subscriber yet.
        let _ = tracing::subscriber::set_global_default(Forward(self.log));
        true
    }
}

/// A library's subscriber. It passes everything to the one that the program has on the calling thread.
struct Forward(fn() -> Dispatch);

impl Subscriber for Forward {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        (self.0)().enabled(metadata)
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        (self.0)().new_span(span)
    }

    fn record(&self, span: &Id, values: &Record<'_>) {
        (self.0)().record(span, values);
    }

    fn record_follows_from(&self, span: &Id, follows: &Id) {
        (self.0)().record_follows_from(span, follows);
    }

    fn event(&self, event: &Event<'_>) {
        (self.0)().event(event);
    }

    fn enter(&self, span: &Id) {
        (self.0)().enter(span);
    }

    fn exit(&self, span: &Id) {
        (self.0)().exit(span);
    }

    fn clone_span(&self, span: &Id) -> Id {
        (self.0)().clone_span(span)
    }

    fn try_close(&self, span: Id) -> bool {
        (self.0)().try_close(span)
    }
}
