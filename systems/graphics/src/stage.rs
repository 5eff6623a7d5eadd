//! All that one scene draws: keeping up with it in every frame, and drawing it in some.

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::UVec2;
use purlin_interfaces::{Orientation, Pose, Position, Resources, Scale, Scenery, Triangles, Vertices, Viewpoint};

use crate::batches::{Backdrop, Batches};
use crate::canvas::Target;
use crate::gpu::Renderer;
use crate::instances::Instances;
use crate::lamps::{self, Lamp};
use crate::library::{Body, Key, KindId, Library};
use crate::overlay::Widgets;
use crate::passes::{Drawing, Passes};
use crate::posted::Posted;
use crate::settings::GraphicsSettings;
use crate::sight::{Outlook, Sight};
use crate::{Graphics, Look};

pub(crate) struct Stage {
    pub library: Library,
    /// The triangles and the draw calls of the last picture.
    pub main_pass: (u64, u64),
    instances: Instances,
    batches: Batches,
    posted: Posted,
    widgets: Widgets,
    lamps: Vec<(f32, Lamp)>,
    /// The instances that stand at the origins of the scenery.
    origins: Vec<u32>,
}

impl Stage {
    /// `room` is for how many instances the GPU has room.
    pub fn new(resources: Arc<dyn Resources>, room: usize) -> Self {
        let mut instances = Instances::default();
        instances.room = room;
        Self {
            library: Library::new(resources),
            main_pass: Default::default(),
            instances,
            batches: Default::default(),
            posted: Default::default(),
            widgets: Default::default(),
            lamps: Default::default(),
            origins: Default::default(),
        }
    }

    pub fn add(&mut self, id: ObjectId, look: &mut Look, task: &Task<Graphics>) {
        look.slot = self.instances.add(look, self.library.acquire(Key::of(look, None)));
        if look.slot as usize >= self.instances.room {
            task.warn(format_args!(
                "this GPU has room for {} objects, and the rest are not drawn",
                self.instances.room
            ));
        }
        self.instances.place(look.slot, id, task);
        self.instances.settle();
    }

    pub fn remove(&mut self, id: ObjectId, look: &Look) {
        self.library.release(self.instances.get(look.slot).kind);
        self.instances.remove(look.slot);
        self.posted.meshes.remove(&id);
    }

    pub fn follow(&mut self, task: &mut Task<Graphics>) {
        let Self { instances, library, posted, .. } = self;
        task.each::<Option<&Triangles>>().changed::<Vertices>().changed::<Triangles>().for_each(
            |look, triangles, item| {
                let has_mesh = triangles.is_some() && item.get::<Vertices>(item.id()).is_some();
                let (key, old) = (Key::of(look, has_mesh.then_some(item.id())), instances.get(look.slot).kind);
                if library.kinds[old].key.body != key.body {
                    library.release(old);
                    instances.set_kind(look.slot, library.acquire(key));
                    instances.place(look.slot, item.id(), item);
                    instances.settle();
                    posted.meshes.insert(item.id(), true);
                }
                posted.meshes.entry(item.id()).or_default();
            },
        );
        task.changed::<Triangles>().for_each(|(id, _)| _ = posted.meshes.insert(id, true));
        let moved = task.each::<()>().changed::<Position>().changed::<Orientation>().changed::<Scale>();
        moved.par_for_each(|look, (), item| instances.place(look.slot, item.id(), item));
        instances.settle();
        let (posed, newly_posed) = (task.each::<Option<&Pose>>().changed::<Pose>(), Mutex::new(Vec::new()));
        posed.par_for_each(|look, pose, item| {
            if instances.set_pose(look.slot, pose.map(|pose| pose.0.clone())) {
                newly_posed.lock().push((look.slot, item.id()));
            }
        });
        // A model with no clips of its own is drawn in a quicker way, unless its kind says that it is posed.
        let mut newly_posed = newly_posed.into_inner();
        newly_posed.sort_unstable();
        for (slot, id) in newly_posed {
            let old = instances.get(slot).kind;
            if library.kinds[old].key.body == Body::Model && !library.kinds[old].key.is_posed {
                let mut key = library.kinds[old].key.clone();
                key.is_posed = true;
                instances.set_kind(slot, library.acquire(key));
                library.release(old);
                instances.place(slot, id, task);
            }
        }
        instances.settle();
        posted.lines.follow(task);
        posted.sprites.follow(task);
        self.widgets.follow(&*library.resources, task);
        library.sweep();
    }

