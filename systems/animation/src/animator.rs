//! The `animator` system: animation that is part of the simulation.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use purlin::Memento;
use purlin::prelude::*;
use purlin_interfaces::glam::{Affine3A, Vec3};
use purlin_interfaces::plumbing::Fit;
use purlin_interfaces::{
    ClipEnded, ClipEvent, Layer, Layers, LocalOrientation, LocalPosition, Model, ModelImport, Orientation, Parent,
    Playback, Pose, RootMotion, Scale,
};

use crate::mix::{Mix, Motion};
use crate::player::{find_clip, find_node};
use crate::retarget::{Retargeted, retarget};
use crate::rig::{Rig, Root, Voice};
use crate::runs::{self, Run, Step};

/// An object's `animator` table.
#[derive(Clone, Serialize, Deserialize)]
pub struct Actor {
    model: AssetPath,
    /// The file with the clips, if that is another.
    #[serde(default)]
    clips: Option<AssetPath>,
    /// What it loops while it has neither [`Layers`] nor a [`Playback`].
    #[serde(default)]
    clip: Option<String>,
    #[serde(default = "whole")]
    size: Vec3,
    #[serde(default)]
    offset: Vec3,
    #[serde(default)]
    rotation: Vec3,
    #[serde(default)]
    events: Vec<Mark>,
    /// The child that follows each node.
    #[serde(default)]
    attach: BTreeMap<String, ObjectId>,
    #[serde(default)]
    root_motion: Option<String>,
    /// `None` until it is first updated.
    #[serde(default)]
    runs: Option<Vec<Run>>,
    #[serde(skip)]
    binding: Option<Binding>,
}

fn whole() -> Vec3 {
    Vec3::ONE
}

#[derive(Clone, Serialize, Deserialize)]
struct Mark {
    clip: String,
    time: f32,
    name: String,
}

/// What an actor's names stand for. Those that its model lacks are left out.
#[derive(Clone)]
struct Binding {
    rig: Arc<Rig>,
    /// Each one's clip, its phase, and its place in `events`.
    marks: Vec<(usize, f64, usize)>,
    attached: Vec<(usize, ObjectId)>,
    /// The attached nodes and those above them.
    is_needed: Vec<bool>,
    root: Option<Root>,
}

/// The `animator` system. It plays [`Layers`] of clips by the clock, so gameplay can depend on what they do.
#[derive(Default)]
pub struct Animator {
    /// By the model's file and the clips'.
    rigs: HashMap<(AssetPath, Option<AssetPath>), Arc<Rig>>,
}

impl System for Animator {
    const NAME: &str = "animator";
    type Object = Actor;
    const CLONE_OBJECT: Option<fn(&Actor) -> Actor> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Layers>().reads::<Playback>().reads::<Parent>().reads::<Orientation>().reads::<Scale>();
        setup.posts::<LocalPosition>().posts::<LocalOrientation>().posts::<RootMotion>().posts::<Mix>().posts::<Pose>();
        setup.sends::<ClipEvent>().sends::<ClipEnded>();
        setup.after_posters::<Layers>().before("geometry").brings("animation").inits_in_check();
        setup.platform().service::<ModelImport>()?;
        Ok(Self::default())
    }

    fn first_values(actor: &Actor, values: &mut FirstValues) -> Result<()> {
        if actor.events.iter().any(|mark| mark.time < 0.0) {
            return Err(Error::new("an event's `time` cannot be below 0"));
        } else if actor.size.min_element() <= 0.0 {
            return Err(Error::new("`size` must be above 0"));
        } else if actor.root_motion.is_some() {
            values.set(RootMotion::default());
        }
        Ok(())
    }

    fn added(&mut self, id: ObjectId, actor: &mut Actor, task: &mut Task<Self>) -> Result<()> {
        for (node, &child) in &actor.attach {
            if task.exists(child) && task.get::<Parent>(child) != Some(&Parent(id)) {
                let child = task.describe(child);
                task.warn_about(id, "attach", format_args!("{child} is not its child, so it does not follow `{node}`"));
            }
        }
        actor.binding = self.bind(id, actor, task);
        Ok(())
    }

    fn returned(&mut self, id: ObjectId, actor: &mut Actor, _: Option<&Saved>, task: &mut Task<Self>) -> Result<()> {
        actor.binding = self.bind(id, actor, task);
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Actor, task: &mut Task<Self>) -> Result<()> {
        if task.exists(id) {
            task.clear::<Mix>(id);
            task.clear::<Pose>(id);
            task.clear::<RootMotion>(id);
        }
        Ok(())
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        play_all(Time::ZERO, task);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        play_all(task.delta(), task);
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }

    /// Its objects are cloned with their bindings, so nothing is to be worked out again.
    fn memento(&mut self) -> Option<Memento> {
        Some(Memento::new((), 0))
    }

    fn rewind(&mut self, _: &Memento, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }

    /// A game that is loaded while it is paused shows its figures as they stood.
    fn restore(&mut self, _: &Saved, task: &mut Task<Self>) -> Result<()> {
        for id in task.objects().map(|(id, _)| id).collect::<Vec<_>>() {
            let binding = task.object(id).and_then(|actor| self.bind(id, actor, task));
            if let Some(actor) = task.object_mut(id) {
                actor.binding = binding;
            }
        }
        task.each::<()>().par_for_each(|actor, (), item| {
            let steps = actor.advance(Time::ZERO, item);
            actor.show(steps, Time::ZERO, item);
        });
        Ok(())
    }
}

