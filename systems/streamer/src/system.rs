//! The `streamer` system.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin::{Children, Memento, Stock};
use purlin_interfaces::glam::{DVec3, Vec3};
use purlin_interfaces::{
    Arrived, Dent, Gate, Holdings, NewGame, Orientation, Paint, Position, Resources, Scenery, Tier, Viewpoint,
};

use crate::cache::{Cache, Caches};
use crate::marks::{Effect, Mark};
use crate::pack::Pack;
use crate::profile::Profile;
use crate::settings::{Streamed, StreamerSettings, bytes};
use crate::world::{Entrance, FreshStart, KeptWorld, OpenChanges, Predictors, Situation, World};

/// The start waits for what is needed within this many seconds.
const HEAD_START: f32 = 1.0;
/// The eye may set off at this speed in any direction. After a third of a second, its velocity is known.
const FIRST_DOUBT: f32 = 15.0;
/// An eye that goes faster than this, in metres a second, has jumped.
const FASTEST: f32 = 1000.0;
/// Frames between two looks at what to save, and between two pictures of what is held.
const SAVE_EVERY: u64 = 60;
const SURVEY_EVERY: u64 = 15;

/// The `streamer` system. It runs before the clocks, after the camera.
pub struct Streamer {
    settings: StreamerSettings,
    cache: Arc<Cache>,
    profile: Profile,
    window: Option<purlin::Window>,
    world: Option<World>,
    predictors: Option<Predictors>,
    now: Situation,
    gates: BTreeMap<ObjectId, DVec3>,
    /// The clock at which gates were last answered.
    answered: Option<u64>,
    /// Whether its world is to be as it was baked, unless a save is loaded.
    starts_new_game: bool,
    fresh_start: Arc<Mutex<FreshStart>>,
    /// Whether it has entered its world, and whether it has yet to bring the first objects.
    has_entered: bool,
    is_first_step: bool,
    started: Instant,
    startup: Duration,
    missed_frames: u64,
    /// The last one that it has made.
    memento: Option<Memento>,
}

