//! `purlin ship`, and the program that it writes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::*;

/// A game that names files in every way, in `author/game`, with a library of art beside it.
fn author(folder: &Path) -> PathBuf {
    let at = |name: &str| folder.join("author").join(name);
    ["game/parts", "game/empty", "art", "far"].iter().for_each(|name| fs::create_dir_all(at(name)).unwrap());
    for (name, original) in [("art/wood.png", "textures/wood.png"), ("far/real.wav", "sounds/thud.wav")] {
        fs::copy(assets().join(original), at(name)).unwrap();
    }
    for copy in ["game/café.png", "far/full.png", "far/flag.png", "game/unused.png"] {
        fs::copy(at("art/wood.png"), at(copy)).unwrap();
    }
    symlink(at("far/real.wav"), at("game/hum.wav")).unwrap();
    let primitive = json!({ "attributes": { "POSITION": 0, "TEXCOORD_0": 1 }, "material": 0 });
    let model = json!({
        "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": [primitive] }],
        "materials": [{ "pbrMetallicRoughness": { "baseColorTexture": { "index": 0 } } }],
        "textures": [{ "source": 0 }], "images": [{ "uri": "wood.png" }],
    });
    gltf(&at("art"), "sign", &[("VEC3", &SQUARE), ("VEC2", &[0.5; 12])], model);
    let files = [
        (
            "game/scene.toml",
            format!(
                "\u{feff}include = ['parts/props.toml']\r\nscenes.next = 'parts/next.toml'\r\nvariables.poster = 'café.png'\r\n\
                 systems.streamer = {{ world = 'baked', save = 'changes' }}\r\n\
                 objects = [{{ prefab = 'sign' }}, {{ graphics.texture = {} }}, {{ graphics.texture = '$poster' }}]",
                quoted(&at("far/full.png"))
            ),
        ),
        (
            "game/parts/props.toml",
            "[prefabs.sign]\ngraphics.model = '../../art/sign.gltf'\nphysics.body = 'dynamic'".into(),
        ),
        (
            "game/parts/next.toml",
            "objects = [{ audio.sound = '../empty/../hum.wav', graphics.texture = '../café.png' }]".into(),
        ),
        ("game/world.toml", "objects = [{ geometry = {}, graphics = {} }]".into()),
    ];
    files.iter().for_each(|(name, text)| fs::write(at(name), text).unwrap());
    assert_eq!(purlin_after("", &at("game"), &["bake", "world.toml", "--out", "baked"]).0, 0);
    at("game")
}

