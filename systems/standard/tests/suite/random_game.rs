//! Games made up from a seed, which use all that a save must hold.

use std::fmt::Write;
use std::sync::Arc;

use purlin::{EngineBuilder, Rng};
use purlin_interfaces::{
    Actions, Bodies, Contact, Driving, Filter, Force, Goal, Gravity, Impact, Impulse, Join, Joint, JointBroken,
    JointKind, Jump, Layer, Layers, LocalPosition, Motor, Neighbours, Overlap, Parent, SetMotor, Unjoin,
};
use purlin_interfaces::{Position, Stride, Teleport, Velocity};

use crate::support::*;

const MAP: &str = "type octile\nheight 4\nwidth 5\nmap\n.....\n.@T..\n...@.\n.....\n";
/// The scene's own bodies, and the names under which the director makes more.
const BODIES: usize = 12;
const GUESTS: usize = 4;

/// A hash of all that a system has seen, so that any difference shows in the state.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Digest(u64);

impl Value for Digest {
    const NAME: &str = "digest";
}

impl Digest {
    fn add(&mut self, seen: impl std::fmt::Debug) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(format!("{seen:?}").as_bytes(), self.0);
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.below(items.len())]
}

fn place(rng: &mut Rng) -> Vec3 {
    Vec3::new(rng.range(-2.0..2.0), rng.range(0.6..2.5), rng.range(-2.0..2.0))
}

/// It need not exist.
fn someone(rng: &mut Rng) -> ObjectId {
    let at = rng.below(BODIES + GUESTS);
    ObjectId::named(&if at < BODIES { format!("body {at}") } else { format!("guest {}", at - BODIES) })
}

/// Creates, removes and rearranges objects, edits settings and changes scenes.
struct Director;

impl System for Director {
    const NAME: &str = "director";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Parent>().posts::<Gravity>().posts::<Velocity>().sends::<Teleport>();
        setup
            .posts::<Goal>()
            .posts::<Layers>()
            .posts::<Force>()
            .posts::<Driving>()
            .posts::<LocalPosition>()
            .sends::<Join>()
            .sends::<Unjoin>()
            .sends::<SetMotor>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (mut rng, guest) = (task.rng().clone(), format!("guest {}", task.clock() as usize / 3 % GUESTS));
        let (id, rng) = (someone(&mut rng), &mut rng);
        let body = ObjectDef::from_prefab("guest").set("geometry.position", place(rng));
        let is_menu = task.variable("is_menu")?;
        match rng.below(30) {
            _ if is_menu && task.clock() >= 2 => task.request(Request::Back),
            _ if is_menu => {}
            0..5 if !task.exists(ObjectId::named(&guest)) => _ = task.create_as(&guest, body.name(&guest)),
            5 => {
                _ = task.create(body.set("physics.joints", [serde_json::json!({ "to": "body 0", "break_force": 2e4 })]))
            }
            6 | 7 => task.remove(id),
            8 => task.send(id, Teleport::to(place(rng).as_dvec3() * pick(rng, &[1.0, 1.0, 700.0]))),
            9 => task.post("lamp".into(), Parent(id)),
            10 => task.extend(id, ObjectDef::new().set("physics.shape", "ball")),
            11 => task.post(id, Velocity(place(rng))),
            12 if rng.chance(0.3) => task.post(ObjectId::SCENE, Gravity(-place(rng) * 4.0)),
            13 => task.set("physics.substeps", 2 + rng.below(3)),
            14 if rng.chance(0.3) => task.request(Request::Cover("menu".into())),
            15 if rng.chance(0.05) => task.request(Request::Restart),
            16 => task.post(id, Force(place(rng) * 99.0)),
            17 => task.post(id, Driving::new(1.0, 0.5, 0.0)),
            18 => task.send(id, Join(Joint::new(pick(rng, &[JointKind::Hinge, JointKind::Rope]), "lamp".into()))),
            19 => task.send(id, Unjoin(someone(rng))),
            20 => task.send(id, SetMotor::new("lamp".into(), Motor::at_speed(90.0))),
            21 => task.post("lamp".into(), LocalPosition(place(rng).as_dvec3() / 2.0)),
            22 => _ = task.create(ObjectDef::from_prefab("walker").set("geometry.position", place(rng))),
            23 | 24 => task.amend(id, ObjectDef::new().set("physics.friction", rng.range(0.0..1.0))),
            25 => task.post("walker".into(), Goal::Object(id)),
            26 => task
                .post("walker".into(), Layers(vec![Layer::of("run"), Layer::of(pick(rng, &["swing", "dash"])).once()])),
            27 => task.amend("walker".into(), ObjectDef::new().set("navigation.speed", 5).set("animator.clip", "idle")),
            28 if rng.chance(0.3) => task.remove("walker".into()),
            _ => {}
        }
        Ok(())
    }
}

