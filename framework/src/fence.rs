//! Keeps what comes from another machine from naming files on this one.
//!
//! Paths lie anywhere in users' types, so they are stopped where they are decoded: the [`Root`](crate::root::Root) that is
//! entered there carries a fence.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::AssetPath;

/// The only paths that may be decoded.
#[derive(Debug, Default)]
pub(crate) struct Allowed {
    /// Whether only the paths in settings are checked that have no place in a file. The others are the scene's own.
    pub is_for_settings: bool,
    pub assets: HashSet<AssetPath>,
    pub locations: HashSet<AssetPath>,
}

/// Its copies go up and down with it. The default never goes up.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fence(Option<Arc<Mutex<Option<Allowed>>>>);

/// Takes the fence down when it is dropped.
pub(crate) struct Raised(Fence);

impl Fence {
    pub fn new(allowed: Option<Allowed>) -> Self {
        Self(Some(Arc::new(Mutex::new(allowed))))
    }

    fn allowed(&self) -> Option<MutexGuard<'_, Option<Allowed>>> {
        Some(self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn raise(&self, allowed: Allowed) -> Raised {
        if let Some(mut place) = self.allowed() {
            *place = Some(allowed);
        }
        Raised(self.clone())
    }

    pub fn is_up(&self) -> bool {
        self.allowed().is_some_and(|allowed| allowed.is_some())
    }

    /// For a path that is decoded. It does not touch the file system, where even a look at a path may reach another machine.
    pub fn check(&self, path: &Path, is_location: bool) -> Result<(), String> {
        let guard = self.allowed();
        let allowed = guard.as_ref().and_then(|allowed| allowed.as_ref()).filter(|allowed| !allowed.is_for_settings);
        allowed.map_or(Ok(()), |allowed| allowed.check(path, is_location))
    }

    /// For a path in settings that come from no file, before anything is looked up for it.
    pub fn check_setting(&self, text: &str, is_location: bool) -> Result<(), String> {
        let guard = self.allowed();
        let Some(allowed) = guard.as_ref().and_then(|allowed| allowed.as_ref()) else { return Ok(()) };
        allowed.check(&std::path::absolute(text).unwrap_or_default(), is_location)
    }
}

impl Allowed {
    fn check(&self, path: &Path, is_location: bool) -> Result<(), String> {
        let paths = if is_location { &self.locations } else { &self.assets };
        let refusal = || format!("another machine cannot name the file {}, which the scene does not", path.display());
        paths.contains(&AssetPath::as_given(path)).then_some(()).ok_or_else(refusal)
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        if let Some(mut place) = self.0.allowed() {
            *place = None;
        }
    }
}