impl System for Streamer {
    const NAME: &str = "streamer";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Streamed;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Viewpoint>().after_posters::<Viewpoint>().reads::<Position>().reads::<Orientation>();
        setup.reads_everything().observes_all::<Gate>().posts::<Arrived>().offers::<Scenery>().offers::<Holdings>();
        setup.receives::<NewGame>().receives_all::<Paint>().receives_all::<Dent>().reads::<Children>().keeps_state();
        let (settings, started): (StreamerSettings, _) = (setup.settings()?, Instant::now());
        settings.check()?;
        let platform = setup.platform();
        let (cache, is_checking) = (platform.module::<Caches>()?.cache.clone(), platform.is_checking());
        let profile =
            Profile::assumed(cache.uploader().as_deref(), platform.window().and_then(purlin::Window::refresh_hz));
        let now = Situation {
            eye: DVec3::ZERO,
            velocity: Vec3::ZERO,
            doubt: 0.0,
            places: Vec::new(),
            object_range: 0.0,
            hotspots: Vec::new(),
            is_past: false,
        };
        let mut this = Self {
            settings,
            cache,
            profile,
            window: platform.window().cloned(),
            world: Default::default(),
            predictors: Default::default(),
            now,
            gates: Default::default(),
            answered: None,
            starts_new_game: false,
            fresh_start: platform.module::<OpenChanges>()?.fresh_start.clone(),
            has_entered: false,
            is_first_step: true,
            started,
            startup: Default::default(),
            missed_frames: Default::default(),
            memento: None,
        };
        if !is_checking {
            this.apply_settings();
        }
        this.settings.cache_dir.iter().for_each(|folder| platform.writes("the cache", folder.as_path()));
        if let Some(folder) = &this.settings.world {
            let (opened, mut pack) = (Instant::now(), Pack::open(folder.as_path())?);
            if this.settings.map {
                pack.map()?;
            }
            if is_checking {
                pack.verify()?;
            } else {
                let (source, took) = (&this.cache.source, opened.elapsed());
                source.note(pack.index_bytes, took + source.wait_for(pack.index_bytes)?);
            }
            platform.start_importers()?;
            let changes = this.settings.save(&pack.head.name);
            platform.reads(&pack.path);
            platform.writes("the player's changes", &changes);
            let is_fresh = this.fresh_start.lock().0.as_mut().is_some_and(|begun| begun.insert(changes.clone()));
            let save =
                (!is_checking && !platform.is_replaying()).then(|| platform.module::<OpenChanges>()?.open(changes));
            let (changes, is_first) = save.transpose()?.unzip();
            this.starts_new_game = is_fresh || this.settings.new_game && is_first == Some(true);
            pack.head.systems.iter().for_each(|system| _ = setup.brings(system));
            setup.takes_stock().rewinds();
            this.world = Some(World::new(Arc::new(pack), &this.cache, changes));
        }
        // The scene's own files load before `init`.
        if !is_checking {
            this.open_disk_cache();
        }
        Ok(this)
    }

    fn first_values(streamed: &Streamed, _: &mut FirstValues) -> Result<()> {
        match streamed.hotspots.iter().all(|hotspot| (0.0..=1e5).contains(&hotspot.radius)) {
            true => Ok(()),
            false => Err(Error::new("a hotspot's `radius` must be from 0 to 100000 metres")),
        }
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let settings: StreamerSettings = settings.read()?;
        settings.check()?;
        // Edits also come from saves and recordings, which must not choose where files are written.
        if [&settings.world, &settings.save, &settings.cache_dir]
            != [&self.settings.world, &self.settings.save, &self.settings.cache_dir]
        {
            return Err(Error::new("`world`, `save` and `cache_dir` are fixed when the scene starts"));
        }
        if [settings.map, settings.new_game] != [self.settings.map, self.settings.new_game] {
            return Err(
                Error::new("`map` and `new_game` are read when the scene starts").help("send a `NewGame` event")
            );
        }
        (self.predictors, self.settings) = (Some(Predictors::new(&settings, &self.cache.predictors.lock())?), settings);
        self.apply_settings();
        self.open_disk_cache();
        Ok(())
    }

    fn added(&mut self, id: ObjectId, streamed: &mut Streamed, task: &mut Task<Self>) -> Result<()> {
        match &mut self.world {
            _ if !streamed.persist => {}
            Some(world) if self.has_entered => world.adopt(id, task),
            Some(_) => {
                task.warn_about(id, "persist", "each start makes it anew, so it cannot persist; bake it instead")
            }
            None => task.warn_about(id, "persist", "it cannot persist, since the scene has no `streamer.world`"),
        }
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        // A save of version 1 has no state for it, so it starts anew in a scene that has run.
        let entrance = match task.clock() {
            0 if self.starts_new_game => Entrance::NewGame,
            0 => Entrance::Start,
            _ => Entrance::Load(None),
        };
        self.enter(entrance, task)
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&(self.world.as_ref().and_then(World::save), self.is_first_step))
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        let world;
        (world, self.is_first_step) = saved.read()?;
        *self.fresh_start.lock() = FreshStart::default();
        let is_unknown = self.world.is_some() && Option::is_none(&world);
        self.enter(Entrance::Load(world), task)?;
        if let Some(world) = self.world.as_mut().filter(|_| is_unknown) {
            task.warn("the save was made in a replay or with no world, so what is not in its scene is as the changes file has it");
            task.objects().filter(|(_, streamed)| streamed.persist).for_each(|(id, _)| world.adopt(id, task));
        }
        Ok(())
    }

    fn memento(&mut self) -> Option<Memento> {
        self.memento = Some(self.world.as_ref()?.keep(self.memento.as_ref(), self.is_first_step));
        self.memento.clone()
    }

    fn rewind(&mut self, memento: &Memento, task: &mut Task<Self>) -> Result<()> {
        let (kept, Some(world)) = (memento.get::<KeptWorld>()?, &mut self.world) else { return Ok(()) };
        (self.is_first_step, self.answered) = (kept.is_first_step, None);
        self.now.is_past = task.frame()?.status.is_in_the_past();
        world.go_back(kept, self.now.is_past, task);
        // It may not yet have heard of the newest.
        task.objects().filter(|(_, streamed)| streamed.persist).for_each(|(id, _)| world.adopt_unless_known(id, task));
        self.gates = task.iter::<&Gate>().map(|(id, gate)| (id, gate.0)).collect();
        Ok(())
    }

    fn take_stock(&mut self, stock: &Stock, task: &mut Task<Self>) -> Result<()> {
        self.take_news(task);
        let Some(world) = &mut self.world else { return Ok(()) };
        world.populate(&self.now, std::mem::take(&mut self.is_first_step) || self.settings.wait, stock, task)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        self.now.is_past = frame.status.is_in_the_past();
        let (saved, fault) = self.cache.watcher.take();
        saved.into_iter().for_each(|path| self.cache.reload(&AssetPath::new(path)));
        self.cache.notices.lock().drain(..).chain(fault).for_each(|notice| task.warn(notice));

        self.window.iter().flat_map(purlin::Window::refresh_hz).for_each(|hz| self.profile.refresh_hz = hz);
        // Half of what the last frame left, or with no frame cap an eighth of a frame.
        let seconds = (frame.spare.secs() / 2.0).max(0.125 / self.profile.refresh_hz).min(0.004);
        let fitting = ((seconds * self.profile.upload_bytes_per_s) as u64).max(1 << 20);
        self.cache.upload(if frame.is_last { u64::MAX } else { self.settings.upload_mb.map_or(fitting, bytes) });

        if let Some((_, NewGame { scene, .. })) = task.events::<NewGame>().last().filter(|_| !self.now.is_past) {
            *self.fresh_start.lock() = FreshStart(Some([].into()));
            task.request(scene.clone().map_or(Request::Restart, Request::Next));
        }
        self.take_news(task);
        self.take_bearings(task);
        let is_whole = self.stream(task, self.settings.wait.then_some(0.0))?;
        self.missed_frames += u64::from(!is_whole && !frame.is_last);
        if let Some(world) = &mut self.world {
            if frame.is_last || frame.number % SAVE_EVERY == 0 && !self.now.is_past {
                world.write_back();
            }
            if (frame.is_last || frame.number % SURVEY_EVERY == 0)
                && task.is_needed::<Holdings>()
                && self.cache.uploader().is_some()
            {
                task.publish(Arc::new(world.holdings(self.now.eye, &self.cache)));
            }
            world.take_errors().into_iter().for_each(|error| task.warn(error));
        }
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        let [source_bytes, source_reads] = self.cache.source.totals();
        stats.count("world_bytes", self.world.as_ref().map_or(0, |world| world.pack().head.bytes));
        stats.count("source_bytes_read", source_bytes);
        stats.count("source_reads", source_reads);
        stats.measure("source_mb_per_s", self.cache.source.speed().unwrap_or(0.0) / 1e6);
        for (now, peak, tier) in [
            ("disk_bytes", "disk_peak_bytes", Tier::Disk),
            ("ram_bytes", "ram_peak_bytes", Tier::Ram),
            ("gpu_bytes", "gpu_peak_bytes", Tier::Gpu),
        ] {
            let usage = self.cache.usage(tier);
            stats.count(now, usage.bytes);
            stats.count(peak, usage.peak);
        }
        stats.count("loads_waiting", self.cache.backlog()[0] as u64);
        stats.measure("startup_seconds", self.startup.as_secs_f64());
        stats.count("missed_frames", self.missed_frames);
        if let Some(world) = &self.world {
            world.stats(stats);
        }
    }

    fn stop(&mut self) -> Result<()> {
        self.world.as_mut().map_or(Ok(()), World::close)
    }
}

