//! Purlin's standard systems as one bundle, with a feature for each, and the run flags that the
//! `purlin` command and the samples share.
//!
//! A game's `main` is two lines:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     let registry = purlin_standard::registry(); // and `.system::<Yours>()`
//!     purlin_standard::App::new("my_game", registry, purlin::Scene::file("scene.toml")).main()
//! }
//! ```

mod app;
mod command;
mod flags;
mod messages;
mod multiplayer;
mod outputs;
mod project;
mod shipping;
mod tools;

pub use app::App;
pub use command::command;
pub use flags::Choices;
use purlin::Registry;
#[cfg(feature = "net")]
pub use purlin_net as net;
pub use tools::bake_with_progress;

/// The standard systems and modules that this build has, and the value types that they share.
pub fn registry() -> Registry {
    let registry = purlin_interfaces::register(Registry::new())
        .system::<purlin_geometry::Geometry>()
        .system::<purlin_streamer::Streamer>()
        .module::<purlin_streamer::Caches>();
    #[cfg(feature = "animation")]
    let registry = registry.system::<purlin_animation::Animation>().fallback::<purlin_animation::Animator>();
    #[cfg(feature = "particles")]
    let registry = registry.system::<purlin_particles::Particles>();
    #[cfg(feature = "ai")]
    let registry = registry
        .system::<purlin_ai::Flocking>()
        .system::<purlin_ai::Routing>()
        .module::<purlin_ai::Maps>()
        .fallback::<purlin_ai::Navigation>()
        .fallback::<purlin_ai::Locomotion>()
        .fallback::<purlin_ai::Neighbourhood>();
    #[cfg(feature = "audio")]
    let registry = registry.system::<purlin_audio::Audio>().module::<purlin_audio::Sounds>();
    #[cfg(feature = "graphics")]
    let registry = registry
        .system::<purlin_graphics::Graphics>()
        .module::<purlin_graphics::Shaders>()
        .fallback::<purlin_graphics::UiSystem>()
        .module::<purlin_graphics::Fonts>();
    #[cfg(feature = "input")]
    let registry =
        registry.system::<purlin_input::Input>().system::<purlin_input::Camera>().system::<purlin_input::Interface>();
    #[cfg(feature = "models")]
    let registry = registry.module::<purlin_models::Models>();
    #[cfg(feature = "physics")]
    let registry = registry.system::<purlin_physics::Physics>();
    registry
}

/// The code in the README and the manual is compiled and run with the tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../README.md")]
    struct Readme;

    #[doc = include_str!("../../../docs/writing.md")]
    struct Writing;

    #[doc = include_str!("../../../docs/recipes.md")]
    struct Recipes;

    #[doc = include_str!("../../../docs/modules.md")]
    struct Modules;

    #[doc = include_str!("../../../docs/history.md")]
    struct History;

    #[doc = include_str!("../../../docs/multiplayer.md")]
    struct Multiplayer;
}
