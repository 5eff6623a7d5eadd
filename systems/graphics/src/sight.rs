//! What the camera and the sun see. Everything here is relative to the eye.

use bytemuck::{Pod, Zeroable};
use purlin_interfaces::Viewpoint;
use purlin_interfaces::glam::camera::rh::{proj::directx, view};
use purlin_interfaces::glam::{DVec3, Mat4, Vec3, Vec4};

use crate::GraphicsSettings;

pub(crate) const SHADOW_SIZE: u32 = 2048;
const DEFAULT_FOV: f32 = 40.0;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Globals {
    camera: Mat4,
    /// From a point of the picture to the direction seen there.
    rays: Mat4,
    light: Mat4,
    /// The direction towards the sun, and the width of a shadow texel.
    sun: Vec4,
    sky: Vec4,
    picture: Vec4,
}

pub(crate) struct Sight {
    pub eye: DVec3,
    pub globals: Globals,
    /// The inward normals of the view's four sides, which all pass through the eye.
    sides: [Vec3; 4],
    shadow_radius: f32,
}

impl Sight {
    /// `scene` is the middle and the radius of all that there is. With no viewpoint, that is framed.
    pub fn new(
        viewpoint: Option<Viewpoint>,
        (middle, radius): (DVec3, f32),
        size: [u32; 2],
        settings: &GraphicsSettings,
    ) -> Self {
        let aspect = size[0] as f32 / size[1] as f32;
        let narrowest = ((DEFAULT_FOV.to_radians() / 2.0).tan() * aspect.min(1.0)).atan();
        let viewpoint =
            viewpoint.unwrap_or_else(|| Viewpoint::orbiting(middle, radius / narrowest.sin(), 30.0, 22.0, DEFAULT_FOV));
        let (turn, fov) = (viewpoint.orientation.normalize(), viewpoint.fov.to_radians());
        let (up, right) = ((fov / 2.0).tan(), (fov / 2.0).tan() * aspect);
        let projection = directx::perspective_infinite_reverse(fov, aspect, (radius / 100.0).min(0.1));

        // The shadow map covers the whole scene if it can, and else what lies ahead of the eye.
        let shadow_radius = settings.shadow_range.min(radius).max(1e-3);
        let ahead = viewpoint.position + (turn * Vec3::NEG_Z * shadow_radius * 0.8).as_dvec3();
        let sun = settings.sun.try_normalize().unwrap_or(Vec3::Y);
        let to_light = view::look_to_quat(-sun, sun.any_orthonormal_vector()).as_dquat().normalize();
        // Moving it by whole texels keeps the edges of shadows from crawling.
        let texel = 2.0 * shadow_radius / SHADOW_SIZE as f32;
        let focus = to_light * if radius <= settings.shadow_range { middle } else { ahead };
        let focus = ((focus / f64::from(texel)).round() * f64::from(texel) - to_light * viewpoint.position).as_vec3();
        let r = shadow_radius;
        let light = directx::orthographic(-r, r, -r, r, -3.0 * r, 3.0 * r)
            * Mat4::from_rotation_translation(to_light.as_quat().normalize(), -focus);
        Self {
            eye: viewpoint.position,
            globals: Globals {
                camera: projection * Mat4::from_quat(turn.inverse()),
                rays: Mat4::from_quat(turn) * Mat4::from_scale(Vec3::new(right, up, -1.0)),
                light,
                sun: sun.extend(texel),
                sky: settings.sky.extend(0.0),
                picture: Vec4::new(size[0] as f32, size[1] as f32, 0.0, 0.0),
            },
            sides: [[1.0, 0.0, -right], [-1.0, 0.0, -right], [0.0, 1.0, -up], [0.0, -1.0, -up]]
                .map(|side| turn * Vec3::from(side).normalize()),
            shadow_radius,
        }
    }

    pub fn sees(&self, centre: Vec3, radius: f32) -> bool {
        self.sides.iter().all(|side| side.dot(centre) > -radius)
    }

    pub fn is_in_shadow_map(&self, centre: Vec3, radius: f32) -> bool {
        self.globals.light.transform_point3(centre).truncate().abs().max_element() < 1.0 + radius / self.shadow_radius
    }
}
