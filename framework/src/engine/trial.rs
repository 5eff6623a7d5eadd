//! An engine for tests.

use std::ops::{Deref, DerefMut};

use super::{Engine, EngineBuilder};
use crate::error::Result;
use crate::state::Packed;
use crate::{Event, Key, ObjectId, Registry, Scene, Value, WindowEvent, codec};

/// A headless engine that remembers what each system has posted. Where the engine would return an
/// error, it panics with it. It dereferences to the [`Engine`].
///
/// ```
/// # use purlin::{Trial, prelude::*};
/// # #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] struct Damage(u32);
/// # impl Event for Damage { const NAME: &str = "damage"; }
/// # #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] struct Health(u32);
/// # impl Value for Health { const NAME: &str = "health"; }
/// # struct Wounds;
/// # impl System for Wounds {
/// #     const NAME: &str = "wounds";
/// #     type Object = ();
/// #     fn start(setup: &mut Setup) -> Result<Self> { setup.receives::<Damage>().posts::<Health>(); Ok(Self) }
/// #     fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
/// #         task.events::<Damage>().for_each(|(id, damage)| task.post(id, Health(10 - damage.0)));
/// #         Ok(())
/// #     }
/// # }
/// let scene = r#"objects = [{ name = "hero", wounds = {}, values.health = 10 }]"#;
/// let mut trial = Trial::new(Registry::new().system::<Wounds>(), scene);
/// trial.send("hero", Damage(3)).run(1);
/// assert_eq!(trial.posted("wounds"), [("hero".into(), Health(7))]);
/// assert_eq!(trial.get("hero"), Some(&Health(7)));
/// ```
pub struct Trial {
    engine: Engine,
    seen: Vec<(&'static str, Packed)>,
}

#[track_caller]
fn sure<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl Trial {
    /// Loads a scene from the text of a scene file. Its paths are relative to the working directory,
    /// which in a test is the package's folder.
    #[track_caller]
    pub fn new(registry: Registry, scene: &str) -> Self {
        Self::of(Engine::builder(registry).scene(Scene::text("scene.toml", scene)))
    }

    /// For a scene from a file or from code, or for other options.
    #[track_caller]
    pub fn of(builder: EngineBuilder) -> Self {
        Self { engine: sure(builder.build()), seen: Vec::new() }
    }

    /// Runs this many frames of one clock each. What earlier runs have posted is forgotten.
    #[track_caller]
    pub fn run(&mut self, clocks: u64) -> &mut Self {
        self.seen.clear();
        for _ in 0..clocks {
            self.engine.top_mut().scene.presentation.probes.posts = Some(Vec::new());
            sure(self.engine.step());
            self.seen.extend(
                self.engine.stack.iter_mut().filter_map(|stage| stage.scene.presentation.probes.posts.take()).flatten(),
            );
        }
        self
    }

    /// From now on, each clock is followed by a rewind that is [verified](EngineBuilder::verify_rewind).
    #[track_caller]
    pub fn verify_rewind(&mut self, clocks: u64) -> &mut Self {
        assert!(clocks > 0, "a rewind of 0 clocks verifies nothing");
        sure(self.engine.request(crate::Request::TakeOver));
        let options = &mut self.engine.history_options;
        (options.verifies, options.megabytes) = (Some(clocks), options.megabytes.filter(|&megabytes| megabytes > 0));
        self.engine.memory.history = None;
        self.engine.start_history();
        self
    }

    /// From now on, the scene's actions and axes are [worked at random](EngineBuilder::monkey).
    pub fn monkey(&mut self, seed: u64) -> &mut Self {
        self.engine.frame.monkey = Some(seed);
        self
    }

    /// Posts a value, for the next clock to see.
    #[track_caller]
    pub fn post<T: Value>(&mut self, object: impl Into<ObjectId>, value: T) -> &mut Self {
        sure(self.engine.host(|host| host.post(object.into(), value)));
        self
    }

    /// Sends an event, for the next clock to see.
    #[track_caller]
    pub fn send<E: Event>(&mut self, to: impl Into<ObjectId>, event: E) -> &mut Self {
        sure(self.engine.host(|host| host.send(to.into(), event)));
        self
    }

    /// Holds a key down. [`Engine::inject`] takes the mouse and all else that a window reports.
    pub fn press(&mut self, key: Key) -> &mut Self {
        self.engine.inject(WindowEvent::Key(key, true));
        self
    }

    /// Lets a key go.
    pub fn release(&mut self, key: Key) -> &mut Self {
        self.engine.inject(WindowEvent::Key(key, false));
        self
    }

    /// The values that a system landed in the last [`run`](Self::run), clock by clock, whether or not
    /// they won over another system's.
    #[track_caller]
    pub fn posted<T: Value>(&self, system: &str) -> Vec<(ObjectId, T)> {
        let posts = self.landed::<Option<[T; 1]>>(system, T::NAME);
        posts.into_iter().filter_map(|(id, value)| value.map(|[value]| (id, value))).collect()
    }

    /// The events that a system landed in the last [`run`](Self::run), in order. Those of earlier runs are forgotten.
    #[track_caller]
    pub fn sent<E: Event>(&self, system: &str) -> Vec<(ObjectId, E)> {
        self.landed(system, E::NAME)
    }

    #[track_caller]
    fn landed<T: serde::de::DeserializeOwned>(&self, system: &str, kind: &str) -> Vec<(ObjectId, T)> {
        let catalog = &self.engine.top().scene.simulation.catalog;
        sure(catalog.resolve(system));
        let lists = self.seen.iter().filter(|(source, _)| *source == system).flat_map(|(_, packed)| packed.of(kind));
        sure(lists.map(|bytes| catalog.root.enter(|| codec::decode::<Vec<_>>(bytes))).collect::<Result<Vec<_>>>())
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Deref for Trial {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

impl DerefMut for Trial {
    fn deref_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }
}
