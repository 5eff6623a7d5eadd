//! Scene files that change, and games that move, under a running engine or a save.

use crate::rig::*;

fn labels(scene: Scene) -> Rig {
    Rig::on(scene).script::<0>(
        |setup| setup.posts::<Label>(),
        |task, _| task.each::<()>().par_update(|thing, ()| Label(thing.label)),
    )
}

#[test]
fn a_saved_scene_is_taken_and_a_bad_one_leaves_the_last_good_one_running() {
    let folder = tempfile::tempdir().unwrap();
    let (scene, part) = (folder.path().join("scene.toml"), folder.path().join("part.toml"));
    let text = |label: u64| format!("[[objects]]\nname = 'o'\na.label = {label}\n");
    std::fs::write(&scene, "include = ['part.toml']").and(std::fs::write(&part, text(1))).unwrap();
    let mut engine = labels(Scene::file(&scene)).build();
    run(&mut engine, 3);
    engine.request(Request::Reload).unwrap();
    for (bad, why) in [
        (Some(""), "it is empty"),
        (Some("[[objects]]\nname = 'o"), "part.toml:2:"),
        (Some("[[objects]]\na.lable = 2"), "`label`"),
        (None, "cannot read"),
    ] {
        bad.map_or_else(|| std::fs::remove_file(&part), |text| std::fs::write(&part, text)).unwrap();
        assert_says(engine.request(Request::Reload).unwrap_err(), &["the old scene goes on", why]);
        run(&mut engine, 1);
    }
    assert_eq!((engine.clock(), engine.get("o")), (7, Some(&Label(1))));
    std::fs::write(&part, text(2)).unwrap();
    engine.request(Request::Reload).unwrap();
    run(&mut engine, 1);
    assert_eq!((engine.clock(), engine.get("o")), (1, Some(&Label(2))));

    let mut watching = labels(Scene::file(&scene)).builder().hot_reload().build().unwrap();
    std::fs::write(&part, text(3)).unwrap();
    let is_taken = |_| {
        std::thread::yield_now();
        watching.step().is_ok() && watching.get("o") == Some(&Label(3))
    };
    assert!((0..100_000_000).any(is_taken));
}

struct Texts;

impl purlin::Module for Texts {
    const NAME: &str = "texts";
    const IMPORTS: &[&str] = &["txt"];

    fn start(_: &mut purlin::Platform) -> Result<Self> {
        Ok(Self)
    }

    fn load(&mut self, _: &AssetPath) -> Result<Box<dyn purlin::Loading>> {
        Ok(Box::new(Self))
    }
}

impl purlin::Loading for Texts {
    fn is_ready(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<purlin::Asset> {
        Ok(std::sync::Arc::new(()))
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Shown(AssetPath);

impl Value for Shown {
    const NAME: &str = "shown";
}

/// Each clock, it posts how many of its objects' files are loaded.
fn file_counter(scene: std::path::PathBuf) -> Rig {
    let rig = Rig::on(Scene::file(scene)).script::<0>(
        |setup| setup.posts::<Label>().posts::<Shown>(),
        |task, _| {
            task.each::<()>().par_update(|thing, ()| thing.file.clone().map(Shown));
            let loaded = task.objects().filter(|(_, thing)| task.asset::<()>(thing.file.as_ref().unwrap()).is_ok());
            task.post(SCENE, Label(loaded.count() as u64));
        },
    );
    Rig { registry: rig.registry.module::<Texts>(), ..rig }
}

#[test]
fn a_save_and_a_recording_follow_a_game_that_has_moved() {
    let folder = tempfile::tempdir().unwrap();
    let at = |path: &str| folder.path().join(path);
    std::fs::create_dir_all(at("old/scenes")).and(std::fs::write(at("old/note.txt"), "")).unwrap();
    std::fs::write(at("old/scenes/main.toml"), "[[objects]]\na.file = '../note.txt'").unwrap();
    let mut engine =
        file_counter(at("old/scenes/main.toml")).builder().record(at("run")).save(at("save")).build().unwrap();
    engine.host(|host| host.create(ObjectDef::new().set("a.file", at("old/scenes/../note.txt")))).unwrap();
    run(&mut engine, 2);
    let hash = engine.finish().unwrap().state_hash;

    let (save, recording) = (std::fs::read(at("save")).unwrap(), std::fs::read(at("run")).unwrap());
    for stored in [lz4_flex::decompress_size_prepended(&save[16..]).unwrap(), recording] {
        // Windows takes the `..` out, which leaves a full path outside the scene's folder.
        assert!(cfg!(windows) || !String::from_utf8_lossy(&stored).contains(folder.path().to_str().unwrap()));
    }

    std::fs::rename(at("old"), at("new place")).unwrap();
    let rig = file_counter(at("new place/scenes/main.toml"));
    assert_eq!(rig.builder().replay(at("run")).headless().run().unwrap().state_hash, hash);
    let mut engine = rig.builder().load(at("save")).build().unwrap();
    run(&mut engine, 1);
    assert_eq!((engine.get(SCENE), engine.warnings()), (Some(&Label(2)), vec![]));
}

#[test]
fn an_accent_is_the_same_in_one_character_or_two_in_names_and_in_paths() {
    let [one, two] = ["caf\u{e9}", "cafe\u{301}"];
    for (stored, written) in [(one, two), (two, one), (two, two)] {
        let folder = tempfile::tempdir().unwrap();
        let scene = format!(
            "\u{feff}[[objects]]\r\nname = '{stored}'\r\na = {{ friend = '{written}', file = '{written} 1/{written}.txt' }}\r\n"
        );
        let inner = folder.path().join(format!("{stored} 1"));
        std::fs::create_dir(&inner).and(std::fs::write(inner.join(format!("{stored}.txt")), "")).unwrap();
        std::fs::write(folder.path().join("scene.toml"), scene).unwrap();
        let mut engine = file_counter(folder.path().join("scene.toml")).build();
        run(&mut engine, 1);
        assert_eq!((engine.get(SCENE), engine.find(one).is_some()), (Some(&Label(1)), true));
    }
}
