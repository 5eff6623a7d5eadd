//! Node, skin and morph animation.
//!
//! The `animation` system plays a model's clips, and posts each object's [`Pose`] for graphics. It
//! runs once a frame, in game time. Gameplay steers it by posting a [`Playback`], and hears
//! [`ClipEnded`].
//!
//! The [`Animator`] plays layers of clips by the clock, for figures that gameplay depends on.

mod animator;
mod mix;
mod player;
mod retarget;
mod rig;
mod runs;
mod sample;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use purlin::prelude::*;
use purlin_interfaces::plumbing::Fit;
use purlin_interfaces::{ClipEnded, Depicts, Handle, Model, ModelImport, Playback, Pose, Resources};

pub use animator::{Actor, Animator};
use mix::Mix;
use player::{Player, Reel};
use retarget::{Retargeted, retarget};

const MAX_STEPS: f32 = 100_000.0;

/// An object's `animation` table.
#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Animated {
    /// With none, the one that graphics draws.
    model: Option<AssetPath>,
    clip: Option<String>,
    speed: f32,
    looping: bool,
    /// Seconds into the clip.
    start: f32,
    /// If given, it has only this many poses a second, which it shares with the rest of its crowd.
    steps: Option<u16>,
    /// The file of its clips.
    #[serde(skip)]
    clips: Option<AssetPath>,
    /// The model that graphics draws, if the clips are another file's.
    #[serde(skip)]
    figure: Option<AssetPath>,
    #[serde(skip)]
    player: Option<Player>,
}

impl Default for Animated {
    fn default() -> Self {
        Self {
            model: None,
            clip: Some("0".into()),
            speed: 1.0,
            looping: true,
            start: 0.0,
            steps: None,
            clips: None,
            figure: None,
            player: None,
        }
    }
}

impl Animated {
    /// The clips' file and the figure's, if they are two.
    fn pair(&self) -> Option<[AssetPath; 2]> {
        let figure = self.figure.clone()?;
        Some([self.clips.clone()?, figure])
    }

    fn first_wish(&self) -> Playback {
        let mut wish = Playback::default();
        (wish.clip, wish.speed, wish.looping) = (self.clip.clone(), self.speed, self.looping);
        wish
    }
}

/// The clips' model and the figure's, and what is played of them.
type Fitted = ([Weak<Model>; 2], Arc<Model>);

/// The `animation` system.
pub struct Animation {
    resources: Arc<dyn Resources>,
    /// With the number of objects that use each.
    models: HashMap<AssetPath, (Handle<Model>, usize)>,
    /// By the clips' file and the figure's.
    retargeted: HashMap<[AssetPath; 2], Fitted>,
    /// By the model's address, the clip and the steps.
    reels: HashMap<(usize, usize, u16), Reel>,
    /// As of the last look at the models. `None` calls for another.
    arrivals: Option<u64>,
    /// The shown time of the last frame.
    shown: Time,
}

impl System for Animation {
    const NAME: &str = "animation";
    const TIMING: Timing = Timing::BeforeClocks;
    const ESSENTIAL: bool = false;
    type Object = Animated;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Pose>().observes::<Playback>().reads::<Depicts>().sends::<ClipEnded>().inits_in_check();
        setup.observes_all::<Mix>().reads::<Fit>();
        setup.platform().service::<ModelImport>()?;
        Ok(Self {
            resources: setup.platform().service()?,
            models: HashMap::new(),
            retargeted: HashMap::new(),
            reels: HashMap::new(),
            arrivals: None,
            shown: Time::ZERO,
        })
    }

    fn first_values(animated: &Animated, _: &mut FirstValues) -> Result<()> {
        if animated.steps == Some(0) || !(0.0..=1e6).contains(&animated.start) {
            return Err(Error::new("`steps` must be above 0, and `start` from 0 to a million"));
        }
        animated.first_wish().validate().map_err(Error::new)
    }

    fn added(&mut self, id: ObjectId, animated: &mut Animated, task: &mut Task<Self>) -> Result<()> {
        let drawn = task.get::<Depicts>(id).map(|model| model.0.clone());
        animated.clips = animated.model.clone().or(drawn.clone());
        animated.figure = drawn.filter(|drawn| animated.clips.as_ref() != Some(drawn));
        for path in animated.clips.iter().chain(&animated.figure) {
            self.models.entry(path.clone()).or_insert_with(|| (Handle::load(&*self.resources, path), 0)).1 += 1;
        }
        self.arrivals = None;
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, animated: Animated, task: &mut Task<Self>) -> Result<()> {
        for path in animated.clips.iter().chain(&animated.figure) {
            self.models.entry(path.clone()).and_modify(|(_, users)| *users -= 1);
        }
        self.models.retain(|_, (_, users)| *users > 0);
        if task.exists(id) {
            task.clear::<Pose>(id);
        }
        Ok(())
    }

    /// A check runs no further than this, and reports the clips that do not fit.
    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.retarget(&self.arrived(task), task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (now, arrivals) = (task.shown_time(), self.resources.arrivals());
        if self.arrivals.replace(arrivals) != Some(arrivals) {
            self.take_in_models(now, task);
        }
        task.each::<&Playback>()
            .changed::<Playback>()
            .for_each(|animated, wish, item| self.play(animated, wish, 0.0, now, item));
        task.each::<()>().without::<Mix>().par_for_each(|animated, (), item| {
            if let Some(player) = &mut animated.player {
                player.show(now, item);
            }
        });
        mix::show_all(std::mem::replace(&mut self.shown, now), task);
        Ok(())
    }
}

