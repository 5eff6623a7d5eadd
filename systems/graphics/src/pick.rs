//! From a pixel to the object that is seen there, and back.

use purlin::prelude::*;
use purlin_interfaces::Position;
use purlin_interfaces::glam::{UVec2, Vec2, Vec3};

use crate::Graphics;
use crate::settings::GraphicsSettings;
use crate::stage::Stage;

#[derive(Clone, Copy)]
pub(crate) struct Finder<'a> {
    pub stage: &'a Stage,
    pub settings: &'a GraphicsSettings,
    /// Of the picture.
    pub size: [u32; 2],
}

impl Finder<'_> {
    /// It goes by the box around each model, and looks through those that the eye is in.
    pub fn pick(&self, pixel: Vec2, task: &Task<Graphics>) -> Option<ObjectId> {
        let has_pixel = |&(corner, size): &(Vec2, [u32; 2])| {
            (pixel.cmpge(corner) & (pixel - corner).cmplt(UVec2::from(size).as_vec2())).all()
        };
        let ((corner, size), outlook) =
            self.stage.views(self.size, self.settings, task).into_iter().rfind(|(area, _)| has_pixel(area))?;
        let (eye, direction) = (outlook.viewpoint.position, outlook.viewpoint.direction_at(pixel - corner, size));
        let hits = task.objects().filter_map(|(id, look)| {
            let instance = Some(self.stage.instances.get(look.slot)).filter(|instance| instance.is_placed())?;
            let (bounds, inverse) =
                (self.stage.library.kinds.get(instance.kind)?.model.as_ref()?.bounds, instance.axes.inverse());
            // In the model's own space the box is upright, and distances along the ray stay as they are.
            let (from, along): (Vec3, Vec3) = (inverse * (eye - instance.position).as_vec3(), inverse * direction);
            let [low, high] = bounds.map(|corner| (corner - from) / along);
            let (enters, leaves) = (low.min(high).max_element(), low.max(high).min_element());
            (0.0 < enters && enters <= leaves).then_some((id, enters))
        });
        hits.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(id, _)| id)
    }

    /// In the first viewport that has it ahead.
    pub fn locate(&self, id: ObjectId, task: &Task<Graphics>) -> Option<Vec2> {
        let (position, views) = (task.blended::<Position>(id)?.0, self.stage.views(self.size, self.settings, task));
        views
            .into_iter()
            .find_map(|((corner, size), outlook)| Some(corner + outlook.viewpoint.project(position, size)?))
    }
}
