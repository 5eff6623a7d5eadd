//! Feeds damaged files to each reader, with their checksums made right again. A file may be taken or
//! refused, but nothing may panic. `PURLIN_FUZZ_ROUNDS` and `PURLIN_FUZZ_SEED` make a longer run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use purlin::{EngineBuilder, Key, Rng, WindowEvent};
use xxhash_rust::xxh3::xxh3_64;

use crate::mutate;
use crate::random_game::RandomGame;
use crate::support::*;

/// Writes each damaged file to `path` and has `read` take it. One that fails the test is kept.
fn fuzz(path: &Path, damage: impl Fn(&mut Rng) -> Vec<u8>, read: impl Fn() -> Result<Vec<String>>) {
    fuzz_with(&[], path, damage, read);
}

/// The `rare` seeds are tried too, however short the run is.
fn fuzz_with(rare: &[u64], path: &Path, damage: impl Fn(&mut Rng) -> Vec<u8>, read: impl Fn() -> Result<Vec<String>>) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (rounds, first, mut taken) = (number("PURLIN_FUZZ_ROUNDS", 150), number("PURLIN_FUZZ_SEED", 0), 0);
    for seed in rare.iter().copied().chain(first..first + rounds) {
        std::fs::write(path, damage(&mut Rng::new(seed))).unwrap();
        let outcome = catch_unwind(AssertUnwindSafe(&read)).unwrap_or_else(|_| Err(Error::new("panicked")));
        taken += u64::from(outcome.is_ok());
        let said = outcome.map_or_else(|error| error.to_string(), |warnings| warnings.concat());
        if said.contains("panicked") {
            let kept =
                Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{seed}-{}", path.file_name().unwrap().display()));
            std::fs::copy(path, &kept).unwrap();
            panic!("seed {seed}, kept as {}: {said}", kept.display());
        }
    }
    assert!(
        rounds < 100 || (0 < taken && taken < rounds),
        "{taken} of {rounds} were taken, so the damage is of no use"
    );
}

fn some_times<T>(mut file: T, rng: &mut Rng, damage: impl Fn(&mut T, &mut Rng)) -> T {
    (0..=rng.below(3)).for_each(|_| damage(&mut file, rng));
    file
}

fn damaged_text(text: &str, rng: &mut Rng) -> Vec<u8> {
    some_times(text.to_owned(), rng, |text, rng| *text = mutate::text(text, rng)).into()
}

fn play(builder: EngineBuilder) -> Result<Vec<String>> {
    let mut engine = builder.threads(1).without("graphics").build()?;
    (0..12).try_for_each(|_| engine.step())?;
    let warnings = engine.warnings();
    engine.finish().map(|_| warnings)
}

fn scene_in(folder: &Path, name: &str) -> EngineBuilder {
    engine("").scene(Scene::file(folder.join(name)))
}

const MAP: &str = "type octile\nheight 3\nwidth 4\nmap\n....\n.@T.\n....\n";

/// Links, children, tasks in flight, events, edits and input. Physics has a test of its own.
const GAME: &str = r#"
variables.x = 1
systems.routing = { map = "town.map", every = 4 }
systems.input.actions.jump = ["Space"]
systems.flocking.extent = 16
prefabs.agent = { flocking = {}, geometry.position = [1, 0, 1], tags = ["a"], values.team = "red" }
objects = [
    { name = "beam", prefab = "agent", routing = { directions = true, wander = 0.1 } },
    { name = "lamp", geometry = { parent = "beam" }, particles = { rate = 100 }, audio.sound = "hum.wav" },
    { camera = { follow = "beam", steers = true } },
]"#;

/// A folder with that game, and a save and a recording of it.
fn played_game() -> tempfile::TempDir {
    let folder = example_scene();
    let at = |name| folder.path().join(name);
    std::fs::write(at("game.toml"), GAME).and(std::fs::write(at("town.map"), MAP)).unwrap();
    let mut engine =
        scene_in(folder.path(), "game.toml").without("graphics").record(at("run")).save(at("save")).build().unwrap();
    for clock in 0..6 {
        engine.inject(WindowEvent::Key(Key::Space, clock % 2 == 0));
        let meddle = |host: &mut Task<purlin::Host>| {
            let id = host.create(ObjectDef::from_prefab("agent").name("new"));
            host.post(id, purlin_interfaces::Velocity(Vec3::X));
            host.send(id, purlin_interfaces::Teleport::to(DVec3::Z));
            host.set(["x", "routing.every"][clock % 2], 5);
        };
        engine.host(meddle).and_then(|()| engine.step()).unwrap();
    }
    engine.finish().unwrap();
    folder
}

