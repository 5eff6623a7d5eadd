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

    /// It does not touch the file system, where even a look at a path may reach another machine.
    pub fn check(&self, path: &Path, is_location: bool) -> Result<(), String> {
        let guard = self.allowed();
        let Some(allowed) = guard.as_ref().and_then(|allowed| allowed.as_ref()) else { return Ok(()) };
        if if is_location { &allowed.locations } else { &allowed.assets }.contains(&AssetPath::as_given(path)) {
            return Ok(());
        }
        Err(format!("another machine cannot name the file {}; name it in the scene or in a prefab", path.display()))
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        if let Some(mut place) = self.0.allowed() {
            *place = None;
        }
    }
}
