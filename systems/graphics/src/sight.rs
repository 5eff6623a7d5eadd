//! What the camera and the sun see. Everything here is relative to the eye.

use bytemuck::{Pod, Zeroable};
use purlin::math;
use purlin_interfaces::Viewpoint;
use purlin_interfaces::glam::camera::rh::{proj::directx, view};
use purlin_interfaces::glam::{DVec3, Mat4, Vec3, Vec4, Vec4Swizzles};

use crate::instances::split;
use crate::lamps::{Caster, Lamp, MAX_LAMPS};
use crate::settings::GraphicsSettings;

pub(crate) const CASCADES: usize = 3;
/// Where each cascade ends, as a share of the shadows' range.
const SPLITS: [f32; CASCADES] = [0.12, 0.36, 1.0];
const DEFAULT_FOV: f32 = 40.0;

/// As the shaders' `Globals`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Globals {
    pub camera: Mat4,
    rays: Mat4,
    to_light: Mat4,
    cascades: [Vec4; CASCADES],
    eye: [Vec4; 2],
    sun: Vec4,
    pub sunlight: Vec4,
    sky: Vec4,
    haze: Vec4,
    picture: Vec4,
    backdrop: Vec4,
    time: Vec4,
    parameters: Vec4,
    pub lamps: [Lamp; MAX_LAMPS],
}

// `Pod` rules out padding, so the size fixes the layout that the shaders read, whatever glam's alignment.
const _: () = assert!(size_of::<Globals>() == (3 * 4 + CASCADES + 10 + 4 * MAX_LAMPS) * 16);

impl Globals {
    /// For drawing the light itself, which the effects then expose and tone.
    pub fn untoned(self) -> Self {
        Self { picture: self.picture.with_z(1.0).with_w(0.0), ..self }
    }

    /// Sets what is about the whole picture and not one viewport.
    pub fn set_picture(&mut self, [width, height]: [u32; 2], parameters: Vec4, viewports: usize, player: u8) {
        (self.time.z, self.time.w) = (viewports as f32, player.into());
        (self.picture.x, self.picture.y, self.parameters) = (width as f32, height as f32, parameters);
    }
}

/// What one viewport shows.
pub(crate) struct Outlook {
    pub viewpoint: Viewpoint,
    pub near: f32,
    /// From where to where along the view things have shadows.
    pub shadows: [f32; 2],
    pub fog: Option<f32>,
    pub seconds: f32,
}

impl Outlook {
    /// Shows all of a ball.
    pub fn framing((middle, radius): (DVec3, f32), size: [u32; 2]) -> Self {
        let narrowest =
            math::atan(math::tan(DEFAULT_FOV.to_radians() / 2.0) * (size[0] as f32 / size[1] as f32).min(1.0));
        let distance = radius / math::sin(narrowest);
        let viewpoint = Viewpoint::orbiting(middle, distance, 30.0, 22.0, DEFAULT_FOV);
        Self {
            viewpoint,
            near: (radius / 100.0).min(0.1),
            shadows: [distance - radius, distance + radius],
            fog: None,
            seconds: 0.0,
        }
    }
}

pub(crate) struct Sight {
    pub eye: DVec3,
    pub globals: Globals,
    pub has_shadows: bool,
    /// The lamps that cast shadows.
    pub casters: Vec<Caster>,
    /// The x, y and z of the inward normals of the view's four sides, which all pass through the eye.
    sides: [Vec4; 3],
    reach: f32,
}

