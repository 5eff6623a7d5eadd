//! The values, events and services that Purlin's systems share.
//!
//! A system depends on this crate and on `purlin`, never on another system. Units are metres,
//! seconds and kilograms; space is right-handed, with Y up, and things face along −Z.

mod actions;
mod animation;
mod bulk;
mod echoes;
mod image;
mod input;
mod joint;
mod layers;
mod look;
mod material;
mod model;
mod motion;
mod navigation;
mod neighbours;
mod overlay;
mod placement;
mod queries;
mod resources;
mod route;
mod shape;
mod sound;
mod ui;
#[allow(missing_docs, reason = "it is no part of the API")]
mod ui_input;
mod upload;
mod vehicle;
mod view;
mod world;

pub use actions::{Action, Actions, PadAxis, PadButton, PadInput};
pub use animation::{Clip, ClipEnded, Depicts, Interpolation, Joints, Playback, Pose, Target, Track};
pub use bulk::{Buffers, Burst, BurstAt, Line, Lines, Sprite, Sprites, Triangles, Vertex, Vertices};
pub use glam;
pub use image::{Encoding, Image};
pub use input::{ButtonInput, Click, Heading, KeyInput, PointerInput, WheelInput};
pub use joint::{Join, Joint, JointKind, Motor, SetMotor, Unjoin};
pub use layers::{ClipEvent, Layer, Layers, RootMotion};
pub use look::{ShaderParameters, Tint, Visible};
pub use material::{Alpha, Light, LightKind, Material, Texture, Wrap};
pub use model::{Local, Mesh, Model, ModelImport, Morph, Node, Part, Primitive};
pub use motion::{
    AngularImpulse, AngularVelocity, Contact, ContactPhase, Force, Gravity, Grounded, Impact, Impulse, ImpulseAt,
    JointBroken, Jump, Overlap, Stride, Torque, Velocity,
};
pub use navigation::{Goal, Journey, Progress};
pub use neighbours::{Neighbour, Neighbours};
pub use overlay::{Chosen, Overlay, Pressed, Shield, Widget, WidgetKind};
pub use placement::{LocalOrientation, LocalPosition, LocalScale, Orientation, Parent, Position, Scale, Teleport};
pub use queries::{Bodies, Filter, Hit, Probe};
pub use resources::{Claim, Handle, Import, Imported, Importer, Need, Resources, Tier, Usage};
pub use route::{Directions, Route};
pub use shape::Shape;
pub use sound::{PlaySound, SoundAt, StopSound, Tone};
pub use ui::{Align, Element, ElementKind, Ui, UiChange, UiEvent};
pub use upload::{Adapter, Piece, Scenery, Sight, Upload, Uploader};
pub use vehicle::{Driving, WheelPose, Wheels};
pub use view::{Viewpoint, Viewport};
pub use world::{Arrived, Dent, Gate, Holding, Holdings, NewGame, Outlook, Paint, Predictor};

/// What the standard systems tell each other. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod plumbing {
    pub use crate::echoes::Echoes;
    pub use crate::look::Fit;
    pub use crate::navigation::{Obstacle, Obstacles, Outline};
    pub use crate::ui_input::{Covered, UiClaims, UiCommand, UiInput};
}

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
        .value::<AngularVelocity>()
        .value::<Force>()
        .value::<Torque>()
        .value::<Driving>()
        .value::<Gravity>()
        .value::<Route>()
        .value::<Directions>()
        .value::<Viewpoint>()
        .value::<Viewport>()
        .value::<Overlay>()
        .value::<Stride>()
        .value::<Playback>()
        .value::<Gate>()
        .value::<Tint>()
        .value::<Visible>()
        .value::<ShaderParameters>()
        .value::<Ui>()
        .value::<Layers>()
        .value::<Goal>()
}

fn finite(is_finite: bool) -> Result<(), &'static str> {
    if is_finite { Ok(()) } else { Err("it is not finite") }
}