impl Streamer {
    /// This is load time, so it waits. By now every system has started, and graphics has made its claims.
    fn enter(&mut self, entrance: Entrance, task: &mut Task<Self>) -> Result<()> {
        self.predictors = Some(Predictors::new(&self.settings, &self.cache.predictors.lock())?);
        let gpu = self.cache.uploader();
        self.profile = Profile::assumed(gpu.as_deref(), Some(self.profile.refresh_hz));
        if let Some(world) = &mut self.world {
            self.profile = self.profile.clone().kept(&self.settings.cache_dir(), gpu.as_deref());
            world.enter(entrance, task);
        }
        self.has_entered = true;
        self.apply_settings();
        self.cache.upload(u64::MAX);
        self.gates = task.iter::<&Gate>().map(|(id, gate)| (id, gate.0)).collect();
        self.take_bearings(task);
        (self.now.velocity, self.now.doubt) = (Vec3::ZERO, FIRST_DOUBT);
        self.stream(task, Some(HEAD_START))?;
        self.startup = self.started.elapsed();
        Ok(())
    }

    fn apply_settings(&self) {
        let Self { settings, cache, profile, .. } = self;
        cache.set_budgets(
            settings.ram_mb.map_or(profile.ram_budget(), bytes),
            settings.gpu_mb.map_or(profile.gpu_budget(), bytes),
        );
        cache.source.slow_down(
            settings.source_mb_per_s.map(|rate| rate * 1e6),
            Duration::from_secs_f64(settings.source_latency_ms / 1e3),
        );
        cache.watcher.set_on(settings.watch);
    }

    fn open_disk_cache(&self) {
        let folder = self.settings.cache_dir();
        let budget = self.settings.disk_mb.map_or_else(|| Profile::disk_budget(&folder), bytes);
        // A game with no world has a folder of its own, so that it does not lock one with a world out.
        *self.cache.unopened_disk.lock() = self.world.is_none().then(|| (folder.join("textures"), budget));
        if let Some(Err(error)) = self.world.as_ref().map(|_| self.cache.disk.open(&folder.join("resources"), budget)) {
            self.cache.notices.lock().push(format!("the disk cache is only read: {error}"));
        }
    }