struct Omen(u64);

impl Service for Omen {
    const NAME: &str = "omen";
}

/// Offers a service and posts on anyone, until it fails.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Oracle {
    fails_at: u64,
    omen: u64,
}

impl System for Oracle {
    const NAME: &str = "oracle";
    const ESSENTIAL: bool = false;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.offers::<Omen>().posts::<Digest>().posts::<Stride>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.omen = task.rng().below(1000) as u64;
        task.publish(Arc::new(Omen(self.omen)));
        for _ in 0..6 {
            let (id, stride) = (someone(task.rng()), place(task.rng()) * task.rng().below(2) as f32);
            task.post(id, Digest(self.omen));
            task.post(id, Stride(stride));
        }
        if task.clock() < self.fails_at { Ok(()) } else { Err(Error::new("it has seen enough")) }
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(self)
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        *self = saved.read()?;
        task.publish(Arc::new(Omen(self.omen)));
        Ok(())
    }
}

/// Notes all that it hears and is answered, and pushes things about.
struct Witness;

impl System for Witness {
    const NAME: &str = "witness";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup
            .needs::<Omen>()
            .needs::<dyn Neighbours>()
            .needs::<dyn Bodies>()
            .posts::<Digest>()
            .observes_all::<Digest>()
            .observes_all::<Position>();
        setup.receives_all::<Impact>().receives_all::<Overlap>().receives_all::<JointBroken>().reads::<Actions>();
        setup.receives_all::<Contact>().sends::<Impulse>().sends::<Jump>();
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let mut digest: Digest = task.get(ObjectId::SCENE).cloned().unwrap_or_default();
        let (id, from) = (someone(task.rng()), place(task.rng()));
        digest.add((task.service::<Omen>().map(|omen| omen.0), task.get::<Actions>(ObjectId::SCENE)));
        digest.add(
            task.service::<dyn Bodies>()
                .map(|bodies| bodies.cast_ray(from.as_dvec3(), Vec3::NEG_Y * 9.0, Filter::default())),
        );
        digest.add(task.service::<dyn Neighbours>().map(|near| near.within(from.as_dvec3(), 2.0)));
        task.changed::<Position>().for_each(|(id, _)| digest.add(id));
        task.changed::<Digest>().for_each(|(id, other)| digest.add((id, other.0)));
        task.events::<Impact>().for_each(|event| digest.add(event));
        task.events::<Contact>().for_each(|event| digest.add(event));
        task.events::<Overlap>().for_each(|event| digest.add(event));
        task.events::<JointBroken>().for_each(|event| digest.add(event));
        match task.rng().below(12) {
            0 => task.send(id, Impulse(from * 300.0)),
            1 => task.send(id, Jump(2.0)),
            2..6 => task.post(id, digest.clone()),
            _ => {}
        }
        task.post(ObjectId::SCENE, digest);
        Ok(())
    }
}

/// A frame system that moves what it has made in `init`.
struct Cursor(ObjectId);

impl System for Cursor {
    const NAME: &str = "cursor";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Position>();
        Ok(Self(ObjectId::SCENE))
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.0 = task.create(ObjectDef::new().with("geometry").set("physics.body", "kinematic"));
        task.create_as("body 11", ObjectDef::from_prefab("guest").set("geometry.position", [3, 1, 3]));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.post(self.0, Position(DVec3::new(-4.0 + 0.03 * (task.clock() % 50) as f64, 0.5, 0.0)));
        Ok(())
    }
}

