//! Loose files: many of them, misspelt, saved again while in use, and broken.

use std::path::Path;

use purlin_interfaces::{Handle, Model, ModelImport, Resources};
use serde_json::{Value as Json, json};

use crate::support::*;

fn squares(folder: &Path, count: usize, change: impl FnOnce(&mut Json)) -> std::path::PathBuf {
    let mut json = json!({ "nodes": vec![json!({ "mesh": 0 }); count], "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }] });
    change(&mut json);
    gltf(folder, "square", &[("VEC3", &SQUARE), ("SCALAR", &[1.0, 0.0])], json)
}

/// Looks at a model in every frame, as graphics does.
struct Viewer(Handle<Model>, Option<usize>);

impl System for Viewer {
    const NAME: &str = "viewer";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        let file = setup
            .brings("streamer")
            .settings::<std::collections::BTreeMap<String, AssetPath>>()?
            .remove("file")
            .unwrap();
        setup.platform().service::<ModelImport>()?;
        Ok(Self(Handle::load(&*setup.platform().service::<dyn Resources>()?, &file), None))
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        self.1 = self.0.get(task)?.map(|model| model.parts.len());
        Ok(())
    }
}

#[test]
fn the_last_good_version_of_a_watched_file_stays_until_the_next_good_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = squares(folder.path(), 1, |_| ());
    let good = std::fs::read_to_string(&path).unwrap();
    let scene = Scene::new().set("viewer.file", &path).set("streamer.watch", true);
    let mut engine = engine_for(purlin_standard::registry().system::<Viewer>(), "").scene(scene).build().unwrap();
    let parts = |engine: &Engine| engine.system::<Viewer>().unwrap().1;
    step_until(&mut engine, |engine| parts(engine) == Some(1));

    let broken = good.replacen("\"count\"", "count", 1);
    let line = format!("line {}", broken.lines().position(|line| line.trim().starts_with("count")).unwrap() + 1);
    for (text, said) in [
        (Some(""), "square.gltf"),
        (Some(&good[..good.len() / 2]), "EOF"),
        (Some(&broken), &*line),
        (None, "No such file"),
    ] {
        text.map_or_else(|| std::fs::remove_file(&path), |text| std::fs::write(&path, text)).unwrap();
        step_until(&mut engine, |engine| {
            assert_eq!(parts(engine), Some(1));
            engine.warnings().last().is_some_and(|warning| warning.contains(said) && warning.contains("square.gltf"))
        });
    }
    squares(folder.path(), 3, |_| ());
    step_until(&mut engine, |engine| parts(engine) == Some(3));
    // A file that it uses counts too.
    std::fs::write(folder.path().join("square.bin"), [0; 8]).unwrap();
    step_until(&mut engine, |engine| engine.warnings().last().unwrap().contains("`square.bin` has 8 of its 80 bytes"));
}

#[test]
fn a_file_in_another_case_is_refused_with_its_real_spelling_in_a_scene_and_in_a_model() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("textures")).unwrap();
    image::RgbImage::new(1, 1).save(folder.path().join("textures/rock.png")).unwrap();
    squares(folder.path(), 1, |json| {
        (json["images"], json["textures"]) = (json!([{ "uri": "Textures/Rock.PNG" }]), json!([{ "source": 0 }]));
        json["materials"] = json!([{ "emissiveTexture": { "index": 0 } }]);
        json["meshes"][0]["primitives"][0]["material"] = 0.into();
    });
    for key in ["texture = 'Textures/Rock.PNG'", "model = 'square.gltf'"] {
        let scene = Scene::text(folder.path().join("scene.toml"), format!("[[objects]]\ngraphics.{key}"));
        assert_says(
            engine("").scene(scene).check().unwrap_err(),
            &["Textures/Rock.PNG", "is spelled `textures/rock.png`"],
        );
    }
}

#[test]
fn five_thousand_files_load_with_64_descriptors() {
    let folder = tempfile::tempdir().unwrap();
    let mut scene = String::from("[systems.streamer]\n");
    for number in 0..5000 {
        let name = format!("{}/{number}.png", number / 50);
        std::fs::create_dir_all(folder.path().join(&name).parent().unwrap()).unwrap();
        image::RgbImage::new(1, 1).save(folder.path().join(&name)).unwrap();
        scene += &format!("[[objects]]\ngraphics.texture = '{name}'\n");
    }
    std::fs::write(folder.path().join("scene.toml"), scene).unwrap();
    assert_eq!(
        purlin_after("ulimit -n 64", folder.path(), &["check", "scene.toml"]),
        (0, "scene.toml has no faults\n".into())
    );
}

#[test]
fn each_inconsistent_model_is_refused_with_its_name_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let clip = |output: u32| json!([{ "channels": [{ "sampler": 0, "target": { "node": 0, "path": "translation" } }], "samplers": [{ "input": 1, "output": output }] }]);
    for (pointer, value, cause) in [
        ("/extensionsRequired", json!(["EXT_glitter"]), "requires the extension EXT_glitter"),
        ("/meshes/0/primitives/0/attributes/POSITION", json!(7), "accessor 7"),
        ("/meshes/0/primitives/0/attributes/NORMAL", json!(1), "accessor 1 has 1 components where 3 belong"),
        ("/meshes/0/primitives/0/indices", json!(1), "must hold unsigned integers"),
        ("/meshes/0/primitives/0/material", json!(3), "material"),
        ("/nodes/0/children", json!([0]), "its own ancestor"),
        ("/nodes/0/children", json!([1, 1]), "two parents"),
        ("/animations", clip(0), "2 keys need 6 numbers, and it has 18"),
        ("/accessors/0/count", json!(9), "accessor 0 runs past the end"),
        ("/accessors/0/count", json!(4_000_000_000_u32), "4000000000 items"),
        ("/bufferViews/0/byteOffset", json!(76), "buffer view 0 runs past the end"),
        ("/buffers/0/uri", json!("gone.bin"), "gone.bin"),
        ("/asset/version", json!("1.0"), "only 2.0"),
    ] {
        let path = squares(folder.path(), 2, |_| ());
        let mut json: Json = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        json.pointer_mut(parent).unwrap()[key] = value;
        std::fs::write(&path, json.to_string()).unwrap();
        let scene = Scene::new().object(ObjectDef::new().set("graphics.model", &path));
        assert_says(engine("").scene(scene).check().unwrap_err(), &["square.gltf", cause]);
    }
}

#[test]
fn an_optional_extension_that_we_lack_is_ignored_and_an_accented_path_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let path = squares(folder.path(), 1, |json| {
        (json["extensionsUsed"], json["nodes"][0]["extensions"]) =
            (json!(["EXT_glitter"]), json!({ "EXT_glitter": { "amount": 9 } }));
    });
    std::fs::rename(folder.path().join("square.bin"), folder.path().join("carré 1.bin")).unwrap();
    for uri in ["carré 1.bin", "carr%C3%A9%201.bin"] {
        let renamed = folder.path().join("modèle.gltf");
        std::fs::write(&renamed, std::fs::read_to_string(&path).unwrap().replace("square.bin", uri)).unwrap();
        assert_eq!(inspect(&renamed)["triangles"], 2);
    }
}