    /// Takes in what has been posted and sent since it last did.
    fn take_news(&mut self, task: &mut Task<Self>) {
        for id in task.cleared::<Gate>() {
            task.clear::<Arrived>(id);
        }
        self.gates.extend(task.changed::<Gate>().map(|(id, gate)| (id, gate.0)));
        self.world.iter_mut().filter(|_| !self.now.is_past).for_each(World::commit);

        let paints = task.events::<Paint>().map(|(_, it)| (it.position, it.radius, Effect::Paint(it.color)));
        let dents = task.events::<Dent>().map(|(_, it)| (it.position, it.radius, Effect::Dent(it.push)));
        for mark in paints.chain(dents).map(|(at, radius, effect)| Mark { at, radius, effect }) {
            match (mark.check(), &mut self.world) {
                (Ok(()), Some(world)) => world.mark(mark),
                (Ok(()), None) => {
                    task.warn("paint and dents are for a world's scenery, and there is no `streamer.world`")
                }
                (Err(error), _) => task.warn(error),
            }
        }
    }

    fn take_bearings(&mut self, task: &mut Task<Self>) {
        self.gates.retain(|&id, _| task.get::<Gate>(id).is_some());
        let position = |id| task.get::<Position>(id).map(|position| position.0);
        let (now, focus) = (&mut self.now, self.settings.focus.and_then(position));
        let eye =
            task.get::<Viewpoint>(ObjectId::SCENE).map(|viewpoint| viewpoint.position).or(focus).unwrap_or(now.eye);
        // An eye that follows the clocks stands still in some frames and goes twice as far in others.
        let velocity = (eye - std::mem::replace(&mut now.eye, eye)).as_vec3() / task.delta_secs();
        now.velocity = if velocity.length() < FASTEST {
            now.velocity.lerp(velocity, (10.0 * task.delta_secs()).min(1.0))
        } else {
            Vec3::ZERO
        };
        now.doubt = (now.doubt - 3.0 * FIRST_DOUBT * task.delta_secs()).max(0.0);
        now.object_range = self.settings.object_range;
        now.places.clear();
        now.places.extend([focus.unwrap_or(eye)].iter().chain(self.gates.values()));
        now.hotspots.clear();
        if self.predictors.as_ref().is_some_and(|predictors| predictors.heeds_hotspots) {
            let placed = task.objects().filter_map(|(id, streamed)| Some((position(id)?, streamed)));
            now.hotspots.extend(
                placed.flat_map(|(place, streamed)| {
                    streamed.hotspots.iter().map(move |hotspot| (place, hotspot.clone()))
                }),
            );
        }
    }

    /// With `wait`, it returns only when all has come that is needed within so many seconds. Returns
    /// whether all that can be seen is there, at the detail that its distance calls for.
    fn stream(&mut self, task: &mut Task<Self>, wait: Option<f32>) -> Result<bool> {
        let (Some(world), Some(predictors)) = (&mut self.world, &mut self.predictors) else {
            self.answer_gates(std::iter::repeat(true), task);
            return Ok(true);
        };
        let (mut scenery, draws) = (Scenery::default(), self.cache.uploader().is_some());
        let whole = loop {
            let arrivals = self.cache.arrivals();
            scenery.sights.clear();
            let whole = world.look(&self.now, predictors, draws.then_some(&mut scenery.sights), task)?;
            let has_retreated = world.adapt();
            if has_retreated {
                task.warn("what is in view does not fit the budgets, so detail is lowered; raise `ram_mb` or `gpu_mb`");
            }
            match wait {
                Some(_) if has_retreated => {}
                Some(seconds) if world.is_loading(seconds) => {
                    self.cache.upload(u64::MAX);
                    self.cache.wait_for_arrival(arrivals);
                }
                _ => break whole,
            }
        };
        let is_whole = whole[0] && world.detail == 1.0;
        if draws {
            scenery.reach = Some(world.reach());
            task.publish(Arc::new(scenery));
        }
        // An answer lands with the next clock, so one is given for each.
        let is_new_clock = self.answered.replace(task.clock()) != Some(task.clock());
        if let Some(populated) = world.are_populated(&self.now).filter(|_| is_new_clock) {
            self.answer_gates(
                populated.into_iter().zip(&whole[1..]).map(|(has_objects, is_seen)| has_objects && *is_seen),
                task,
            );
        }
        Ok(is_whole)
    }

    fn answer_gates(&self, are_in: impl Iterator<Item = bool>, task: &mut Task<Self>) {
        for ((&id, &place), is_in) in self.gates.iter().zip(are_in) {
            match task.get::<Arrived>(id) {
                Some(arrived) if arrived.0 == place => {}
                _ if is_in => task.post(id, Arrived(place)),
                Some(_) => task.clear::<Arrived>(id),
                None => {}
            }
        }
    }
}