fn scene_text(seed: u64) -> String {
    let rng = &mut Rng::new(seed);
    let mut cadence = |most: usize| {
        let every = 1 + rng.below(most);
        format!("every = {every}, lag = {}, priority = {}", rng.below(every), rng.below(200) as i32 - 100)
    };
    let [physics, geometry, director, oracle, witness, routing, flocking] = [2, 2, 3, 6, 2, 5, 3].map(&mut cadence);
    let [navigation, animator, neighbours] = [6, 2, 2].map(&mut cadence);
    let mut text = format!(
        r#"seed = {seed}
        variables.is_menu = false
        [systems]
        physics = {{ {physics} }}
        geometry = {{ {geometry} }}
        director = {{ {director} }}
        oracle = {{ {oracle}, fails_at = {}, before = {} }}
        witness = {{ {witness} }}
        routing = {{ {routing}, map = "yard.map" }}
        flocking = {{ {flocking}, extent = 16 }}
        navigation = {{ {navigation} }}
        animator = {{ {animator} }}
        neighbours = {{ {neighbours} }}
        input.actions.jump = ["Space"]
        cursor = {{}}
        [prefabs]
        guest = {{ geometry = {{}}, physics.size = [0.5, 0.5, 0.5] }}
        [prefabs.walker]
        navigation.goal.point = [3, 0, 3]
        animator = {{ model = "figure.glb", clip = "run", root_motion = "hips", attach.hand = "grip" }}
        children.grip.children.club.physics = {{ body = "kinematic", size = [0.1, 0.1, 0.6] }}
        [[objects]]
        name = "walker"
        prefab = "walker"
        geometry.position = [-3, 0, -3]
        [[objects]]
        geometry.position = [0, -0.5, 0]
        physics = {{ body = "fixed", size = [40, 1, 40] }}
        [[objects]]
        geometry = {{}}
        physics = {{ body = "fixed", shape = "mesh", points = [[-3, 0, -3], [3, 0.1, -3], [0, 0.3, 0], [0, 0, 3]], triangles = [[0, 2, 1], [0, 3, 2], [1, 2, 3]] }}
        [[objects]]
        name = "lamp"
        geometry = {{ parent = "body 1", position = [0, 1, 0] }}
        physics = {{ body = "fixed", size = [0.2, 0.2, 0.2], contacts = true }}
        [[objects]]
        count = 3
        geometry.position = [0.5, 0, 0.5]
        flocking = {{}}
        routing = {{ directions = true, wander = 0.1 }}
        "#,
        rng.below(160),
        pick(rng, &["[]", "'witness'"]),
    );
    // The cursor makes the last one.
    for at in 0..BODIES - 1 {
        let mut body = pick(
            rng,
            &[
                "size = [0.6, 0.4, 0.5]",
                "size = [1.5, 0.2, 0.3]",
                "shape = 'ball', fast = true, velocity = [9, 0, 0], size = [0.3, 0.3, 0.3]",
                "shape = 'capsule', size = [0.3, 0.9, 0.3]",
                "points = [[0, 0, 0], [0.6, 0, 0], [0, 0.6, 0], [0, 0, 0.6]]",
                "body = 'character', size = [0.5, 1.2, 0.5]",
                "body = 'kinematic', velocity = [0.5, 0, 0], size = [1, 0.2, 1]",
                "body = 'fixed', sensor = true, size = [2, 2, 2]",
                "contacts = true, mass = 90, shapes = [{ shape = 'cylinder', size = [0.6, 0.3, 0.6] }, { size = [0.3, 0.3, 0.3], offset = [0.4, 0, 0] }]",
                "gravity = [0, 0, 0], velocity = [0.02, 0, 0], size = [0.3, 0.3, 0.3], lock_rotation = ['x']",
                "body = 'kinematic', angular_velocity = [0, 90, 0], size = [2, 0.4, 0.2]",
                "size = [0.8, 0.2, 1.2], vehicle.wheels = [{ position = [0, -0.2, -0.5], radius = 0.2, steers = true }, { position = [0, -0.2, 0.5], radius = 0.2, drives = true }]",
            ],
        )
        .to_owned();
        if at > 0 && rng.chance(0.5) {
            let kinds = [
                "'fixed'",
                "'hinge'",
                "'hinge', limits = [-200, 400], motor.speed = 500",
                "'ball'",
                "'ball', cone = 40, limits = [-20, 20]",
                "'slider'",
                "'rope'",
                "'spring', stiffness = 900",
            ];
            let (kind, force) = (pick(rng, &kinds), pick(rng, &[1e3, 1e4, 1e5]));
            write!(body, ", joints = [{{ to = 'body {}', kind = {kind}, break_force = {force} }}]", rng.below(at))
                .unwrap();
        }
        writeln!(text, "[[objects]]\nname = 'body {at}'\ngeometry.position = {}\nphysics = {{ {body} }}", place(rng))
            .unwrap();
    }
    text
}

pub struct RandomGame {
    pub folder: tempfile::TempDir,
}

impl RandomGame {
    pub fn new(seed: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("game.toml"), scene_text(seed)).unwrap();
        std::fs::write(folder.path().join("yard.map"), MAP).unwrap();
        std::fs::copy(assets().join("models/figure.glb"), folder.path().join("figure.glb")).unwrap();
        Self { folder }
    }

    pub fn builder(&self) -> EngineBuilder {
        let registry = purlin_standard::registry().system::<Director>().system::<Oracle>().system::<Witness>();
        let menu = Scene::new().with("director").set("is_menu", true);
        let builder = engine_for(registry.system::<Cursor>(), "").other_scene("menu", menu);
        builder.scene(Scene::file(self.folder.path().join("game.toml"))).threads(1)
    }
}