impl Animation {
    fn arrived(&self, task: &Task<Self>) -> HashMap<AssetPath, Arc<Model>> {
        let arrived = |(path, (handle, _)): (&AssetPath, &(Handle<Model>, usize))| {
            Some((path.clone(), handle.get(task).map_err(|error| task.warn(error)).ok()??))
        };
        self.models.iter().filter_map(arrived).collect()
    }

    /// Fits clips to the other files' models that they are played on, once for each pair of versions.
    fn retarget(&mut self, models: &HashMap<AssetPath, Arc<Model>>, task: &Task<Self>) {
        self.retargeted.retain(|paths, (sources, _)| {
            paths
                .iter()
                .zip(sources)
                .all(|(path, source)| models.get(path).is_some_and(|model| Arc::as_ptr(model) == source.as_ptr()))
        });
        for (id, animated) in task.objects() {
            let Some(paths) = animated.pair().filter(|paths| !self.retargeted.contains_key(paths)) else { continue };
            let [Some(source), Some(figure)] = paths.each_ref().map(|path| models.get(path)) else { continue };
            let Retargeted { model, warning } = retarget(source, figure);
            if let Some(warning) = warning {
                task.warn_about(id, "model", format_args!("for the clips of {}, {} {warning}", paths[0], paths[1]));
            }
            self.retargeted.insert(paths, ([source, figure].map(Arc::downgrade), Arc::new(model)));
        }
    }

    /// Starts the objects whose models have arrived, or were saved again.
    fn take_in_models(&mut self, now: Time, task: &mut Task<Self>) {
        let models = self.arrived(task);
        self.retarget(&models, task);
        let played = || models.values().chain(self.retargeted.values().map(|(_, model)| model));
        self.reels.retain(|key, reel| {
            Arc::strong_count(reel) > 1 && played().any(|model| Arc::as_ptr(model).addr() == key.0)
        });
        task.each::<Option<&Playback>>().for_each(|animated, wish, item| {
            let model = match animated.pair() {
                Some(paths) => self.retargeted.get(&paths).map(|(_, model)| model),
                None => animated.clips.as_ref().and_then(|path| models.get(path)),
            };
            let Some(model) = model else { return };
            if animated.player.as_ref().is_none_or(|player| !Arc::ptr_eq(&player.model, model)) {
                animated.player = Some(Player::new(model.clone(), now));
                self.play(animated, &wish.cloned().unwrap_or_else(|| animated.first_wish()), animated.start, now, item);
            }
        });
    }

    fn play(&mut self, animated: &mut Animated, wish: &Playback, start: f32, now: Time, item: &Subtask<'_>) {
        let Some(player) = &mut animated.player else { return };
        if let Err(error) = player.play(wish, start, now) {
            let owner = item.name(item.id()).map_or("an object".into(), |name| format!("object `{name}`"));
            item.warn(error.context(owner));
        }
        player.reel = player.clip().zip(animated.steps).map(|(clip, steps)| {
            let count = (player.model.clips[clip].seconds * f32::from(steps)).ceil().clamp(1.0, MAX_STEPS) as usize + 1;
            let reel = self.reels.entry((Arc::as_ptr(&player.model).addr(), clip, steps));
            reel.or_insert_with(|| (0..count).map(|_| OnceLock::new()).collect()).clone()
        });
    }
}
