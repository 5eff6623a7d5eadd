//! Small scenes of bodies, for the tests of physics.

pub use purlin::Trial;
pub use purlin_interfaces::glam::Quat;
pub use purlin_interfaces::*;

pub use crate::support::*;

pub const FLOOR: &str = "[[objects]]\nname = 'floor'\ngeometry.position = [0, -0.5, 0]\nphysics = { body = 'fixed', size = [200, 1, 200] }\n";
pub const WEIGHTLESS: &str = "[systems.physics]\ngravity = [0, 0, 0]\n";
pub const PERSON: &str = "body = 'character', size = [0.6, 1.8, 0.6]";

/// An object with more in its `geometry` table.
pub fn placed(name: &str, [x, y, z]: [f64; 3], geometry: &str, physics: &str) -> String {
    let more = if geometry.is_empty() { String::new() } else { format!(", {geometry}") };
    format!(
        "[[objects]]\nname = '{name}'\ngeometry = {{ position = [{x}, {y}, {z}]{more} }}\nphysics = {{ {physics} }}\n"
    )
}

pub fn body(name: &str, position: [f64; 3], physics: &str) -> String {
    placed(name, position, "", physics)
}

/// A fixed cuboid between two corners.
pub fn block(name: &str, low: [f64; 3], high: [f64; 3]) -> String {
    let (low, high) = (DVec3::from(low), DVec3::from(high));
    body(name, low.midpoint(high).into(), &format!("body = 'fixed', size = {}", high - low))
}

pub fn ball(width: f64) -> String {
    format!("shape = 'ball', size = [{width}, {width}, {width}]")
}

/// The keys of a fixed mesh: a line of points in X and Y, drawn out along Z in strips.
pub fn ribbon(line: &[[f64; 2]], zs: &[f64]) -> String {
    let points: Vec<_> = line.iter().flat_map(|&[x, y]| zs.iter().map(move |&z| [x, y, z])).collect();
    let corners = (1..line.len()).flat_map(|along| (1..zs.len()).map(move |across| along * zs.len() + across));
    let triangles: Vec<_> =
        corners.flat_map(|at| [[at - zs.len() - 1, at - zs.len(), at], [at - zs.len() - 1, at, at - 1]]).collect();
    format!("body = 'fixed', shape = 'mesh', points = {points:?}, triangles = {triangles:?}")
}

pub fn yard_at(clock_hz: u32, parts: &[&str]) -> Trial {
    Trial::of(engine(&format!("scheduler.clock_hz = {clock_hz}\n{}", parts.concat())).threads(1))
}

pub fn yard(parts: &[&str]) -> Trial {
    Trial::of(engine(&parts.concat()).threads(1))
}

pub fn value<T: Value>(trial: &Trial, name: &str) -> T {
    trial.get::<T>(ObjectId::named(name)).unwrap().clone()
}

pub fn velocity(trial: &Trial, name: &str) -> Vec3 {
    value::<Velocity>(trial, name).0
}

/// What physics has sent an object in the last run.
pub fn told<E: Event>(trial: &Trial, name: &str) -> Vec<E> {
    trial.sent("physics").into_iter().filter(|(to, _)| *to == name.into()).map(|(_, event)| event).collect()
}

/// The cases of a sweep that went wrong, so that one run shows them all.
#[derive(Default)]
pub struct Sweep(Vec<String>, usize);

impl Sweep {
    pub fn expect(&mut self, holds: bool, case: impl std::fmt::Debug) {
        self.0.extend((!holds).then(|| format!("{case:?}")));
        self.1 += 1;
    }

    #[track_caller]
    pub fn finish(self) {
        assert!(self.1 > 0 && self.0.is_empty(), "{} of {} fail:\n{}", self.0.len(), self.1, self.0.join("\n"));
    }
}

/// Every pair of an item of one list and an item of another.
pub fn pairs<A: Copy, B: Copy>(first: &[A], second: &[B]) -> Vec<(A, B)> {
    first.iter().flat_map(|&one| second.iter().map(move |&other| (one, other))).collect()
}

/// Asks for the service that answers rays.
pub struct Asker;

impl System for Asker {
    const NAME: &str = "asker";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.needs::<dyn Bodies>();
        Ok(Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}
