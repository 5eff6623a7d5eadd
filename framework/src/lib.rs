//! Purlin is a multithreaded task-graph engine framework.
//!
//! A game or simulation is a set of [`System`]s. Each owns its data and runs at the same time as all
//! the others, without locks. They share data only by posting changes ([`Value`]s and [`Event`]s),
//! which the framework hands on between clocks. The result is the same on any number of threads.
//!
//! ```
//! use purlin::prelude::*;
//!
//! #[derive(Clone, Serialize, Deserialize)]
//! struct Height(f32);
//!
//! impl Value for Height {
//!     const NAME: &str = "height";
//! }
//!
//! /// `grow = { speed = 3.0 }` on an object in a scene file.
//! #[derive(Serialize, Deserialize)]
//! struct Plant {
//!     speed: f32,
//! }
//!
//! struct Grow;
//!
//! impl System for Grow {
//!     const NAME: &str = "grow";
//!     type Object = Plant;
//!
//!     fn start(setup: &mut Setup) -> Result<Self> {
//!         setup.posts::<Height>();
//!         Ok(Grow)
//!     }
//!
//!     fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
//!         let dt = task.delta_secs();
//!         task.par_update(|plant: &mut Plant, height: &Height| Height(height.0 + plant.speed * dt));
//!         Ok(())
//!     }
//! }
//!
//! let bean = ObjectDef::named("bean").set("grow.speed", 3.0).value(Height(0.0));
//! let mut engine = Engine::builder(Registry::new().system::<Grow>()).scene(Scene::new().object(bean)).build()?;
//! for _ in 0..60 {
//!     engine.step()?;
//! }
//! let height: &Height = engine.get(engine.find("bean").unwrap()).unwrap();
//! assert!((height.0 - 3.0).abs() < 1e-3);
//! # Ok::<(), Error>(())
//! ```
//!
//! Where to go from here:
//!
//! - [`System`], [`Setup`] and [`Task`] are all that a system's author needs.
//! - [`Engine`] runs a [`Scene`], by its own loop or stepped by a host.
//! - [`Trial`] tests a system, [`profile`] measures it, and [`export!`] puts it in a dynamic library.
//! - [`Module`] is for devices and importers, which outlive scenes.
//! - [`session`] shares a game between machines.
//! - [`TaskManager`] can be used without the rest.
//!
//! This crate knows no domain. Placement, physics, graphics and sound are systems like any other,
//! bundled in `purlin-standard`.

mod asset;
mod codec;
mod data;
mod engine;
mod environment;
mod error;
mod examples;
mod fence;
mod files;
mod history;
mod id;
mod library;
mod loader;
pub mod math;
mod options;
mod platform;
mod presentation;
pub mod profile;
mod random;
mod relocate;
mod request;
mod root;
mod scheduler;
mod services;
mod simulation;
mod state;
mod sync;
mod system;
mod tally;
mod tasks;
mod time;
mod warnings;
mod watchdog;

pub use asset::{AssetPath, Location};
pub use engine::session;
pub use engine::{Engine, EngineBuilder, Report, SpeedUp, SystemReport, Trial, first_difference, verify_saves};
pub use environment::{HistoryStatus, Status};
pub use error::{Error, ErrorKind, Result};
pub use files::{AtomicFile, FileWatcher};
pub use history::{Snapshot, recording_facts};
pub use id::{IdHasher, IdMap, ObjectId};
#[doc(hidden)]
pub use library::{Introduction, Stamp, share_asset};
pub use loader::{Authored, Scene};
pub use platform::{Asset, Key, Loading, Module, MouseButton, Platform, Window, WindowEvent};
pub use random::Rng;
pub use request::{Mode, Request, RequestOutcome};
pub use scheduler::{Percentiles, SystemStatus};
pub use state::{Children, Event, Lifecycle, PlainValues, Service, Tags, Value};
pub use system::{
    AllObjects, Blame, Bundle, FirstValues, Frame, Host, InLoop, Insight, Loop, Memento, ObjectDef, OwnObjects, Query,
    Registry, Saved, Selection, Settings, Setup, SliceQuery, Stats, Stock, Stowage, Stowed, Stretch, Subtask, System,
    Task, Timing,
};
pub use tasks::{Node, Scope, TaskGraph, TaskManager};
pub use time::{FrameCap, Time, Timeline, Timer};

/// What [`export!`] expands to.
#[doc(hidden)]
pub mod exporting {
    pub use inventory::submit;
    pub use purlin_macros::definitions;

    pub use crate::library::{Definitions, Export, ExportModule};
}

/// What nearly every system and host uses.
pub mod prelude {
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        AssetPath, Engine, Error, Event, FirstValues, Mode, ObjectDef, ObjectId, Registry, Request, Result, Saved,
        Scene, Service, Settings, Setup, Stats, Subtask, System, Task, Time, Timing, Value,
    };
}
