//! What a run writes, and the files that it watches.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use purlin::{AtomicFile, EngineBuilder, FileWatcher};

use crate::rig::*;

/// Each way to name the file at `name` in `folder`.
fn aliases(folder: &Path, name: &str) -> Vec<PathBuf> {
    let at = |path: String| folder.join(path);
    let _ = (fs::create_dir(folder.join("inner")), symlink(folder, folder.join("inner/up")));
    symlink(name, at(format!("{name}.link"))).unwrap();
    let hard = fs::hard_link(at(name.into()), at(format!("{name}.hard"))).map(|()| format!("{name}.hard"));
    [name.into(), format!("inner/../{name}"), format!("inner/up/{name}"), format!("{name}.link")]
        .into_iter()
        .chain(hard)
        .map(at)
        .collect()
}

type Output = fn(EngineBuilder, &Path) -> EngineBuilder;

const OUTPUTS: [Output; 4] = [
    |builder, path| builder.save(path),
    |builder, path| builder.record(path),
    |builder, path| builder.trace(path),
    |builder, path| builder.writes("the report", path),
];

#[test]
fn no_output_overwrites_an_input_or_another_output_under_any_name() {
    let (folder, scene) = scratch("scene.toml");
    let at = |name: &str| folder.path().join(name);
    fs::write(&scene, "include = ['part.toml']\nscenes.next = 'next.toml'").unwrap();
    ["part.toml", "next.toml"].into_iter().for_each(|name| fs::write(at(name), "format = 1").unwrap());
    let builder = || Rig::on(Scene::file(&scene)).builder().headless().clocks(1);
    builder().record(at("old.recording")).run().unwrap();
    for input in ["scene.toml", "part.toml", "next.toml", "old.recording"] {
        let before = fs::read(at(input)).unwrap();
        for alias in aliases(folder.path(), input) {
            for output in OUTPUTS {
                assert_says(
                    output(builder().replay(at("old.recording")), &alias).run().unwrap_err(),
                    &[input, "the run reads"],
                );
            }
            let mut engine = builder().build().unwrap();
            assert!(input == "old.recording" || engine.request(Request::Save(alias)).is_err());
            assert_eq!(fs::read(at(input)).unwrap(), before);
        }
    }
    for alias in aliases(folder.path(), "new") {
        for pair in OUTPUTS.windows(2) {
            assert_says(pair[0](pair[1](builder(), &at("new")), &alias).run().unwrap_err(), &["goes to the same file"]);
        }
    }
    assert!(!at("new").exists());
    builder().save(at("game")).run().unwrap();
    builder().load(at("game")).save(at("inner/../game")).run().unwrap();
    assert_says(builder().load(at("game")).record(at("inner/../game")).run().unwrap_err(), &["the run reads"]);
}

#[test]
fn a_save_through_a_link_keeps_the_link_and_the_files_permissions() {
    let ((_folder, link), (_other, real)) = (scratch("quick.save"), scratch("slot 1.save"));
    symlink(&real, &link).unwrap();
    let mut engine = Rig::new().build();
    for clock in [1, 2] {
        run(&mut engine, 1);
        engine.request(Request::Save(link.clone())).unwrap();
        assert!(link.is_symlink());
        assert_eq!(Rig::new().builder().load(&real).build().unwrap().clock(), clock);
        assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777 == 0o604, clock == 2);
        fs::set_permissions(&real, PermissionsExt::from_mode(0o604)).unwrap();
    }
}

#[test]
fn what_a_killed_writer_left_is_cleared_and_what_another_is_writing_is_not() {
    let (folder, path) = scratch("game.save");
    let names = || {
        let mut names: Vec<_> = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        names
    };
    let mut other = AtomicFile::create(&folder.path().join("other")).unwrap();
    other.write_all(b"half").unwrap();
    // A copy of an unfinished file has no lock, as after a kill.
    let own = names().remove(0);
    let left = own.to_str().map(|name| format!("{}000000", &name[..name.len() - 6])).unwrap();
    fs::write(folder.path().join(left), "half")
        .and(fs::write(folder.path().join(".unfinished novel"), "mine"))
        .unwrap();
    Rig::new().build().request(Request::Save(path)).unwrap();
    other.commit().unwrap();
    assert_eq!(names(), [".unfinished novel", "game.save", "other"]);
}

#[test]
fn a_watcher_follows_a_file_whose_folders_and_links_are_replaced() {
    let (folder, file) = scratch("game/levels/one.toml");
    let at = |name: &str| folder.path().join(name);
    let make = |path: &str, text: &str| fs::create_dir_all(at(path).parent().unwrap()).and(fs::write(at(path), text));
    let steps: [(&str, &dyn Fn() -> std::io::Result<()>); 9] = [
        ("made", &|| make("game/levels/one.toml", "made")),
        ("", &|| fs::remove_dir_all(at("game"))),
        ("back", &|| make("game/levels/one.toml", "back")),
        ("at once", &|| fs::remove_dir_all(at("game")).and(make("game/levels/one.toml", "at once"))),
        ("edited", &|| fs::write(&file, "edited")),
        ("swapped", &|| {
            make("new/levels/one.toml", "swapped")
                .and(fs::rename(at("game"), at("old")))
                .and(symlink("new", at("game")))
        }),
        ("through", &|| fs::write(at("new/levels/one.toml"), "through")),
        ("linked", &|| make("far/two", "linked").and(fs::remove_file(&file)).and(symlink(at("far/two"), &file))),
        ("far away", &|| fs::write(at("far/two"), "far away")),
    ];
    let mut watcher = FileWatcher::default();
    watcher.watch(&file).unwrap();
    for (text, step) in steps {
        step().unwrap();
        let is_told = |_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            watcher.take() == [file.clone()]
        };
        assert!((0..6000).any(is_told), "{text}");
        assert_eq!(fs::read_to_string(&file).unwrap_or_default(), text);
    }
}