fn play_all(delta: Time, task: &mut Task<Animator>) {
    task.each::<(Option<&Layers>, Option<&Playback>)>().par_for_each(|actor, (layers, playback), item| {
        let at_once = actor.runs.is_none();
        let single = match playback.filter(|_| layers.is_none()) {
            Some(wish) => {
                let mut layer = Layer::blend(wish.clip.as_deref().map(|clip| (clip, 1.0)));
                (layer.speed, layer.fade, layer.looping) = (wish.speed, wish.fade, wish.looping);
                Some(layer)
            }
            None => actor.clip.as_deref().filter(|_| layers.is_none()).map(Layer::of),
        };
        runs::follow(actor.runs.get_or_insert_default(), layers.map_or(single.as_slice(), |it| &it.0), at_once);
        let steps = actor.advance(delta, item);
        actor.tell(&steps, item);
        actor.carry(&steps, delta, item);
        actor.show(steps, delta, item);
    });
}

impl Animator {
    fn rig(&mut self, id: ObjectId, actor: &Actor, task: &Task<Self>) -> Result<Arc<Rig>> {
        let key = (actor.model.clone(), actor.clips.clone());
        if let Some(rig) = self.rigs.get(&key) {
            return Ok(rig.clone());
        }
        let figure = task.asset::<Model>(&actor.model)?;
        let mut model = figure.clone();
        if let Some(path) = &actor.clips {
            let Retargeted { model: fitted, warning } = retarget(&*task.asset::<Model>(path)?, &figure);
            model = Arc::new(fitted);
            if let Some(warning) = warning {
                task.warn_about(id, "clips", format_args!("for the clips of {path}, {} {warning}", actor.model));
            }
        }
        Ok(self.rigs.entry(key).or_insert(Arc::new(Rig::new(model, &figure))).clone())
    }

    fn bind(&mut self, id: ObjectId, actor: &Actor, task: &Task<Self>) -> Option<Binding> {
        let rig = self.rig(id, actor, task).map_err(|error| task.warn(error)).ok()?;
        let model = &*rig.model;
        let node = |key, name| find_node(model, name).map_err(|error| task.warn_about(id, key, error)).ok();
        let mark = |(at, mark): (usize, &Mark)| {
            let clip = find_clip(model, &mark.clip).map_err(|error| task.warn_about(id, "events", error)).ok()?;
            let (Mark { name, time, .. }, length) = (mark, model.clips[clip].seconds);
            if *time > length * 1.001 {
                let late = format_args!("`{name}` is at {time} s of a clip of {length} s, so it comes at the end");
                task.warn_about(id, "events", late);
            }
            Some((clip, f64::from(time / length.max(1e-6)).min(1.0), at))
        };
        let marks = actor.events.iter().enumerate().filter_map(mark).collect();
        let attached = actor.attach.iter().filter_map(|(name, &child)| Some((node("attach", name)?, child)));
        let (attached, mut is_needed) = (attached.collect::<Vec<_>>(), vec![false; model.nodes.len()]);
        attached.iter().flat_map(|&(node, _)| rig.lineage(node)).for_each(|node| is_needed[node] = true);
        let root = actor.root_motion.as_ref().and_then(|name| node("root_motion", name));
        let root = root.map(|node| rig.root(node, actor.fit().transform()));
        Some(Binding { rig, marks, attached, is_needed, root })
    }
}