#[test]
fn scenes() {
    let folder = played_game();
    let texts = [std::fs::read_to_string(folder.path().join("scene.toml")).unwrap(), GAME.into()];
    let read = || play(scene_in(folder.path(), "fuzzed.toml"));
    fuzz(&folder.path().join("fuzzed.toml"), |rng| damaged_text(&texts[rng.below(2)], rng), read);
}

#[test]
fn maps() {
    let folder = played_game();
    fuzz(&folder.path().join("town.map"), |rng| damaged_text(MAP, rng), || play(scene_in(folder.path(), "game.toml")));
}

#[test]
fn models() {
    let folder = tempfile::tempdir().unwrap();
    let json = serde_json::json!({
        "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0, "children": [1], "skin": 0 }, { "scale": [1, 1, 1] }],
        "skins": [{ "joints": [1] }], "materials": [{ "alphaCutoff": 0.5 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 }, "mode": 4, "material": 0, "targets": [{ "POSITION": 0 }] }], "weights": [0.5] }],
        "animations": [{ "channels": [{ "sampler": 0, "target": { "node": 1, "path": "translation" } }], "samplers": [{ "input": 1, "output": 0 }] }],
    });
    let path = gltf(folder.path(), "model", &[("VEC3", &SQUARE), ("SCALAR", &[0.0, 0.1, 0.2, 0.3, 0.4, 0.5])], json);
    let (text, scene) =
        (std::fs::read_to_string(&path).unwrap(), format!("[[objects]]\ngraphics.model = {}", quoted(&path)));
    fuzz(&path, |rng| damaged_text(&text, rng), || engine(&scene).check());
}

#[test]
fn saves() {
    let folder = played_game();
    let (path, whole) = (folder.path().join("save"), std::fs::read(folder.path().join("save")).unwrap());
    let body = lz4_flex::decompress_size_prepended(&whole[16..]).unwrap();
    let damage = |rng: &mut Rng| {
        let mut packed = lz4_flex::compress_prepend_size(&some_times(body.clone(), rng, mutate::message));
        if rng.chance(0.05) {
            mutate::bytes(&mut packed, rng);
        }
        sealed(&whole, &packed)
    };
    fuzz(&path, damage, || play(scene_in(folder.path(), "game.toml").load(&path)));
}

/// A save with the header of `whole`, and another body.
fn sealed(whole: &[u8], packed: &[u8]) -> Vec<u8> {
    [&whole[..12], &crc32fast::hash(packed).to_le_bytes(), packed].concat()
}

#[test]
fn physics_in_saves() {
    // All play from one scene file, which a save's objects and state replace.
    let game = RandomGame::new(0);
    let path = game.folder.path().join("physics.save");
    let saves = [(0, 20), (1, 45), (2, 70), (3, 200), (4, 9), (5, 120)].map(|(seed, clocks)| {
        let played = RandomGame::new(seed);
        played.builder().clocks(clocks).save(&path).run().unwrap();
        std::fs::read(&path).unwrap()
    });
    let damage = |rng: &mut Rng| {
        let whole = &saves[rng.below(saves.len())];
        let mut body = mutate::decode(&lz4_flex::decompress_size_prepended(&whole[16..]).unwrap()).unwrap();
        mutate::each_leaf(&mut body, &mut |leaf| {
            let is_physics = |bytes: &&mut Vec<u8>| bytes.windows(12).any(|found| found == b"narrow_phase");
            if let Some(state) =
                if let rmpv::Value::Binary(bytes) = leaf { Some(bytes) } else { None }.filter(is_physics)
            {
                *state = some_times(state.clone(), rng, mutate::tables);
            }
        });
        sealed(whole, &lz4_flex::compress_prepend_size(&mutate::encode(&body)))
    };
    // That seed switches a body off, and the game then joins it to another.
    fuzz_with(&[2672], &path, damage, || play(game.builder().load(&path)));
}

