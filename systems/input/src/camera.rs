//! The orbit camera.

use purlin::MouseButton;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{ButtonInput, Click, PointerInput, Position, Viewpoint, WheelInput};

const DEGREES_A_PIXEL: f32 = 0.25;
const ZOOM_A_NOTCH: f32 = 0.9;

/// An object's `camera` table.
#[derive(Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Orbit {
    /// The point looked at or, with `follow`, its offset from that object.
    target: DVec3,
    follow: Option<ObjectId>,
    /// Seconds in which it makes up most of the way to what it follows.
    ease: f32,
    distance: f32,
    yaw: f32,
    pitch: f32,
    /// Degrees a second, until the player takes over.
    spin: f32,
    fov: f32,
}

impl Default for Orbit {
    fn default() -> Self {
        Self {
            target: DVec3::ZERO,
            follow: None,
            ease: 0.0,
            distance: 10.0,
            yaw: 30.0,
            pitch: 20.0,
            spin: 0.0,
            fov: 50.0,
        }
    }
}

/// The `camera` system. It posts the scene's [`Viewpoint`], and turns presses of mouse buttons into
/// [`Click`]s. Dragging with the right button orbits, and the wheel zooms. Of several cameras, the
/// one added last is used.
#[derive(Default)]
pub struct Camera {
    cameras: Vec<ObjectId>,
    /// Where it looks now, on its way to the target.
    focus: Option<DVec3>,
    dragging: bool,
}

impl System for Camera {
    const NAME: &str = "camera";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = Orbit;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Viewpoint>().interpolates::<Position>().sends::<Click>().brings("input").after("input");
        setup.receives::<ButtonInput>().receives::<PointerInput>().receives::<WheelInput>();
        Ok(Self::default())
    }

    fn first_values(orbit: &Orbit, _: &mut FirstValues) -> Result<()> {
        if orbit.distance <= 0.0 || orbit.ease < 0.0 {
            return Err(Error::new("`distance` must be above 0, and `ease` cannot be below 0"));
        }
        orbit.viewpoint(orbit.target).validate().map_err(Error::new)
    }

    fn added(&mut self, id: ObjectId, _: &mut Orbit, _: &mut Task<Self>) -> Result<()> {
        self.cameras.push(id);
        self.focus = None;
        Ok(())
    }

    fn removed(&mut self, id: ObjectId, _: Orbit, task: &mut Task<Self>) -> Result<()> {
        self.cameras.retain(|&camera| camera != id);
        self.focus = None;
        task.clear::<Viewpoint>(ObjectId::SCENE);
        Ok(())
    }

    /// It stays on the spot where its subject was last seen.
    fn link_lost(&mut self, id: ObjectId, _: ObjectId, task: &mut Task<Self>) -> Result<()> {
        if let Some(orbit) = task.object_mut(id) {
            (orbit.follow, orbit.target) = (None, self.focus.unwrap_or(orbit.target));
        }
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let Some(&id) = self.cameras.last() else { return Ok(()) };
        let (frame, seconds) = (task.frame()?, task.delta_secs());
        let subject = task.object(id).and_then(|orbit| task.blended::<Position>(orbit.follow?)).unwrap_or_default();
        let (buttons, moves, turns) =
            (task.events::<ButtonInput>(), task.events::<PointerInput>(), task.events::<WheelInput>());
        let Some(orbit) = task.object_mut(id) else { return Ok(()) };

        let mut dragged = self.dragging;
        for (_, input) in buttons.filter(|(_, input)| input.button == MouseButton::Right) {
            self.dragging = input.pressed;
            dragged |= input.pressed;
        }
        for (_, moved) in moves.filter(|_| dragged) {
            orbit.yaw -= moved.delta.x * DEGREES_A_PIXEL;
            orbit.pitch = (orbit.pitch + moved.delta.y * DEGREES_A_PIXEL).clamp(-89.0, 89.0);
            orbit.spin = 0.0;
        }
        turns.for_each(|(_, wheel)| orbit.distance = (orbit.distance * ZOOM_A_NOTCH.powf(wheel.0)).clamp(0.1, 1e6));
        orbit.yaw = (orbit.yaw + orbit.spin * seconds) % 360.0;

        let target = subject.0 + orbit.target;
        let eased = self
            .focus
            .filter(|_| orbit.ease > 0.0)
            .map(|focus| target.lerp(focus, f64::from(-seconds / orbit.ease).exp()));
        let viewpoint = orbit.viewpoint(*self.focus.insert(eased.unwrap_or(target)));
        task.post(ObjectId::SCENE, viewpoint);
        for (_, input) in task.events::<ButtonInput>().filter(|(_, input)| input.pressed) {
            let direction = viewpoint.direction_at(input.pointer, frame.size);
            task.send(ObjectId::SCENE, Click { button: input.button, origin: viewpoint.position, direction });
        }
        Ok(())
    }
}

impl Orbit {
    fn viewpoint(&self, focus: DVec3) -> Viewpoint {
        Viewpoint::orbiting(focus, self.distance, self.yaw, self.pitch, self.fov)
    }
}
