//! Scene files, and the errors in them.

use purlin::{PlainValues, Tags};

use crate::rig::*;

/// Loads the first file, with the others beside it. System `a` posts each object's label.
fn load(files: &[(&str, &str)]) -> Result<Engine> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    start(Scene::file(folder.path().join(files[0].0)))
}

fn start(scene: Scene) -> Result<Engine> {
    let rig = Rig::on(scene).script::<0>(
        |setup| setup.posts::<Label>(),
        |task, _| task.each::<()>().par_update(|thing, ()| Label(thing.label)),
    );
    let mut engine = rig.builder().build()?;
    engine.step().map(|()| engine)
}

#[track_caller]
fn refused(text: &str, parts: &[&str]) {
    assert_says(load(&[("scene.toml", text)]).unwrap_err(), parts);
}

#[test]
fn an_error_shows_the_file_the_line_and_the_nearest_name() {
    let error =
        start(Scene::text("tower.toml", "format = 1\n\n[[objects]]\na = { label = 1, frend = \"x\" }\n")).unwrap_err();
    let expected = "\
unknown setting `frend` for system `a`
 --> tower.toml:4:18
  |
4 | a = { label = 1, frend = \"x\" }
  |                  ^^^^^ did you mean `friend`?";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn each_kind_of_fault_names_its_cause() {
    refused("format = 2", &["format 2", "scene.toml:1:10"]);
    refused("sead = 1", &["unknown key `sead`", "did you mean `seed`"]);
    refused("seed =\u{a0}1", &["U+00A0"]);
    refused("[objects]", &["`[[objects]]`"]);
    refused("[[objects]\n", &["scene.toml:1:"]);
    refused("[scheduler]\nmode = 'lockstep'", &["did you mean `lock-step`"]);
    refused("[scheduler]\nclock_hz = 0", &["`clock_hz` must be from 1", ":2:"]);
    refused("[systems.a]\nevery = 2\nlag = 2", &["the lag must be less than `every`"]);
    refused("[systems.a]\nvolume = -1", &["bad `volume` for system `a`", "a whole number"]);
    refused("[[objects]]\nprefb = 'x'", &["unknown system `prefb`", "did you mean `prefab`"]);
    refused("[[objects]]\nprefab = 'beem'\n[prefabs.beam]", &["unknown prefab `beem`", "did you mean `beam`"]);
    refused("[prefabs.x]\nprefab = 'y'\n[prefabs.y]\nprefab = 'x'", &["`x` → `y` → `x`"]);
    refused("[prefabs.unused]\na.lable = 1", &["unknown setting `lable`"]);
    refused("[[objects]]\nname = 'x'\n[[objects]]\nname = 'x'", &["two objects are both called `x`", "scene.toml:2"]);
    refused("[[objects]]\nname = 'beam'\na.friend = 'bean'", &["unknown object `bean`", "did you mean `beam`"]);
    refused("[[objects]]\na.label = '$cont'\n[variables]\ncount = 1", &["unknown variable `cont`"]);
    refused("[[objects]]\na.file = 'gone.txt'", &["cannot find the file `gone.txt`", ":2:"]);
    refused("[[objects]]\ncount = 100000000000", &["at most"]);
    refused("include = ['scene.toml']", &["cannot include itself"]);
    refused("include = ['gone.toml']", &["cannot read", "gone.toml", ":1:12"]);
}

#[test]
fn a_number_that_is_not_finite_is_refused_with_object_value_and_file() {
    refused(
        "[[objects]]\nname = 'beam'\nvalues = { number = nan }",
        &["object `beam`", "`number`", "finite", "scene.toml:3:21"],
    );
}

#[test]
fn all_faults_are_listed_at_once() {
    refused(
        "[systems.a]\nafter = 3\n[[objects]]\nzebra = {}\n[[objects]]\nprefab = 'none'",
        &["`after`", "`zebra`", "`none`"],
    );
}

#[test]
fn a_file_in_another_case_is_refused_with_its_real_spelling() {
    let error =
        load(&[("scene.toml", "[[objects]]\na.file = 'Textures/Rock.PNG'"), ("textures/rock.png", "")]).unwrap_err();
    assert_says(error, &["is spelled `textures", "rock.png`"]);
}

#[test]
fn files_and_code_build_the_same_scene() {
    let main = "\u{feff}format = 1\r\ninclude = ['parts/props.toml', 'parts/base.toml']\r\n[variables]\r\nsize = 4.0\r\n\
        [[objects]]\r\nname = 'big'\r\nprefab = 'crate'\r\na = { label = '$size' }\r\ntags = ['heavy']\r\n\
        [[objects]]\r\nname = 'bare'\r\nprefab = 'crate'\r\nremove = ['a', 'values.number']\r\n\
        [[objects]]\r\nname = 'row'\r\nprefab = 'box'\r\ncount = 2\r\n";
    let props =
        "include = ['base.toml']\n[variables]\nsize = 1\n[prefabs.crate]\nprefab = 'box'\nvalues = { team = 'red' }";
    let base = "[prefabs.box]\na = { label = 2 }\nvalues = { number = 1 }\n[[objects]]\nname = 'floor'";
    let mut from_files = load(&[("scene.toml", main), ("parts/props.toml", props), ("parts/base.toml", base)]).unwrap();

    let scene = Scene::new()
        .prefab("box", ObjectDef::new().set("a.label", 2).value(Number(1.0)))
        .prefab("crate", ObjectDef::from_prefab("box").set("values.team", "red"))
        .object(ObjectDef::named("floor"))
        .object(ObjectDef::named("big").prefab("crate").set("a.label", 4).tag("heavy"))
        .object(ObjectDef::named("bare").prefab("crate").remove("a").remove("values.number"))
        .object(ObjectDef::named("row").prefab("box").count(2));
    assert_eq!(from_files.state_hash(), start(scene).unwrap().state_hash());

    let [big, bare, second] = ["big", "bare", "row-1"].map(|name| from_files.find(name).unwrap());
    assert_eq!(
        [big, bare, second].map(|id| (from_files.get(id).copied(), number(&from_files, id))),
        [(Some(Label(4)), Some(1.0)), (None, None), (Some(Label(2)), Some(1.0))]
    );
    assert_eq!(from_files.get::<PlainValues>(bare).unwrap().get("team"), Some(String::from("red")));
    assert!(from_files.get::<Tags>(big).unwrap().has("heavy"));
}

#[test]
fn overrides_and_registries_are_checked() {
    let rig = Rig::on(Scene::new().set("beams", 1)).script::<0>(|setup| setup, |_, _| {});
    assert_says(
        rig.builder().set("beems", "2").build().unwrap_err(),
        &["unknown variable `beems`", "did you mean `beams`"],
    );
    assert_says(rig.builder().set("a.loud", "2").build().unwrap_err(), &["unknown setting `loud` for system `a`"]);
    assert_says(rig.builder().without("sound").build().unwrap_err(), &["unknown system `sound`"]);
}

#[test]
fn the_frozen_scene_of_version_1_still_opens() {
    let mut engine = start(Scene::file(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1.toml"))).unwrap();
    run(&mut engine, 1);
    assert_eq!(["first", "copy-0", "copy-1"].map(|name| engine.get(name)), [4, 0, 0].map(Label).each_ref().map(Some));
    assert_eq!((engine.get("first"), engine.status().mode), (Some(&Number(1.5)), Mode::FreeStep));
    assert!(engine.get::<Tags>("first").unwrap().has("red"));
    assert_eq!(engine.get::<PlainValues>("first").unwrap().get("price"), Some(String::from("$5")));
    engine.request(Request::Next("other".into())).unwrap();
}