#[test]
fn recordings() {
    let folder = played_game();
    let (path, whole) = (folder.path().join("run"), std::fs::read(folder.path().join("run")).unwrap());
    let (mut rest, mut frames) = (&whole[12..], Vec::new());
    while let Some(length) = rest.first_chunk().map(|&length| u32::from_le_bytes(length) as usize) {
        frames.push(rest[6..6 + length].to_vec());
        rest = &rest[10 + length..];
    }
    let damage = |rng: &mut Rng| {
        let (mut frames, mut file, mut checksum) = (frames.clone(), whole[..12].to_vec(), crc32fast::Hasher::new());
        let at = rng.below(frames.len());
        mutate::message(&mut frames[at], rng);
        for frame in frames {
            let length = (frame.len() as u32).to_le_bytes();
            checksum.update(&frame);
            file.extend(
                [
                    &length[..],
                    &crc32fast::hash(&length).to_le_bytes()[..2],
                    &frame,
                    &checksum.clone().finalize().to_le_bytes(),
                ]
                .concat(),
            );
        }
        file
    };
    fuzz(&path, damage, || play(scene_in(folder.path(), "game.toml").replay(&path)));
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

fn stream(folder: &Path) -> Result<Vec<String>> {
    let text = "systems.streamer = { world = 'pack', save = 'changes', disk_mb = 1, cache_dir = 'cache', ram_mb = 50, wait = true }";
    play(engine("").scene(Scene::text(folder.join("game.toml"), text)))
}

#[test]
fn packs() {
    ["v1.pack", "v2-house/world.pack"].into_iter().for_each(fuzz_pack);
}

fn fuzz_pack(name: &str) {
    /// Each is an offset and a checksum of 8 bytes, a length of 4, and 12 more.
    const RECORD: usize = 32;
    let (folder, whole) = (tempfile::tempdir().unwrap(), fixture(name));
    let word = |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    let (data, index) = whole.split_at(word(&whole[12..]));
    let records = mutate::decode(index).unwrap()["records"].as_slice().unwrap().to_vec();
    let damage = |rng: &mut Rng| {
        let (mut data, mut index) = (data.to_vec(), index.to_vec());
        if rng.chance(0.5) {
            index = some_times(index, rng, mutate::message);
        } else {
            let record = &records[rng.below(records.len() / RECORD) * RECORD..][..RECORD];
            let resource = &mut data[word(record)..][..word(&record[16..]) as u32 as usize];
            let mut damaged = some_times(resource.to_vec(), rng, mutate::message);
            damaged.resize(resource.len(), 0);
            resource.copy_from_slice(&damaged);
            let at = index.windows(RECORD).position(|found| found == record).unwrap();
            index[at + 8..at + 16].copy_from_slice(&xxh3_64(&damaged).to_le_bytes());
        }
        data[20..36].copy_from_slice([index.len() as u64, xxh3_64(&index)].map(u64::to_le_bytes).as_flattened());
        [data, index].concat()
    };
    fuzz(&folder.path().join("pack"), damage, || {
        let _ = std::fs::remove_file(folder.path().join("changes"));
        stream(folder.path())
    });
}

#[test]
fn changes_to_a_world() {
    for [changes, pack] in [["v1.changes", "v1.pack"], ["v2-house/changes", "v2-house/world.pack"]] {
        let (folder, whole) = (tempfile::tempdir().unwrap(), fixture(changes));
        std::fs::write(folder.path().join("pack"), fixture(pack)).unwrap();
        let damage = |rng: &mut Rng| {
            let body = some_times(whole[20..].to_vec(), rng, mutate::message);
            [&whole[..12], &xxh3_64(&body).to_le_bytes(), &body].concat()
        };
        fuzz(&folder.path().join("changes"), damage, || stream(folder.path()));
    }
}

#[test]
fn edits_such_as_a_save_holds_cannot_choose_where_files_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let mut engine = engine("[systems.streamer]\n[systems.audio]").build().unwrap();
    let edit = |host: &mut Task<purlin::Host>| {
        ["streamer.cache_dir", "streamer.save", "audio.output"]
            .into_iter()
            .for_each(|name| host.set(name, folder.path().join(name)));
    };
    engine.host(edit).unwrap();
    run(&mut engine, 3);
    for key in ["cache_dir", "save", "output"] {
        assert_says(engine.warnings().concat(), &[&format!("refuses an edit of `{key}`")]);
    }
    engine.finish().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
