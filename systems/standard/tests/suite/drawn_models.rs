//! Models that are posed, blended, mapped with data or too large, checked by pixels.

use std::path::Path;

use serde_json::{Value as Json, json};

use crate::yard::*;

/// The pixel in the middle of the picture, and the report.
fn looked_at(camera: &str, object: &str) -> ([u8; 3], purlin::Report) {
    let settings = "[systems.graphics]\nbackdrop = [0, 0, 0]\ntone_mapping = 'none'";
    let (picture, report) = picture(
        engine(&format!("{settings}\n[[objects]]\ncamera = {{ pitch = 0, {camera} }}\n[[objects]]\n{object}"))
            .clocks(3),
    );
    (picture.get_pixel(83, 58).0, report)
}

fn unlit(color: [f32; 4], mode: &str) -> Json {
    json!({ "pbrMetallicRoughness": { "baseColorFactor": color }, "alphaMode": mode, "doubleSided": true, "extensions": { "KHR_materials_unlit": {} } })
}

/// A red square. `path` of the clip moves the second of three nodes, or the square's weights.
fn mover(folder: &Path, name: &str, path: &str, key: &[f32], is_skinned: bool) -> String {
    let mut model = json!({
        "nodes": [{ "name": "root", "scale": [2, 2, 2], "children": [1] }, { "name": "bone", "children": [2] }, { "name": "square", "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "material": 0 }] }],
        "materials": [unlit([1.0, 0.0, 0.0, 1.0], "OPAQUE")],
        "animations": [{ "channels": [{ "sampler": 0, "target": { "node": 1, "path": path } }], "samplers": [{ "input": 1, "output": 2 }] }],
    });
    match path {
        "" => model["animations"] = json!([]),
        "weights" => {
            model["animations"][0]["channels"][0]["target"]["node"] = json!(2);
            model["meshes"][0]["primitives"][0]["targets"] = json!([{ "POSITION": 0 }]);
        }
        _ => {}
    }
    let kind = if key.len() == 3 { "VEC3" } else { "SCALAR" };
    let file = gltf(
        folder,
        name,
        &[("VEC3", &SQUARE), ("SCALAR", &[0.0]), (kind, key), ("VEC4", &[1.0, 0.0, 0.0, 0.0].repeat(6))],
        model,
    );
    if is_skinned {
        let mut model: Json = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        model["accessors"].as_array_mut().unwrap().push(json!({ "componentType": 5121, "count": 6, "type": "VEC4" }));
        model["meshes"][0]["primitives"][0]["attributes"] = json!({ "POSITION": 0, "WEIGHTS_0": 3, "JOINTS_0": 4 });
        (model["skins"], model["nodes"][2]["skin"]) = (json!([{ "joints": [1] }]), json!(0));
        std::fs::write(&file, model.to_string()).unwrap();
    }
    quoted(&file)
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_mesh_is_drawn_wherever_a_clip_of_its_own_or_of_another_file_takes_it_and_culled_elsewhere() {
    let folder = tempfile::tempdir().unwrap();
    let clips: [(&str, &[f32]); 3] = [("scale", &[30.0; 3]), ("translation", &[0.0, 25.0, 0.0]), ("weights", &[29.0])];
    for ((path, key), is_skinned) in pairs(&clips, &[false, true]) {
        let file = mover(folder.path(), "mover", path, key, is_skinned);
        let plain = mover(folder.path(), "plain", "", key, is_skinned);
        for figure in [&file, &plain].into_iter().take(if path == "weights" { 1 } else { 2 }) {
            let object = format!("geometry = {{}}\ngraphics.model = {figure}\nanimation.model = {file}");
            assert_eq!(
                looked_at("target = [0, 50, 0], distance = 3, yaw = 0", &object).0,
                [255, 0, 0],
                "{path} {is_skinned} {figure}"
            );
        }
    }
    let object = format!(
        "geometry = {{}}\nanimation = {{}}\ngraphics.model = {}",
        mover(folder.path(), "mover", "scale", &[2.0; 3], true)
    );
    assert_eq!(
        looked_at("target = [0, 50, 0], distance = 3, yaw = 0", &object).1.systems["graphics"].stats.get("triangles"),
        Some(0.0)
    );
}

#[test]
#[ignore = "needs a GPU adapter"]
fn in_one_blended_mesh_the_nearer_face_is_on_top_from_either_side() {
    let folder = tempfile::tempdir().unwrap();
    // A red square at Z = 0.5 and a blue one at −0.5, or one that cuts through the red.
    let seen = |mode, alpha, look: &str, is_crossed: bool, yaw: i32| {
        let square =
            |z: &dyn Fn(f32) -> f32| SQUARE.chunks(3).flat_map(|at| [at[0], at[1], z(at[0])]).collect::<Vec<_>>();
        let corners = [square(&|_| 0.5), square(&|x| if is_crossed { 1.0 - 9.0 * x } else { -0.5 })].concat();
        let colors = [[1.0, 0.0, 0.0].repeat(6), [0.0, 0.0, 1.0].repeat(6)].concat();
        let primitive = json!({ "attributes": { "POSITION": 0, "COLOR_0": 1 }, "material": 0 });
        let model = json!({ "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": [primitive] }], "materials": [unlit([1.0, 1.0, 1.0, alpha], mode)] });
        let file = quoted(&gltf(folder.path(), "two", &[("VEC3", &corners), ("VEC3", &colors)], model));
        looked_at(
            &format!("distance = 12, yaw = {yaw}"),
            &format!("geometry = {{}}\ngraphics = {{ model = {file}{look} }}"),
        )
        .0
    };
    assert_eq!([0, 180].map(|yaw| seen("BLEND", 1.0, "", false, yaw)), [[255, 0, 0], [0, 0, 255]]);
    assert_eq!(seen("BLEND", 1.0, "", true, 0), seen("OPAQUE", 1.0, "", true, 0));
    for (mode, alpha, look) in [("BLEND", 0.5, ""), ("OPAQUE", 1.0, ", opacity = 0.5")] {
        // Half of the nearer and a quarter of the farther, in sRGB.
        let [front, back] = [0, 180].map(|yaw| seen(mode, alpha, look, false, yaw));
        assert!(
            [front[0], back[2]].iter().all(|it| it.abs_diff(188) < 2)
                && [front[2], back[0]].iter().all(|it| it.abs_diff(137) < 2),
            "{mode} {front:?} {back:?}"
        );
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_fine_pattern_looks_like_its_mean_in_light_for_colour_and_in_numbers_for_data_loose_or_baked() {
    let folder = tempfile::tempdir().unwrap();
    let stripes = |name: &str, side, shades: [u8; 2]| {
        image::RgbImage::from_fn(side, side, |x, _| image::Rgb([shades[x as usize % 2]; 3]))
            .save(folder.path().join(name))
            .unwrap();
    };
    let seen = |map: &str, image: &str, is_baked: bool| {
        let mut material = json!({ "pbrMetallicRoughness": { "metallicFactor": 0 } });
        let holder = if map == "baseColorTexture" { &mut material["pbrMetallicRoughness"] } else { &mut material };
        holder[map] = json!({ "index": 0 });
        let model = json!({
            "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0, "TEXCOORD_0": 1 }, "material": 0 }] }],
            "materials": [material], "textures": [{ "source": 0 }], "images": [{ "uri": image }],
        });
        // The small image is read between its two pixels, and the large one from afar.
        let uvs: Vec<f32> =
            SQUARE.chunks(3).flat_map(|at| if image == "small.png" { [0.5; 2] } else { [at[0], at[1]] }).collect();
        let file = quoted(&gltf(folder.path(), "sheet", &[("VEC3", &SQUARE), ("VEC2", &uvs)], model));
        let mut object = format!("geometry = {{}}\ngraphics.model = {file}\n");
        if is_baked {
            std::fs::write(folder.path().join("world.toml"), format!("[[objects]]\n{object}")).unwrap();
            assert_eq!(purlin_after("", folder.path(), &["bake", "world.toml", "--out", "baked"]).0, 0);
            let [world, cache, save] = ["baked", "cache", "changes"].map(|name| quoted(&folder.path().join(name)));
            object = format!("[systems.streamer]\nworld = {world}\ncache_dir = {cache}\nsave = {save}\nwait = true\n");
        }
        let settings = "[systems.graphics]\nsunlight = [0, 0, 0]\nambient = 2\ntone_mapping = 'none'";
        let scene =
            format!("{settings}\n[[objects]]\ncamera = {{ distance = 4, yaw = 0, pitch = 0 }}\n[[objects]]\n{object}");
        picture(engine(&scene).clocks(3)).0.get_pixel(83, 58).0[1]
    };
    stripes("small.png", 2, [0, 255]);
    stripes("large.png", 512, [0, 255]);
    for (map, mean) in [("baseColorTexture", 188), ("occlusionTexture", 128)] {
        stripes("plain.png", 4, [mean; 2]);
        let expected = seen(map, "plain.png", false);
        for (image, is_baked) in pairs(&["small.png", "large.png"], &[false, true]) {
            let found = seen(map, image, is_baked);
            assert!(found.abs_diff(expected) <= 3 && expected > 60, "{map} {image} {is_baked}: {found}, {expected}");
        }
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_model_that_is_too_large_for_the_gpu_costs_that_model_and_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    // Targets that move nothing take no room in a file or in memory, and 48 bytes a vertex on the GPU.
    let primitive = json!({ "attributes": { "POSITION": 0 }, "targets": vec![json!({}); 4000] });
    let model = json!({ "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": [primitive] }] });
    let file = quoted(&gltf(folder.path(), "huge", &[("VEC3", &SQUARE.repeat(5000))], model));
    let scene = format!(
        "systems.streamer.gpu_mb = 9000\n[[objects]]\ngeometry = {{}}\ngraphics.model = {file}\n[[objects]]\ngeometry = {{}}\ngraphics.shape = 'cylinder'"
    );
    let mut engine = engine(&scene).size(32, 32).set("graphics.offscreen_every", "1").build().unwrap();
    step_until(&mut engine, |engine| !engine.warnings().is_empty());
    assert_says(
        engine.warnings().concat(),
        &["a placeholder is drawn", "huge.gltf", "this GPU's limit", "split the mesh"],
    );
    run(&mut engine, 2);
    assert_eq!((stat(&mut engine, "graphics", "triangles"), engine.warnings().len()), (12.0 + 144.0, 1));
}
