//! Shadows from lamps, bloom, the full-screen pass, and sounds and bursts that outlast their objects.

use purlin::Trial;
use purlin_interfaces::{BurstAt, SoundAt, Sprites};

use crate::support::*;

const NIGHT: &str = "systems.graphics = { sunlight = [0, 0, 0], ambient = 0, backdrop = [0, 0, 0] }\n";

fn passes(report: &purlin::Report) -> f64 {
    report.systems["graphics"].stats.get("passes").unwrap()
}

/// A floor seen from above, a lamp over its middle, and a post on each side of that.
fn yard(x: f64, light: &str) -> String {
    let post =
        |(dx, z)| format!("[[objects]]\ngeometry.position = [{}, 1, {z}]\ngraphics.size = [0.6, 2, 0.6]\n", x + dx);
    format!(
        "{NIGHT}[[objects]]\ngeometry.position = [{x}, 0, 0]\ngraphics.size = [30, 0.1, 30]\n\
        [[objects]]\ngeometry = {{ position = [{x}, 3, 0], rotation = [-90, 0, 0] }}\n\
        graphics = {{ size = [0.01, 0.01, 0.01], shadow = false, light = {{ intensity = 150, range = 30, {light} }} }}\n\
        [[objects]]\ncamera = {{ target = [{x}, 0, 0], distance = 15, yaw = 0, pitch = 90 }}\n"
    ) + &[(2.0, 0), (-2.0, 0), (0.0, 2), (0.0, -2)].map(post).concat()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_lamp_casts_shadows_every_way_if_it_is_asked_to_and_costs_no_pass_if_not() {
    for (x, kind) in [(0.0, "kind = 'point'"), (1e7, "kind = 'point'"), (0.0, "kind = 'spot', cone = [65, 70]")] {
        let (plain, without) = picture(engine(&yard(x, kind)).clocks(1));
        let with_shadows = || engine(&yard(x, &format!("{kind}, shadow = true"))).clocks(1);
        let (shaded, with) = picture(with_shadows());
        for (x, y) in [(112, 60), (48, 60), (80, 92), (80, 28)] {
            assert!(plain.get_pixel(x, y)[0] > 100 && shaded.get_pixel(x, y)[0] < 20, "{kind} at {x}, {y}");
        }
        // The open floor does not shade itself, also where two sides of the map meet.
        for (x, y) in (0..30).flat_map(|far| [(80 + far, 60 + far), (80 - far, 60 + far)]) {
            assert!(plain.get_pixel(x, y)[0].abs_diff(shaded.get_pixel(x, y)[0]) < 8, "{kind} at {x}, {y}");
        }
        let (off, switched_off) = picture(with_shadows().set("graphics.lamp_shadows", "0"));
        assert!(off == plain && passes(&switched_off) == passes(&without) && passes(&with) > passes(&without));
    }
}

fn ember(glow: f32) -> purlin::EngineBuilder {
    let scene = format!(
        "{NIGHT}[[objects]]\ngeometry = {{}}\ngraphics = {{ color = [1, 0, 0], glow = {glow} }}\n[[objects]]\ncamera = {{ yaw = 0, pitch = 0 }}"
    );
    engine(&scene).clocks(1)
}

#[test]
#[ignore = "needs a GPU adapter"]
fn only_what_is_brighter_than_white_blooms() {
    let beside = |glow, bloom: &str| {
        let (picture, report) = picture(ember(glow).set("graphics.bloom", bloom));
        (picture.get_pixel(92, 60)[0], passes(&report))
    };
    let [off, dim, bright, brighter] =
        [(8.0, "0"), (0.8, "0.5"), (8.0, "0.2"), (8.0, "1")].map(|(glow, bloom)| beside(glow, bloom));
    assert!(
        off.0 == 0 && dim.0 == 0 && bright.0 > 20 && brighter.0 > bright.0 + 20,
        "{off:?} {dim:?} {bright:?} {brighter:?}"
    );
    assert!(off.1 < dim.1);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_full_screen_pass_sees_the_picture_and_its_parameters_and_lies_under_the_interface() {
    let folder = tempfile::tempdir().unwrap();
    let shader = folder.path().join("post.wgsl");
    let with = |body: &str, builder: purlin::EngineBuilder| {
        std::fs::write(&shader, format!("fn post(pixel: Pixel) -> vec3f {{ return {body}; }}")).unwrap();
        picture(builder.set("graphics.post", &quoted(&shader))).0
    };
    let (plain, _) = picture(ember(0.5));
    let same = with("pixel.color", ember(0.5));
    assert!(plain.iter().zip(same.iter()).all(|(a, b)| a.abs_diff(*b) <= 1));
    let moved = with("color_at(pixel.uv - vec2f(40.0, 0.0) / pixel.size).grb", ember(0.5));
    assert!(moved.get_pixel(120, 60)[1] > 150 && moved.get_pixel(80, 60).0 == [0; 3]);

    let post = |engine: &mut Engine| {
        let panel = purlin_interfaces::Widget::panel(10.0, 10.0).colored([0.0, 1.0, 0.0, 1.0]);
        engine.host(|host| {
            host.post(ObjectId::SCENE, purlin_interfaces::ShaderParameters([0.0, 0.0, 1.0, 0.0].into()));
            host.post(ObjectId::SCENE, purlin_interfaces::Overlay(vec![panel]));
        })
    };
    let flooded = with("pixel.parameters.rgb", ember(0.5).clocks(3).on_frame_start(post));
    assert_eq!([(80, 60), (5, 5)].map(|(x, y)| flooded.get_pixel(x, y).0), [[0, 0, 255], [0, 255, 0]]);
    let alone = with("vec3f(f32(pixel.viewports), f32(pixel.player), 0.0)", ember(0.5));
    assert_eq!(alone.get_pixel(80, 60).0, [255, 0, 0]);
}

const FIRED: &str = "
    systems.audio.sounds.death = { sound = 'sounds/thud.wav', volume = 0.5 }
    systems.particles.bursts.death.kind = 'sparks'
";

#[test]
fn a_sound_at_a_place_is_heard_from_there_to_its_end() {
    let heard = |x: f64| {
        let fire = move |engine: &mut Engine| match engine.clock() {
            6 => engine.host(|host| host.send(ObjectId::SCENE, SoundAt::new("death", DVec3::X * x))),
            _ => Ok(()),
        };
        mixed(engine(FIRED).clocks(60).on_frame_start(fire))
    };
    let peaks = |mix: &[[f32; 2]]| [0, 1].map(|side| mix.iter().map(|it| it[side].abs()).fold(0.0, f32::max));
    let (right, far) = (heard(3.0), heard(-50.0));
    let [before, whole, tail] = [&right[..4000], &right, &right[19_000..]].map(peaks);
    assert!(before == [0.0; 2] && whole[1] > 2.0 * whole[0] && tail[1] > 0.0, "{before:?} {whole:?} {tail:?}");
    assert!((0.05..0.15).contains(&(peaks(&far)[0] / whole[1])));
}

#[test]
fn a_burst_at_a_place_is_seen_there_and_names_that_are_not_in_the_scene_are_reported() {
    let (mut trial, place) = (Trial::of(engine(FIRED)), DVec3::new(40.0, 5.0, -9.0));
    trial.send(ObjectId::SCENE, BurstAt::new("death", place, 25)).run(4);
    let sprites = &trial.get::<Sprites>(ObjectId::SCENE).unwrap().0;
    assert!(sprites.len() == 25 && sprites.iter().all(|sprite| sprite.position.distance(place) < 2.0));
    trial.send(ObjectId::SCENE, BurstAt::new("deaht", place, 1)).send(ObjectId::SCENE, SoundAt::new("boom", place));
    assert_says(trial.run(3).warnings().concat(), &["no burst is called `deaht`", "no sound is called `boom`"]);
    assert_says(engine("systems.audio.sounds.a.volume = 1").check().unwrap_err(), &["`sounds.a`", "needs a `sound`"]);
}
