//! The player, who drives, walks or flies. Until a key is pressed, the car drives up the avenue.

use purlin::math;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec3, Quat, Vec3};
use purlin_interfaces::{
    Action, Actions, Arrived, Driving, Gate, Grounded, Heading, Jump, LocalOrientation, LocalPosition, NewGame,
    Orientation, Position, Stride, Teleport, Velocity, Wheels,
};

use crate::hall::{DOORSTEP, LOOKOUT};
use crate::museum;

/// Prefabs of the scene, each with one for its camera.
const WAYS: [&str; 3] = ["car", "walker", "flier"];
/// The car stops by itself this far short of the middle.
const PARKING: f64 = 42.0;
/// The objects that show the car's wheels.
const WHEELS: [&str; 4] = ["wheel 0", "wheel 1", "wheel 2", "wheel 3"];

pub fn cast(scene: Scene, start: DVec3, has_hall: bool) -> Scene {
    let player = ObjectDef::from_prefab("car").name("player").set("geometry.position", start + DVec3::Y * 0.75);
    let camera = ObjectDef::from_prefab("car_camera").name("camera");
    scene.object(player).object(camera).set("streamer.focus", "player").set("player.has_hall", has_hall)
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Player {
    has_hall: bool,
    way: usize,
    /// How far the car's wheel is turned, from −1 to 1.
    steer: f32,
    has_taken_over: bool,
}

impl System for Player {
    const NAME: &str = "player";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup
            .receives::<Action>()
            .reads::<Actions>()
            .reads::<Heading>()
            .reads::<Position>()
            .reads::<Grounded>()
            .reads::<Wheels>()
            .reads::<Arrived>();
        setup
            .posts::<Velocity>()
            .posts::<Orientation>()
            .posts::<Stride>()
            .posts::<Driving>()
            .posts::<LocalPosition>()
            .posts::<LocalOrientation>()
            .posts::<Gate>()
            .sends::<Jump>()
            .sends::<NewGame>()
            .sends::<Teleport>();
        setup.before("physics").settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let Some(id) = task.find("player") else { return Ok(()) };
        let (idle, view) = (Actions::default(), task.get::<Heading>(ObjectId::SCENE).copied().unwrap_or(Heading(0.0)));
        let actions = task.get::<Actions>(ObjectId::SCENE).unwrap_or(&idle);
        let [right, ahead, up] = ["right", "ahead", "up"].map(|axis| actions.axis(0, axis));
        self.has_taken_over |= *actions != idle;
        for (_, action) in task.events::<Action>() {
            match () {
                () if action.is("change") => self.change_to((self.way + 1) % WAYS.len(), id, view, task),
                () if action.is("jump") && task.get(id) == Some(&Grounded(true)) => task.send(id, Jump(5.0)),
                // A teleport is announced, and takes place when its far end is in.
                () if action.is("tower") && self.has_hall => task.post(id, Gate(LOOKOUT)),
                () if action.is("hall") && self.has_hall => task.post(id, Gate(DOORSTEP)),
                () if action.is("museum") && self.has_hall => task.post(id, Gate(museum::DOORSTEP)),
                () if action.is("new_game") => task.send(ObjectId::SCENE, NewGame::default()),
                () => {}
            }
        }
        if let Some(&Gate(place)) = task.get::<Gate>(id).filter(|gate| task.get(id) == Some(&Arrived(gate.0))) {
            task.clear::<Gate>(id);
            task.send(id, Teleport::to(place));
            self.change_to(1, id, view, task);
        }
        match WAYS[self.way] {
            "car" => {
                self.drive(id, right, ahead, task);
                show_wheels(id, task);
            }
            "walker" => task.post(id, Stride(view.way(right, ahead) * 5.0)),
            _ => {
                task.post(id, Stride(view.way(right, ahead) * 40.0));
                task.post(id, Velocity(Vec3::Y * (up * 20.0 + 9.81 * task.delta_secs())));
                task.post(id, Orientation(Quat::from_rotation_y(view.0.to_radians())));
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(self)
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        *self = saved.read()?;
        Ok(())
    }
}

impl Player {
    fn change_to(&mut self, way: usize, id: ObjectId, view: Heading, task: &mut Task<Self>) {
        (self.way, self.steer, self.has_taken_over) = (way, 0.0, true);
        for name in WHEELS {
            if let Some(wheel) = task.find(name) {
                task.remove(wheel);
            }
        }
        task.post(id, Orientation(Quat::from_rotation_y(view.0.to_radians())));
        task.extend(id, ObjectDef::from_prefab(WAYS[way]));
        let camera = ObjectDef::from_prefab(&format!("{}_camera", WAYS[way]));
        task.extend(ObjectId::named("camera"), camera.set("camera.yaw", if way == 0 { 0.0 } else { view.0 }));
    }

    fn drive(&mut self, id: ObjectId, right: f32, ahead: f32, task: &mut Task<Self>) {
        let forwards = task.get::<Orientation>(id).copied().unwrap_or_default().0 * Vec3::NEG_Z;
        let speed = task.get::<Velocity>(id).map_or(0.0, |velocity| velocity.0.dot(forwards));
        let is_far = task.get::<Position>(id).is_some_and(|position| position.0.z > PARKING);
        let wanted = if self.has_taken_over { ahead * 30.0 } else { 12.0 * f32::from(self.has_hall && is_far) };
        // A key is all or nothing, so the wheel turns by degrees, and less far at speed.
        let most = 4.0 * task.delta_secs();
        self.steer += (right / (1.0 + math::powi(speed / 9.0, 2)) - self.steer).clamp(-most, most);
        let must_brake = wanted == 0.0 || wanted * speed < -1.0;
        let throttle = if must_brake { 0.0 } else { (wanted - speed).clamp(-1.0, 1.0) };
        task.post(id, Driving::new(throttle, self.steer, f32::from(must_brake)));
    }
}

fn show_wheels(car: ObjectId, task: &mut Task<Player>) {
    // A cylinder stands along Y, and a wheel rolls about X.
    let on_its_side = Quat::from_rotation_z(std::f32::consts::FRAC_PI_2);
    for (name, pose) in WHEELS.into_iter().zip(task.get::<Wheels>(car).into_iter().flat_map(|wheels| &wheels.0)) {
        let wheel = task.find(name).unwrap_or_else(|| task.create_as(name, ObjectDef::from_prefab("wheel").name(name)));
        task.post(wheel, LocalPosition(pose.position.as_dvec3()));
        task.post(wheel, LocalOrientation(pose.orientation * on_its_side));
    }
}
