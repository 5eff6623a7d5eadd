//! What a library's crate says to be one.

use crate::{Module, Registry, System};

/// Makes a `cdylib` crate a library of these systems and [modules](crate::Module), which a scene or
/// `--module` can name. The same crate can still be linked in.
///
/// ```
/// # use purlin::prelude::*;
/// # struct Spinner;
/// # impl System for Spinner {
/// #     const NAME: &str = "spin";
/// #     type Object = ();
/// #     fn start(_: &mut Setup) -> Result<Self> { Ok(Self) }
/// #     fn update(&mut self, _: &mut Task<Self>) -> Result<()> { Ok(()) }
/// # }
/// purlin::export!(Spinner);
/// ```
#[macro_export]
macro_rules! export {
    ($($item:ty),+ $(,)?) => {
        const _: () = {
            #[unsafe(no_mangle)]
            static PURLIN_STAMP: $crate::Stamp = $crate::Stamp::OURS;

            $crate::exporting::submit!($crate::exporting::Definitions($crate::exporting::definitions!()));

            #[unsafe(no_mangle)]
            fn purlin_systems(introduction: &$crate::Introduction) -> Option<$crate::Registry> {
                #[allow(unused_imports)]
                use $crate::exporting::ExportModule as _;
                introduction.accept().then(|| {
                    let registry = $crate::Registry::new();
                    $(let registry = $crate::exporting::Export::<$item>(None).add_to(registry);)+
                    registry
                })
            }
        };
    };
}

/// Adds a system by its own method, which the compiler prefers, and anything else by [`ExportModule`]'s.
pub struct Export<T>(pub Option<T>);

impl<S: System> Export<S> {
    #[doc(hidden)]
    pub fn add_to(self, registry: Registry) -> Registry {
        registry.system::<S>()
    }
}

/// See [`Export`].
pub trait ExportModule {
    #[doc(hidden)]
    fn add_to(self, registry: Registry) -> Registry;
}

impl<M: Module> ExportModule for Export<M> {
    fn add_to(self, registry: Registry) -> Registry {
        registry.module::<M>()
    }
}
