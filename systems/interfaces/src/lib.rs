//! The values, events and services that Purlin's systems share.
//!
//! A system depends on this crate and on `purlin`, never on another system. Units are metres,
//! seconds and kilograms; space is right-handed, with Y up, and things face along −Z.

mod input;
mod model;
mod motion;
mod placement;
mod resources;
mod route;
mod view;

pub use glam;
pub use input::{ButtonInput, Click, KeyInput, PointerInput, WheelInput};
pub use model::{Image, Material, Mesh, Model, ModelImport, Part, Texture, Wrap};
pub use motion::{Gravity, Impact, Impulse, JointBroken, Velocity};
pub use placement::{LocalOrientation, LocalPosition, LocalScale, Orientation, Parent, Position, Scale, Teleport};
pub use resources::{Handle, Import, Importer, Resources};
pub use route::{Directions, Route};
pub use view::{Overlay, PlaySound, Viewpoint, Widget, WidgetKind};

/// Adds the value types of this crate to a registry, so that a scene's `values` mean the same
/// whichever systems it loads.
pub fn register(registry: purlin::Registry) -> purlin::Registry {
    registry
        .value::<Position>()
        .value::<Orientation>()
        .value::<Scale>()
        .value::<LocalPosition>()
        .value::<LocalOrientation>()
        .value::<LocalScale>()
        .value::<Parent>()
        .value::<Velocity>()
        .value::<Gravity>()
        .value::<Route>()
        .value::<Directions>()
        .value::<Viewpoint>()
        .value::<Overlay>()
}

fn finite(is_finite: bool) -> Result<(), &'static str> {
    if is_finite { Ok(()) } else { Err("it is not finite") }
}