impl Sight {
    pub fn new(outlook: &Outlook, size: [u32; 2], shadow_size: u32, settings: &GraphicsSettings) -> Self {
        let (viewpoint, aspect, [first, last]) = (outlook.viewpoint, size[0] as f32 / size[1] as f32, outlook.shadows);
        let (turn, fov) = (viewpoint.orientation.normalize(), viewpoint.fov.to_radians());
        let (up, right) = (math::tan(fov / 2.0), math::tan(fov / 2.0) * aspect);
        let sun = settings.sun.try_normalize().unwrap_or(Vec3::Y);
        let to_light = view::look_to_quat(-sun, sun.any_orthonormal_vector()).as_dquat().normalize();
        let has_shadows = settings.shadow_range > 0.0 && settings.sunlight != Vec3::ZERO;
        // Each is the ball around a slice of the view, so it keeps its size as the eye turns. Moving
        // it by whole texels keeps the edges of shadows from crawling.
        let cascade = |at: usize| {
            let [from, to] = [at.checked_sub(1).map_or(0.0, |at| SPLITS[at]), SPLITS[at]]
                .map(|share| first + (last - first) * share);
            let spread = up * up + right * right;
            let along = (from.midpoint(to) * (1.0 + spread)).min(to);
            let radius = (1.03 * (math::powi(to - along, 2) + to * to * spread).sqrt()).max(1e-3);
            let (middle, texel) = (
                viewpoint.position + (turn * Vec3::NEG_Z * along).as_dvec3(),
                f64::from(2.0 * radius / shadow_size as f32),
            );
            ((to_light * middle / texel).round() * texel - to_light * viewpoint.position)
                .as_vec3()
                .extend(radius.recip())
        };
        let sides = [[1.0, 0.0, -right], [-1.0, 0.0, -right], [0.0, 1.0, -up], [0.0, -1.0, -up]]
            .map(|side| turn * Vec3::from(side).normalize());
        Self {
            eye: viewpoint.position,
            globals: Globals {
                camera: directx::perspective_infinite_reverse(fov, aspect, outlook.near)
                    * Mat4::from_quat(turn.inverse()),
                rays: Mat4::from_quat(turn) * Mat4::from_scale(Vec3::new(right, up, -1.0)),
                to_light: Mat4::from_quat(to_light.as_quat().normalize()),
                cascades: std::array::from_fn(
                    |at| if has_shadows { cascade(at) } else { Vec4::new(1e9, 1e9, 1e9, 1.0) },
                ),
                eye: split(viewpoint.position).map(|part| part.extend(0.0)),
                sun: sun.extend(2.0 / shadow_size as f32),
                sunlight: settings.sunlight.extend(0.0),
                sky: settings.sky.extend(settings.ambient),
                haze: settings.haze.extend(outlook.fog.map_or(0.0, f32::recip)),
                picture: Vec4::new(
                    size[0] as f32,
                    size[1] as f32,
                    settings.exposure,
                    (settings.tone_mapping as u8).into(),
                ),
                backdrop: settings.backdrop.map_or(Vec4::ZERO, |color| color.extend(1.0)),
                time: Vec4::new(outlook.seconds, settings.bloom, 0.0, 0.0),
                parameters: Vec4::ZERO,
                lamps: Zeroable::zeroed(),
            },
            has_shadows,
            casters: Vec::new(),
            sides: [0, 1, 2].map(|axis| sides.map(|side| side[axis]).into()),
            reach: outlook.fog.unwrap_or(f32::MAX),
        }
    }

    /// How far inside each side of the view a point is.
    #[inline]
    pub fn depths(&self, point: Vec3) -> Vec4 {
        self.sides[0] * point.x + self.sides[1] * point.y + self.sides[2] * point.z
    }

    /// `None` if a box is out of view, and else whether all of it is in view.
    pub fn sees(&self, middle: Vec3, half: Vec3) -> Option<bool> {
        let (depths, [x, y, z]) = (self.depths(middle), self.sides.map(Vec4::abs));
        let reach = x * half.x + y * half.y + z * half.z;
        let is_near = (middle.abs() - half).max(Vec3::ZERO).length() < self.reach;
        (is_near && depths.cmpgt(-reach).all()).then(|| depths.cmpgt(reach).all())
    }

    /// Whether a ball can throw a shadow into a cascade.
    #[inline]
    pub fn shades(&self, cascade: usize, middle: Vec3, radius: f32) -> bool {
        let cascade = self.globals.cascades[cascade];
        let (offset, reach) =
            (self.globals.to_light.transform_vector3(middle) - cascade.xyz(), radius + cascade.w.recip());
        offset.x.abs().max(offset.y.abs()).max(-offset.z) < reach
    }
}