impl Actor {
    fn fit(&self) -> Fit {
        Fit { size: self.size, offset: self.offset, rotation: self.rotation }
    }

    fn advance(&mut self, delta: Time, item: &Subtask<'_>) -> Vec<Step> {
        let Some(binding) = &self.binding else { return Vec::new() };
        let owner = || item.name(item.id()).map_or("an object".into(), |name| format!("object `{name}`"));
        let warn = |error: Error| item.warn(error.context(owner()));
        self.runs.iter_mut().flatten().map(|run| run.advance(&binding.rig, delta.secs(), &warn)).collect()
    }

    /// Sends the events that the layers have passed, each layer's in their order.
    fn tell(&self, steps: &[Step], item: &mut Subtask<'_>) {
        let Some(binding) = &self.binding else { return };
        for (run, step) in self.runs.iter().flatten().zip(steps) {
            let Some((clip, at)) = step.leader else { continue };
            let marks = binding.marks.iter().filter(|mark| mark.0 == clip && run.layer.weight > 0.0);
            let passed = marks.flat_map(|&(_, phase, mark)| step.passings(phase).map(move |when| (when, mark)));
            let mut passed: Vec<_> = passed.collect();
            passed.sort_by(|a, b| a.0.total_cmp(&b.0));
            for Mark { name, clip, .. } in passed.into_iter().map(|(_, mark)| &self.events[mark]) {
                item.send(item.id(), ClipEvent::new(name, clip));
            }
            if step.has_just_ended {
                item.send(item.id(), ClipEnded(run.layer.clips[at].0.clone()));
            }
        }
    }

    /// Posts the root motion, and the places of the children that follow nodes.
    fn carry(&self, steps: &[Step], delta: Time, item: &mut Subtask<'_>) {
        let binding = self.binding.as_ref().filter(|binding| binding.root.is_some() || !binding.attached.is_empty());
        let Some(Binding { rig, attached, is_needed, root, .. }) = binding else { return };
        let (id, voices) = (item.id(), steps.iter().map(|step| step.voice.clone()).collect::<Vec<Voice>>());
        if let Some(root) = root.as_ref().filter(|_| delta > Time::ZERO) {
            let moved = rig.travel(root, &voices, |at| steps[at].earlier.0);
            let moved = moved * item.get::<Scale>(id).map_or(Vec3::ONE, |scale| scale.0);
            let velocity = item.get::<Orientation>(id).copied().unwrap_or_default().0 * moved / delta.secs() as f32;
            post_if_new(id, RootMotion(velocity), item);
        }
        if attached.is_empty() {
            return;
        }
        let (stance, fit) = (rig.mix(&voices, root.as_ref(), |node| is_needed[node]), self.fit());
        for &(node, child) in attached {
            if item.get::<Parent>(child) == Some(&Parent(id)) {
                // The turn is found apart from the sizes, which may be 0 or uneven.
                let turn = rig.lineage(node).map(|node| stance.locals[node].orientation).reduce(|a, b| b * a);
                let Affine3A { translation, .. } = fit.transform() * rig.place(&stance, node);
                post_if_new(child, LocalPosition(translation.as_dvec3()), item);
                post_if_new(child, LocalOrientation((fit.turn() * turn.unwrap_or_default()).normalize()), item);
            }
        }
    }

    fn show(&self, steps: Vec<Step>, delta: Time, item: &mut Subtask<'_>) {
        let Some(binding) = &self.binding else { return };
        let voices = steps.into_iter().map(|step| (step.voice, step.earlier)).collect();
        let (rig, root, span) = (binding.rig.clone(), binding.root, [item.time(), item.time() + delta]);
        let fit = (root.is_some() || !binding.attached.is_empty()).then(|| self.fit());
        item.post(item.id(), Mix { motion: Some(Arc::new(Motion { rig, root, voices, span, fit })) });
    }
}

fn post_if_new<T: Value + PartialEq>(id: ObjectId, value: T, item: &mut Subtask<'_>) {
    if item.get::<T>(id) != Some(&value) {
        item.post(id, value);
    }
}
