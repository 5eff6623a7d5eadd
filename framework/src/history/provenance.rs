//! What a recording's hashes depend on beside its scene and journal: the build that made it.

use crate::error::{Error, Result};
use crate::loader::Fingerprint;

/// The number of Purlin's own behaviour. A release raises it by one if the framework or a standard
/// system gives another result than in the release before.
const BEHAVIOUR: u32 = 2;

/// The entries of a recording's header that hold it.
const BEHAVIOUR_KEY: &str = "build.behaviour";
const PORTABLE_KEY: &str = "build.portable";

#[derive(Clone, Copy)]
pub(super) struct Provenance {
    pub behaviour: u32,
    /// Whether the `portable` feature was on.
    pub is_portable: bool,
}

impl Provenance {
    pub const THIS_BUILD: Self = Self { behaviour: BEHAVIOUR, is_portable: cfg!(feature = "portable") };

    pub fn add_to(self, header: &mut Fingerprint) {
        header.set(BEHAVIOUR_KEY, self.behaviour);
        header.set(PORTABLE_KEY, self.is_portable);
    }

    /// Leaves the header with only what a replay must agree in. One without these entries is of
    /// behaviour 1, which had no portable arithmetic.
    pub fn take_from(header: &mut Fingerprint) -> Result<Self> {
        fn take<T: std::str::FromStr>(header: &mut Fingerprint, key: &str, absent: T) -> Result<T> {
            let damaged = |_| Error::new(format!("it is damaged: its `{key}` is unreadable"));
            header.take(key).map_or(Ok(absent), |text| text.parse().map_err(damaged))
        }
        Ok(Self { behaviour: take(header, BEHAVIOUR_KEY, 1)?, is_portable: take(header, PORTABLE_KEY, false)? })
    }

    /// Why a recording of this provenance may diverge in this build, or `None` if it must not.
    pub fn difference(self) -> Option<String> {
        let now = Self::THIS_BUILD;
        let state = |is_on| if is_on { "on" } else { "off" };
        let behaviour = (self.behaviour != now.behaviour).then(|| {
            format!(
                "by a release of Purlin that gives other results (behaviour {}, and this one has {})",
                self.behaviour, now.behaviour
            )
        });
        let arithmetic = (self.is_portable != now.is_portable).then(|| {
            format!(
                "with the `portable` feature {} (this build has it {})",
                state(self.is_portable),
                state(now.is_portable)
            )
        });
        let causes: Vec<String> = behaviour.into_iter().chain(arithmetic).collect();
        (!causes.is_empty()).then(|| format!("it was recorded {}", causes.join(", and ")))
    }
}

/// What the builds of two machines must agree in to give the same results.
pub(crate) fn this_build() -> Fingerprint {
    let mut build = Fingerprint::default();
    Provenance::THIS_BUILD.add_to(&mut build);
    build.set("build.purlin", env!("CARGO_PKG_VERSION"));
    if !Provenance::THIS_BUILD.is_portable {
        build.set("build.platform", [std::env::consts::ARCH, std::env::consts::OS].join("-"));
    }
    build
}
