//! Lights, materials and what other systems post to be drawn, checked by pixels.

use std::sync::Arc;

use purlin_interfaces::{Line, Lines, Sprite, Sprites, Triangles, Vertex, Vertices};
use serde_json::json;

use crate::support::*;

/// A scene that is seen from +Z, with a metre about 16 pixels wide at z = 0, against a black sky.
fn seen(settings: &str, objects: &str) -> purlin::EngineBuilder {
    let camera = "[[objects]]\ncamera = { distance = 8, yaw = 0, pitch = 0 }";
    engine(&format!(
        "[systems.graphics]\nsky = [0, 0, 0]\nhaze = [0, 0, 0]\nsun = [0, 0, 1]\n{settings}\n{camera}\n{objects}"
    ))
    .clocks(1)
}

fn at(picture: &image::RgbImage, x: f32, y: f32) -> [u8; 3] {
    picture.get_pixel((80.0 + 16.08 * x) as u32, (60.0 - 16.08 * y) as u32).0
}

fn sheet(x: f32, z: f32, look: &str) -> String {
    format!("[[objects]]\ngeometry.position = [{x}, 0, {z}]\ngraphics = {{ size = [2, 2, 0.01], {look} }}\n")
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_point_light_fades_with_distance_and_a_spot_keeps_to_its_cone() {
    let lit = |light: &str| {
        let wall = format!(
            "[[objects]]\ngeometry = {{}}\ngraphics.size = [12, 9, 0.01]\n[[objects]]\ngeometry.position = [0, 0, 2]\ngraphics.light = {{ {light} }}"
        );
        let (picture, _) = picture(seen("sunlight = [0, 0, 0]", &wall));
        [0.0, 0.6, 2.0, 4.0].map(|x| at(&picture, x, 0.0))
    };
    let (point, spot) = (lit("color = [1, 0, 0], intensity = 8"), lit("kind = 'spot', intensity = 8, cone = [20, 25]"));
    assert!(
        point.is_sorted_by(|a, b| a[0] > b[0]) && point[0][0] > 190 && point[3][0] > 30 && point[0][2] == 0,
        "{point:?}"
    );
    assert!(spot[1][2] > 170 && spot[2] == [0; 3], "{spot:?}");
}

#[test]
#[ignore = "needs a GPU adapter"]
fn what_is_blended_is_sorted_and_fog_glow_exposure_and_msaa_show() {
    let objects = [
        sheet(0.0, 0.2, "color = [1, 0, 0], opacity = 0.5"),
        sheet(0.0, 0.1, "color = [0, 1, 0], opacity = 0.5"),
        sheet(3.0, 0.0, "color = [0, 0, 0.2]"),
    ];
    let (clear, _) = picture(seen("shadow_range = 0", &objects.concat()));
    let [red, green, _] = at(&clear, 0.0, 0.0);
    assert!(red > green + 30 && green > 100, "the nearer one counts for more: {red} {green}");
    let blue = |settings| at(&picture(seen(settings, &objects[2])).0, 3.0, 0.0)[2];
    let [plain, foggy, bright, dark] = ["", "fog = 11", "exposure = 3", "sunlight = [0, 0, 0]"].map(blue);
    assert!(foggy + 30 < plain && bright > plain + 50 && dark == 0, "{plain} {foggy} {bright} {dark}");

    let tilted = "[[objects]]\ngeometry.rotation = [0, 0, 20]\ngraphics = { size = [4, 4, 0.01], glow = 0.5 }";
    let shades = |settings| {
        picture(seen(settings, tilted)).0.pixels().map(|pixel| pixel.0).collect::<std::collections::BTreeSet<_>>().len()
    };
    let [hard, soft] = ["sunlight = [0, 0, 0]", "sunlight = [0, 0, 0]\nmsaa = true"].map(shades);
    assert!(hard == 2 && soft >= 4, "{hard} {soft}");
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_model_has_its_own_lamp_a_second_set_of_coordinates_and_an_unlit_material() {
    let folder = tempfile::tempdir().unwrap();
    image::RgbImage::from_fn(2, 1, |x, _| image::Rgb([255 - 255 * x as u8, 255 * x as u8, 0]))
        .save(folder.path().join("two.png"))
        .unwrap();
    let primitive = |material| json!({ "primitives": [{ "attributes": { "POSITION": 0, "TEXCOORD_0": 1, "TEXCOORD_1": 2 }, "material": material }] });
    let model = json!({
        "nodes": [{ "mesh": 0, "translation": [-3, 0, 0] }, { "mesh": 1 }, { "mesh": 2, "translation": [3, 0, 0] },
            { "translation": [3, 0, 1], "extensions": { "KHR_lights_punctual": { "light": 0 } } }],
        "meshes": [primitive(0), primitive(1), primitive(2)],
        "materials": [
            { "pbrMetallicRoughness": { "baseColorFactor": [0.2159, 0, 1, 1] }, "extensions": { "KHR_materials_unlit": {} } },
            { "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } }, "emissiveTexture": { "index": 0, "texCoord": 1 }, "emissiveFactor": [0.1, 0.1, 0.1],
                "extensions": { "KHR_materials_emissive_strength": { "emissiveStrength": 5 } } },
            { "pbrMetallicRoughness": { "metallicFactor": 0 } }],
        "textures": [{ "source": 0 }], "images": [{ "uri": "two.png" }],
        "extensions": { "KHR_lights_punctual": { "lights": [{ "type": "point", "color": [0, 0, 1], "intensity": 2, "range": 1.8 }] } },
    });
    let path = gltf(folder.path(), "three", &[("VEC3", &SQUARE), ("VEC2", &[0.25; 12]), ("VEC2", &[0.75; 12])], model);
    let (picture, _) = picture(seen(
        "sunlight = [0, 0, 0]",
        &format!("[[objects]]\ngeometry = {{}}\ngraphics.model = {}", quoted(&path)),
    ));
    let [unlit, glowing, lit] = [-3.0, 0.0, 3.0].map(|x| at(&picture, x, 0.0));
    assert!(
        unlit == [128, 0, 255] && glowing[0] == 0 && glowing[1].abs_diff(188) < 3 && lit[0] == 0 && lit[2] > 180,
        "{unlit:?} {glowing:?} {lit:?}"
    );
}

#[test]
#[ignore = "needs a GPU adapter"]
fn posted_meshes_deform_and_lines_sprites_images_and_buttons_are_drawn() {
    let widgets = "[{ kind.image = ['textures/wood.png', [20, 20]] }, { kind.button = ['', [20, 20]], anchor = [1, 0], color = [1, 0, 1, 1] }]";
    let objects = format!(
        "[systems.interface]\n[[objects]]\nname = 'cloth'\ngeometry = {{}}\ngraphics.color = [0, 1, 0]\nvalues.overlay = {widgets}"
    );
    let post = |engine: &mut Engine| {
        let (cloth, x) = (ObjectId::named("cloth"), engine.clock() as f32 - 3.0);
        engine.host(|host| {
            host.post(
                cloth,
                Vertices(Arc::new(
                    [[x - 1.0, -1.0], [x + 1.0, -1.0], [x, 1.0]].map(|[x, y]| Vertex::at(Vec3::new(x, y, 0.0))).into(),
                )),
            );
            if host.clock() == 0 {
                host.post(cloth, Triangles(Arc::new(vec![[0, 1, 2]])));
                host.post(
                    cloth,
                    Lines(Arc::new(vec![Line {
                        ends: [-4.0, 4.0].map(|x| DVec3::new(x, 2.02, 0.0)),
                        color: [1.0, 1.0, 0.0, 1.0],
                    }])),
                );
                host.post(
                    ObjectId::SCENE,
                    Sprites(Arc::new(vec![Sprite {
                        position: DVec3::NEG_Y * 2.5,
                        radius: 1.0,
                        color: [0.0, 0.0, 1.0, 0.0],
                    }])),
                );
            }
        })
    };
    let (picture, _) = picture(seen("offscreen_every = 1", &objects).clocks(7).on_frame_start(post));
    assert!(at(&picture, 3.0, 0.0)[1] > 200 && at(&picture, -3.0, 0.0) == [0; 3] && at(&picture, 0.0, 0.0) == [0; 3]);
    assert!(
        at(&picture, 0.0, 2.02) == [255, 255, 0]
            && at(&picture, 0.0, -2.5)[2] > 240
            && at(&picture, 0.9, -3.4) == [0; 3]
    );
    let [wood, button] = [10, 150].map(|x| picture.get_pixel(x, 10).0);
    assert!(wood[0] > wood[2] + 30 && button == [255, 0, 255], "{wood:?} {button:?}");
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_new_kind_of_material_builds_no_pipeline_and_a_new_shader_is_built_in_the_background() {
    let folder = tempfile::tempdir().unwrap();
    let shader = |name: &str, body: &str| {
        let text = format!(
            "fn shade(surface: Surface, fragment: Fragment) -> Surface {{\n var it = surface;\n {body}\n return it;\n}}"
        );
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let broken = format!("shader = {}", quoted(&shader("broken.wgsl", "it.colour = 1;")));
    assert_says(seen("", &sheet(0.0, 0.0, &broken)).check().unwrap_err(), &["broken.wgsl", "line 3", "colour"]);
    let halves =
        shader("halves.wgsl", "it.color = select(vec4f(1, 0, 0, 1), vec4f(0, 0, 1, 1), fragment.local.x > 0.0);");
    let (drawn, _) = picture(seen("", &sheet(0.0, 0.0, &format!("shader = {}", quoted(&halves)))));
    assert!(at(&drawn, -0.5, 0.0)[0] > 200 && at(&drawn, 0.5, 0.0)[0] < 90 && at(&drawn, 0.5, 0.0)[2] > 200);

    let mut engine = seen("offscreen_every = 1", "").clocks(u64::MAX).size(32, 32).build().unwrap();
    let (before, thing) = (stat(&mut engine, "graphics", "pipelines_built"), || {
        ObjectDef::new().value(purlin_interfaces::Position::default())
    });
    let novelties = [
        thing().set("graphics.opacity", 0.5),
        thing().set("graphics.double_sided", true),
        thing().set("graphics.texture", assets().join("textures/wood.png")),
    ];
    engine.host(|host| novelties.map(|novelty| host.create(novelty))).unwrap();
    step_until(&mut engine, |engine| stat(engine, "graphics", "draw_calls") == 3.0);
    assert_eq!(stat(&mut engine, "graphics", "pipelines_built"), before);
    engine.host(|host| host.create(thing().set("graphics.shader", &halves))).unwrap();
    run(&mut engine, 2);
    assert_eq!(stat(&mut engine, "graphics", "draw_calls"), 4.0, "it is drawn at once, with the usual look");
    step_until(&mut engine, |engine| stat(engine, "graphics", "pipelines_built") == before + 3.0);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn only_instances_that_changed_are_sent_and_another_system_can_set_the_resolution() {
    let objects = "[[objects]]\nname = 'cube'\ncount = 500\ngeometry = {}\ngraphics = {}";
    let nudge = |engine: &mut Engine| {
        let place = purlin_interfaces::Position(DVec3::X * engine.clock() as f64);
        engine
            .host(|host| {
                (
                    host.set("graphics.resolution", [64, 48]),
                    (0..5).for_each(|at| host.post(ObjectId::named(&format!("cube-{at}")), place)),
                )
            })
            .map(drop)
    };
    let (picture, report) = picture(seen("offscreen_every = 1", objects).clocks(4).on_frame_start(nudge));
    assert_eq!((picture.dimensions(), report.systems["graphics"].stats.get("instances_sent")), ((64, 48), Some(5.0)));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_cube_that_creeps_10_000_km_away_looks_as_it_does_at_the_origin() {
    let shot = |x: f64, clocks: u64| {
        let scene = format!(
            "[systems.graphics]\nshadow_range = 0\n[[objects]]\ncamera = {{ target = [{x}, 0, {x}], distance = 0.2, yaw = 0, pitch = 0 }}\n\
            [[objects]]\ngeometry.position = [{x}, 0, {x}]\ngraphics.size = [0.05, 0.05, 0.05]\ngraphics.color = [1, 0, 0]\nname = 'cube'"
        );
        let creep = move |engine: &mut Engine| {
            let place = purlin_interfaces::Position(DVec3::new(x + 0.001 * engine.clock() as f64, 0.0, x));
            engine.host(|host| host.post(ObjectId::named("cube"), place))
        };
        let (picture, _) = picture(engine(&scene).clocks(clocks).on_frame_start(creep));
        (0..160).filter(|&x| picture.get_pixel(x, 60).0[2] < 100).collect::<Vec<_>>()
    };
    let near = [1, 4, 7].map(|clocks| shot(0.0, clocks));
    assert!(near[0][0] < near[1][0] && near[1][0] < near[2][0]);
    assert_eq!([1, 4, 7].map(|clocks| shot(1e7, clocks)), near);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_shader_that_compiles_and_does_not_fit_the_pipeline_is_refused_and_drawing_goes_on() {
    let shader = tempfile::Builder::new().suffix(".wgsl").tempfile().unwrap();
    let text = "@group(2) @binding(0) var<uniform> tint: vec4f;\n\
        fn shade(surface: Surface, fragment: Fragment) -> Surface { var own = surface; own.emissive = tint.rgb; return own; }";
    std::fs::write(&shader, text).unwrap();
    let scene = format!("[[objects]]\ngeometry = {{}}\ngraphics.shader = {}", quoted(shader.path()));
    let mut engine = engine(&scene).size(64, 64).build().unwrap();
    run(&mut engine, 2);
    assert_says(engine.warnings().concat(), &["nothing is bound to `tint`"]);
    assert_eq!(engine.finish().unwrap().systems["graphics"].stats.get("triangles"), Some(12.0));
}
