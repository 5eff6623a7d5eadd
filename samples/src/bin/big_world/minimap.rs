//! A map of what each cache holds, around the eye.

use std::sync::Arc;

use purlin::math;
use purlin::prelude::*;
use purlin_interfaces::glam::{Vec2, Vec3, Vec3Swizzles};
use purlin_interfaces::{Holdings, Overlay, Resources, Tier, Viewpoint, Widget};

const SIDE: f32 = 220.0;
const METRES_A_PIXEL: f64 = 6.0;
const TIERS: [(Tier, &str, Vec3); 3] = [
    (Tier::Gpu, "GPU ", Vec3::new(0.1, 0.8, 0.15)),
    (Tier::Ram, "RAM ", Vec3::new(0.9, 0.6, 0.03)),
    (Tier::Disk, "disk", Vec3::new(0.15, 0.3, 1.0)),
];

pub struct Minimap(Arc<dyn Resources>);

impl System for Minimap {
    const NAME: &str = "minimap";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.needs::<Holdings>().reads::<Viewpoint>().posts::<Overlay>().after("streamer");
        Ok(Self(setup.platform().service()?))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (Some(holdings), Some(eye)) = (task.service::<Holdings>(), task.get::<Viewpoint>(ObjectId::SCENE)) else {
            return Ok(());
        };
        // An overlay is in the picture's own pixels.
        let scale = task.frame()?.scale;
        let patch = |low: Vec2, high: Vec2| {
            let size = (high - low) * scale;
            Widget::panel(size.x, size.y).at([0.0; 2], ((low + 10.0) * scale).into())
        };
        let mut widgets = vec![patch(Vec2::ZERO, Vec2::new(SIDE, SIDE + 64.0))];
        for area in &holdings.areas {
            let [low, high] = area.bounds.map(|corner| {
                (((corner - eye.position).xz() / METRES_A_PIXEL).as_vec2() + SIDE / 2.0)
                    .clamp(Vec2::ZERO, Vec2::splat(SIDE))
                    .round()
            });
            let color = TIERS.iter().find(|tier| tier.0 == area.tier).map_or(Vec3::ONE, |tier| tier.2)
                * math::powi(0.3_f32, area.level.into());
            widgets.push(patch(low, (high - 1.0).max(low)).colored(color.extend(1.0).into()));
        }
        widgets.push(patch(Vec2::splat(SIDE / 2.0 - 2.0), Vec2::splat(SIDE / 2.0 + 2.0)).colored([1.0; 4]));
        for ((tier, name, color), row) in TIERS.into_iter().zip(0_u8..) {
            let usage = self.0.usage(tier);
            let line = Widget::text(
                format!("{name} {:4} of {} MB", usage.bytes / 1_000_000, usage.budget / 1_000_000),
                14.0 * scale,
            );
            widgets.push(
                line.at([0.0; 2], [18.0 * scale, (SIDE + 14.0 + 19.0 * f32::from(row)) * scale])
                    .colored(color.lerp(Vec3::ONE, 0.15).extend(1.0).into()),
            );
        }
        task.post(ObjectId::named("minimap"), Overlay(widgets));
        Ok(())
    }
}