    pub fn draw(
        &mut self,
        renderer: &mut Renderer,
        passes: &mut Passes,
        target: &Target,
        settings: &GraphicsSettings,
        task: &Task<Graphics>,
    ) -> Result<()> {
        let (frame, maker, pipelines) = (task.frame()?, renderer.maker.clone(), renderer.pipelines(target.samples));
        while let Some((id, is_new)) = self.posted.meshes.pop_first() {
            let Some(look) = task.object(id) else { continue };
            let kind = self.instances.get(look.slot).kind;
            self.posted.send_mesh(id, kind, is_new, &mut self.library, &maker, task);
        }
        if self.library.refresh(&maker, &pipelines, frame.is_last, task) {
            self.instances.forget_poses();
        }
        let scenery = task.service::<Scenery>();
        self.take_scenery(scenery);

        let outlook = match task.get::<Viewpoint>(ObjectId::SCENE) {
            Some(&viewpoint) => {
                let near = (settings.shadow_range / 1000.0).clamp(1e-4, 0.05);
                Outlook { viewpoint, near, shadows: [0.0, settings.shadow_range], fog: None, seconds: 0.0 }
            }
            None => Outlook::framing(self.instances.bounds(&self.library, task.tasks()), target.size),
        };
        let (fog, seconds) =
            (settings.fog.or(scenery.and_then(|scenery| scenery.reach)), (task.shown_time().secs() % 3600.0) as f32);
        let mut sight = Sight::new(&Outlook { fog, seconds, ..outlook }, target.size, passes.shadow_size, settings);
        let Self { instances, library, batches, posted, widgets, .. } = self;
        lamps::choose(instances, library, &mut sight, &mut self.lamps);
        instances.take_in_poses(library, task.tasks());
        batches.fill(instances, library, &sight, task.tasks());
        posted.gather_dots(&sight, task.tasks());
        posted.fit_dots(&maker);
        widgets.lay_out(UVec2::from(target.size).as_vec2(), &mut renderer.glyphs, &maker, task);

        let mut encoder = maker.device.create_command_encoder(&Default::default());
        passes.send(&maker, instances, &mut encoder, task.tasks());
        let glyphs = &renderer.glyphs.group;
        passes.draw(
            &maker,
            &Drawing { target, pipelines: &pipelines, sight: &sight, batches, library, posted, widgets, glyphs },
            encoder,
            task.tasks(),
        );
        self.main_pass = batches.main_pass(library);
        // The streamer may evict these from now on.
        batches.backdrops.clear();
        Ok(())
    }

    fn take_scenery(&mut self, scenery: Option<&Scenery>) {
        let blocks = scenery.iter().flat_map(|scenery| scenery.sights.chunk_by(|a, b| a.origin == b.origin));
        for (at, sights) in blocks.enumerate() {
            if at == self.origins.len() {
                self.origins.push(self.instances.add(&Look::default(), KindId::default()));
            }
            let slot = self.origins[at];
            if slot as usize >= self.instances.room {
                continue;
            }
            self.instances.put(slot, sights[0].origin);
            self.batches.backdrops.extend(sights.iter().filter_map(|sight| {
                Some(Backdrop {
                    model: sight.model.clone().downcast().ok()?,
                    parts: sight.parts.clone(),
                    slot,
                    bounds: sight.bounds,
                })
            }));
        }
    }
}
