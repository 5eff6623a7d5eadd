//! The `Bodies` service, which is brought up to date by what changed, against arithmetic on positions.

use purlin::{Rng, Trial};
use purlin_interfaces::{Bodies, Filter, Position, Probe, Stride, Teleport, Velocity};

use crate::support::*;

/// Every body here is a ball of this radius.
const RADIUS: f64 = 0.5;
const SIDE: f32 = 30.0;
/// Answers that are this close to a border may fall on either side.
const SLACK: f64 = 0.01;

fn somewhere(rng: &mut Rng) -> DVec3 {
    Vec3::from([(); 3].map(|()| rng.range(-SIDE..SIDE) / 2.0)).into()
}

fn ball(body: &str, rng: &mut Rng, middle: DVec3) -> ObjectDef {
    let ball = ObjectDef::new().set("geometry.position", middle + somewhere(rng)).set("physics.shape", "ball");
    ball.set("physics.body", body).set("physics.velocity", somewhere(rng) / 4.0)
}

/// Checks the service as of its issue. With a lag it holds that snapshot while physics goes on.
struct Auditor<const LAGS: bool>;

impl<const LAGS: bool> System for Auditor<LAGS> {
    const NAME: &str = if LAGS { "slow_auditor" } else { "auditor" };
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.needs::<dyn Bodies>().reads::<Position>().after("geometry").every(if LAGS { 7 } else { 1 });
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let Some(bodies) = task.service::<dyn Bodies>() else { return Ok(()) };
        let balls: Vec<(ObjectId, DVec3)> = task.iter::<&Position>().map(|(id, position)| (id, position.0)).collect();
        for _ in 0..balls.len().min(30) {
            let place = balls[task.rng().below(balls.len())].1 + somewhere(task.rng()) / 10.0;
            let gaps = || balls.iter().map(|(id, middle)| (*id, middle.distance(place) - RADIUS));
            let mut found = Vec::new();
            bodies.overlap(Probe::Ball(3.0), place, Filter::default(), &mut |id| found.push(id));
            for (id, gap) in gaps().filter(|(_, gap)| (gap - 3.0).abs() > SLACK) {
                assert_eq!(found.contains(&id), gap < 3.0, "{id} is {gap} m off at clock {}", task.clock());
            }
            assert!(found.iter().all(|&id| task.exists(id)), "one that is gone was found at clock {}", task.clock());

            let nearest = gaps().map(|(_, gap)| gap).fold(f64::MAX, f64::min);
            let closest = bodies.closest_point(place, 100.0, Filter::default()).unwrap();
            assert!((f64::from(closest.distance).max(0.0) - nearest.max(0.0)).abs() < SLACK, "{closest:?} {nearest}");
            // The way to the nearest ball is free of all others.
            let way = (closest.point - place).as_vec3() * 3.0;
            for (probe, radius) in [(None, 0.0), (Some(Probe::Ball(0.2)), 0.2)].into_iter().filter(|_| nearest > 0.3) {
                let hit = match probe {
                    Some(probe) => bodies.cast_shape(probe, place, way, Filter::default()),
                    None => bodies.cast_ray(place, way, Filter::default()),
                };
                assert!((f64::from(hit.unwrap().distance) + radius - nearest).abs() < SLACK, "{hit:?} {nearest}");
            }
        }
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Ok(Saved::nothing())
    }
}

fn audited(scene: Scene) -> purlin::EngineBuilder {
    let registry = purlin_standard::registry().system::<Auditor<false>>().system::<Auditor<true>>();
    engine_for(registry, "").scene(scene.set("physics.gravity", [0, 0, 0]).with("auditor").with("slow_auditor"))
}

#[test]
fn answers_follow_whatever_comes_goes_or_moves_whether_few_or_many_do() {
    for (seed, fixed, dynamic, mode) in [
        (1, 600, 5, Mode::FreeStep),
        (2, 600, 5, Mode::LockStep),
        (3, 50, 200, Mode::FreeStep),
        (4, 0, 2, Mode::LockStep),
    ] {
        let (mut rng, middle) = (Rng::new(seed), DVec3::ZERO);
        let bodies = std::iter::repeat_n("fixed", fixed).chain(std::iter::repeat_n("dynamic", dynamic));
        let scene =
            bodies.chain(["kinematic"; 2]).fold(Scene::new(), |scene, body| scene.object(ball(body, &mut rng, middle)));
        let hero = ball("character", &mut rng, middle).name("hero").value(Stride(Vec3::X));
        let mut engine = audited(scene.object(hero)).mode(mode).build().unwrap();
        for clock in 0..150 {
            let meddle = |host: &mut Task<purlin::Host>| {
                let hero = ObjectId::named("hero");
                let others: Vec<ObjectId> =
                    host.iter::<&Position>().map(|(id, _)| id).filter(|&id| id != hero).collect();
                let victim = others[rng.below(others.len())];
                match rng.below(8) {
                    // The origin follows the character.
                    _ if clock == 60 => host.send(hero, Teleport::to(DVec3::X * 700.0)),
                    _ if clock == 90 => (0..80).for_each(|_| _ = host.create(ball("fixed", &mut rng, middle))),
                    0 if others.len() > 2 => host.remove(victim),
                    1 => _ = host.create(ball(["fixed", "dynamic"][rng.below(2)], &mut rng, middle)),
                    2 => host.send(victim, Teleport::to(somewhere(&mut rng))),
                    3 => host.post(victim, Position(somewhere(&mut rng))),
                    4 => host.post(victim, Velocity(somewhere(&mut rng).as_vec3() / 4.0)),
                    _ => {}
                }
            };
            engine.host(meddle).unwrap();
            engine.step().unwrap();
        }
        assert_eq!(engine.report().systems["auditor"].updates, 150);
    }
}

#[test]
fn ties_and_the_order_of_overlaps_are_the_same_however_the_bodies_got_there() {
    let answers = |detours: u64| {
        let twin =
            |at| ObjectDef::named(&format!("twin {at}")).set("physics.body", "fixed").set("physics.shape", "ball");
        let (mut rng, far) = (Rng::new(5), DVec3::X * 100.0);
        let scene = (0..6).map(twin).fold(Scene::new(), |scene, twin| scene.object(twin.with("geometry")));
        let scene = (0..400).fold(scene, |scene, _| scene.object(ball("fixed", &mut rng, far)));
        let (mut trial, mut rng) = (Trial::of(audited(scene)), Rng::new(detours));
        for _ in 0..detours {
            let twin = ObjectId::named(&format!("twin {}", rng.below(6)));
            trial
                .run(1)
                .send(twin, Teleport::to(far + somewhere(&mut rng)))
                .run(2)
                .send(twin, Teleport::to(DVec3::ZERO));
        }
        let ask = |host: &mut Task<purlin::Host>| {
            let (bodies, all, from) = (host.service::<dyn Bodies>().unwrap(), Filter::default(), DVec3::Y * 3.0);
            let hits = [
                bodies.cast_ray(from, Vec3::Y * -9.0, all),
                bodies.cast_shape(Probe::Ball(0.1), from, Vec3::Y * -9.0, all),
                bodies.closest_point(from, 9.0, all),
            ];
            let mut found: Vec<ObjectId> = hits.map(|hit| hit.unwrap().object).into();
            bodies.overlap(Probe::Ball(1.0), DVec3::ZERO, all, &mut |id| found.push(id));
            found
        };
        trial.run(2).host(ask).unwrap()
    };
    let plain = answers(0);
    assert_eq!(plain.len(), 3 + 6);
    (1..12).for_each(|detours| assert_eq!(answers(detours), plain, "after {detours} detours"));
}