fn files_in(folder: &Path) -> Vec<String> {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    let files = all.filter(|entry| !entry.file_type().is_dir());
    files.map(|entry| entry.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

#[test]
fn a_shipped_game_has_just_the_files_that_it_needs_and_runs_from_anywhere_as_it_did() {
    let folder = tempfile::tempdir().unwrap();
    let (game, at) = (author(folder.path()), |name: &str| folder.path().join(name));
    let run = ["--headless", "--clocks", "30", "--without", "graphics", "--report", "report.json"];
    let hash = |folder: &Path| {
        serde_json::from_slice::<serde_json::Value>(&fs::read(folder.join("report.json")).unwrap()).unwrap()["state_hash"].take()
    };
    let set = ["--set", "poster=../far/flag.png", "--set", "physics.gravity=[0, -1, 0]"];
    assert_eq!(purlin_after("", &game, &[&["run", "scene.toml"][..], &run, &set].concat()).0, 0);
    fs::write(game.join("changes"), "the author's").unwrap();
    let expected = hash(&game);
    for name in ["first", "game"] {
        let (status, said) = purlin_after(
            "",
            &game,
            &[&["ship", "scene.toml", "--out", "../../out", "--name", name][..], &set].concat(),
        );
        assert_eq!(status, 0, "{said}");
    }
    fs::remove_dir_all(at("author"))
        .and(fs::rename(at("out"), at("my games")))
        .and(fs::create_dir(at("work")))
        .unwrap();

    let shipped = "art/sign.bin art/sign.gltf art/wood.png far/flag.png far/full.png game/baked/lock game/baked/world.pack game/café.png game/hum.wav \
                   game/parts/next.toml game/parts/props.toml game/scene.toml purlin-shipped.json";
    let shipped: Vec<_> = shipped.split(' ').map(|name| format!("data/{name}")).chain(["game".into()]).collect();
    assert_eq!(files_in(&at("my games")), shipped);
    let play = |arguments: &[&str]| {
        let mut command = Command::new(at("my games/game"));
        command.current_dir(at("work")).args(arguments).env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY");
        ["DATA", "CONFIG", "CACHE"].iter().for_each(|kind| _ = command.env(format!("XDG_{kind}_HOME"), at(kind)));
        let output = command.env("WGPU_BACKEND", "webgpu").output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert_eq!(play(&["check"]), (0, "the scene has no faults\n".into()));
    assert_eq!(play(&run), (0, String::new()));
    assert_eq!(hash(&at("work")), expected);
    assert_eq!(play(&[]).0, 0);
    assert_eq!(play(&[&run[..], &["--record", "run"]].concat()).0, 0);
    fs::rename(at("my games"), at("moved")).and(symlink(at("moved"), at("my games"))).unwrap();
    assert_eq!(play(&[&run[..], &["--replay", "run"]].concat()), (0, String::new()));
    assert_eq!(files_in(&at("moved")), shipped);

    fs::remove_file(at("my games/data/game/parts/props.toml")).unwrap();
    let (status, said) = play(&run);
    assert_eq!(status, 1);
    assert_says(said, &["props.toml", "this message is in", at("DATA/game/failures").to_str().unwrap()]);
}

#[test]
fn what_cannot_be_shipped_is_refused_with_the_cause_and_nothing_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let game = author(folder.path());
    let ship = |more: &str| {
        purlin_after("", &game, &[&["ship", "scene.toml"][..], &more.split(' ').collect::<Vec<_>>()].concat())
    };
    assert_eq!(ship("--out ../out").0, 0);
    fs::write(game.join("../out/README"), "mine").and(symlink("../art", game.join("link"))).unwrap();
    let before = files_in(folder.path());
    assert!(before.contains(&"author/out/game".into()));
    for (more, why) in [
        ("--out .", "neither an empty folder nor a shipped game"),
        ("--out scene.toml", "neither an empty folder nor a shipped game"),
        ("--out ../out --set poster=none.png", "cannot find the file `none.png`"),
        ("--out ../out --set poster=../out/data/art/wood.png", "from there"),
        ("--out ../out --set poster=link/../far/flag.png", "goes up out of a link"),
        ("--out ../out --with none", "cannot find none"),
        ("--out ../out --name data", "cannot be called `data`"),
        ("--out ../out --name ../up", "cannot be called"),
    ] {
        let (status, said) = ship(more);
        assert_eq!(status, 1, "{more}: {said}");
        assert_says(said, &[why]);
        assert_eq!(files_in(folder.path()), before);
    }
    assert_eq!(ship("--out ../out --with unused.png").0, 0);
    assert!(game.join("../out/README").exists() && game.join("../out/data/game/unused.png").exists());
}

#[test]
fn a_shipped_game_goes_on_when_its_recording_fills_the_disk() {
    let folder = example_scene();
    assert_eq!(purlin_after("", folder.path(), &["ship", "scene.toml", "--out", "out", "--name", "game"]).0, 0);
    let play =
        "trap '' XFSZ; ulimit -f 8; XDG_DATA_HOME=$PWD exec out/game --headless --clocks 2000 --without graphics 2>&1";
    let (status, said) = purlin_after(play, folder.path(), &[]);
    assert_eq!(status, 0, "{said}");
    assert_says(said, &["the recording ends here", "2000 clocks"]);
}
