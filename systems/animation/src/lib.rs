//! Node, skin and morph animation.
//!
//! The `animation` system plays a model's clips, and posts each object's [`Pose`] for graphics. It
//! runs once a frame, in game time. Gameplay steers it by posting a [`Playback`], and hears
//! [`ClipEnded`].

mod player;
mod sample;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use purlin::prelude::*;
use purlin_interfaces::{ClipEnded, Depicts, Handle, Model, ModelImport, Playback, Pose, Resources};

use player::{Player, Reel};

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
    #[serde(skip)]
    player: Option<Player>,
}

impl Default for Animated {
    fn default() -> Self {
        Self { model: None, clip: Some("0".into()), speed: 1.0, looping: true, start: 0.0, steps: None, player: None }
    }
}

impl Animated {
    fn first_wish(&self) -> Playback {
        let mut wish = Playback::default();
        (wish.clip, wish.speed, wish.looping) = (self.clip.clone(), self.speed, self.looping);
        wish
    }
}

/// The `animation` system.
pub struct Animation {
    resources: Arc<dyn Resources>,
    /// With the number of objects that use each.
    models: HashMap<AssetPath, (Handle<Model>, usize)>,
    /// By the model's address, the clip and the steps.
    reels: HashMap<(usize, usize, u16), Reel>,
    /// As of the last look at the models. `None` calls for another.
    arrivals: Option<u64>,
}

impl System for Animation {
    const NAME: &str = "animation";
    const TIMING: Timing = Timing::BeforeClocks;
    const ESSENTIAL: bool = false;
    type Object = Animated;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Pose>().observes::<Playback>().reads::<Depicts>().sends::<ClipEnded>();
        setup.platform().service::<ModelImport>()?;
        Ok(Self {
            resources: setup.platform().service()?,
            models: HashMap::new(),
            reels: HashMap::new(),
            arrivals: None,
        })
    }

    fn first_values(animated: &Animated, _: &mut FirstValues) -> Result<()> {
        if animated.steps == Some(0) || !(0.0..=1e6).contains(&animated.start) {
            return Err(Error::new("`steps` must be above 0, and `start` from 0 to a million"));
        }
        animated.first_wish().validate().map_err(Error::new)
    }

    fn added(&mut self, id: ObjectId, animated: &mut Animated, task: &mut Task<Self>) -> Result<()> {
        animated.model = animated.model.take().or_else(|| task.get::<Depicts>(id).map(|model| model.0.clone()));
        if let Some(path) = &animated.model {
            self.models.entry(path.clone()).or_insert_with(|| (Handle::load(&*self.resources, path), 0)).1 += 1;
        }
        self.arrivals = None;
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, animated: Animated, task: &mut Task<Self>) -> Result<()> {
        if let Some((_, users)) = animated.model.and_then(|path| self.models.get_mut(&path)) {
            *users -= 1;
        }
        self.models.retain(|_, (_, users)| *users > 0);
        if task.exists(id) {
            task.clear::<Pose>(id);
        }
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
        task.each::<()>().par_for_each(|animated, (), item| {
            if let Some(player) = &mut animated.player {
                player.show(now, item);
            }
        });
        Ok(())
    }
}

impl Animation {
    /// Starts the objects whose models have arrived, or were saved again.
    fn take_in_models(&mut self, now: Time, task: &mut Task<Self>) {
        let arrived = |(path, (handle, _)): (&AssetPath, &(Handle<Model>, usize))| {
            Some((path.clone(), handle.get(task).map_err(|error| task.warn(error)).ok()??))
        };
        let models: HashMap<AssetPath, Arc<Model>> = self.models.iter().filter_map(arrived).collect();
        self.reels.retain(|key, reel| {
            Arc::strong_count(reel) > 1 && models.values().any(|model| Arc::as_ptr(model).addr() == key.0)
        });
        task.each::<Option<&Playback>>().for_each(|animated, wish, item| {
            let Some(model) = animated.model.as_ref().and_then(|path| models.get(path)) else { return };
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
