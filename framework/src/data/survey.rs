//! Reads [`Data`] as a type, and finds every fault in it and not only serde's first.

use std::fmt;

use serde::de::DeserializeOwned;

use super::read::{Attempt, Misread};
use super::{Data, Entry, Found, Kind};
use crate::error::{Error, ErrorKind, Fault, Faults, Result, nearest};

/// Each further fault in one table costs one more attempt.
const MAX_ATTEMPTS: usize = 16;

impl Data {
    /// `owner` finishes the sentence of an error, as in "for system `physics`".
    pub fn read<T: DeserializeOwned>(&self, owner: &dyn fmt::Display, found: &mut Found) -> Result<T> {
        self.read_with(&[], owner, found)
    }

    /// As [`read`](Self::read), for settings that hold [arguments](super::Arguments).
    #[inline]
    pub fn read_with<T: DeserializeOwned>(
        &self,
        arguments: &[Data],
        owner: &dyn fmt::Display,
        found: &mut Found,
    ) -> Result<T> {
        let mut attempt = Attempt { arguments, ..Attempt::default() };
        match attempt.read::<T>(self, found) {
            Ok(value) if attempt.unchecked.get_mut().is_empty() => Ok(value),
            read => self.survey(&attempt, read, owner, found),
        }
    }

    #[cold]
    fn survey<'a, T: DeserializeOwned>(
        &'a self,
        attempt: &Attempt<'a>,
        read: Result<T, Box<Misread>>,
        owner: &dyn fmt::Display,
        found: &mut Found,
    ) -> Result<T> {
        let (arguments, mut faults) = (attempt.arguments, Faults::default());
        let mut add = |fault: Fault, key: Option<String>| {
            let message = match key {
                Some(key) => format!("bad `{key}` {owner}: {}", fault.message),
                None => format!("{} {owner}", fault.message),
            };
            faults.add(Error::from(Fault { message, kind: ErrorKind::Scene, ..fault }).at(&self.origin));
        };
        let value = match read {
            Ok(value) => Some(value),
            Err(first) => {
                self.find_faults(arguments, first, &mut |attempt| attempt.read::<T>(self, found).err(), &mut add);
                None
            }
        };
        // A key is unknown if the type reads as well with nonsense under it.
        for entry in attempt.unchecked.take().into_iter().filter(|_| value.is_some()) {
            let spoiled = Attempt { arguments, spoiled: Some(&entry.value), ..Attempt::default() };
            if spoiled.read::<T>(self, &mut Found::default()).is_ok() {
                add(Fault { origin: entry.origin.clone(), ..Fault::unknown_setting(&entry.key, []) }, None);
            }
        }
        faults.finish().map(|()| value.expect("a read that fails has a fault"))
    }

    /// For settings that name nothing, or whose references are known already.
    pub fn read_plain<T: DeserializeOwned>(&self, owner: &dyn fmt::Display) -> Result<T> {
        self.read(owner, &mut Found::default())
    }

    /// Reads again and again, each time without the entries that were at fault so far.
    fn find_faults<'a>(
        &'a self,
        arguments: &'a [Data],
        first: Box<Misread>,
        read: &mut dyn FnMut(&Attempt<'a>) -> Option<Box<Misread>>,
        add: &mut dyn FnMut(Fault, Option<String>),
    ) {
        let (mut attempt, mut next) = (Attempt { arguments, ..Attempt::default() }, Some(first));
        while let Some(Misread { fault, key, entry, missing }) = next.take().map(|misread| *misread) {
            let was_skipped =
                |name| attempt.skipped.iter().any(|entry| nearest(&entry.key, [name].into_iter()).is_some());
            if !missing.is_some_and(was_skipped) {
                add(fault, key);
            }
            if let Some(entry) =
                entry.and_then(|address| self.entry_at(address)).filter(|_| attempt.skipped.len() < MAX_ATTEMPTS)
            {
                attempt.skipped.push(entry);
                next = read(&attempt);
            }
        }
    }

    fn entry_at(&self, address: usize) -> Option<&Entry> {
        match &self.kind {
            Kind::List(items) => items.iter().find_map(|item| item.entry_at(address)),
            _ => self.entries().iter().find_map(|entry| {
                if std::ptr::from_ref(entry).addr() == address { Some(entry) } else { entry.value.entry_at(address) }
            }),
        }
    }
}
