//! What is past a stated limit is refused by name, and no fault in a scene hides another.

use crate::rig::*;

fn refusal(scene: Scene) -> Error {
    Rig::on(scene).script::<0>(|setup| setup, |_, _| ()).builder().check().unwrap_err()
}

#[test]
fn each_limit_of_a_scene_is_named() {
    let lines = |count: usize, line: fn(usize) -> String| (0..count).map(line).collect::<String>();
    for (text, why) in [
        ("[[objects]]\ncount = 67108865".into(), "at most 67108864 objects"),
        ("[[objects]]\ncount = 9223372036854775807\nname = 'o'".into(), "at most 67108864 objects"),
        ("[[objects]]\ncount = 30000000\nname = 'o'\n".repeat(3), "with these it has 90000000"),
        (format!("variables.x = {}", "[".repeat(100_000)), "recurs"),
        (format!("variables{} = 1", ".x".repeat(100_000)), "recurs"),
        (lines(10_001, |at| format!("variables.v{at} = 1\n")), "at most 10000 keys"),
        (lines(70, |at| format!("prefabs.p{at}.prefab = 'p{}'\n", at + 1)), "more than 64 others"),
    ] {
        assert_says(refusal(Scene::text("scene.toml", text)), &[why]);
    }
    assert_says(Rig::new().builder().threads(1025).build().unwrap_err(), &["1 to 1024"]);
}

#[test]
#[cfg(unix)]
fn a_file_past_its_limit_is_refused_without_being_read() {
    let sparse = |start: &[u8]| {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        std::io::Write::write_all(&mut file, start).and(file.as_file().set_len(1 << 40)).unwrap();
        file
    };
    let (scene, save, recording) = (sparse(b""), sparse(b"PURLINSV\x01\0\0\0"), sparse(b"PURLINRC\x01\0\0\0"));
    assert_says(refusal(Scene::file(scene.path())), &["limit of 1 GiB"]);
    for builder in [Rig::new().builder().load(save.path()), Rig::new().builder().replay(recording.path())] {
        assert_says(builder.build().unwrap_err(), &["limit of 4 GiB"]);
    }
}

#[test]
fn a_check_lists_faults_of_every_level_and_several_in_one_table() {
    let text = "sead = 1\n[scheduler]\nclock_hz = 0\n[systems.a]\nvolum = 1\nevry = 2\n[[objects]]\na = { frend = 'x', label = -1, flie = 'y' }\n[[objects]]\na.label = '$none'";
    let error = refusal(Scene::text("scene.toml", text)).to_string();
    assert_says(
        &error,
        &["`seed`", "`clock_hz` must", "`volume`", "`every`", "`friend`", "bad `label`", "`file`", "variable `none`"],
    );
    assert_eq!(error.matches("-->").count(), 8, "{error}");
}

#[derive(Serialize, Deserialize)]
struct Size {
    width: f32,
    height: Option<f32>,
}

#[derive(Serialize, Deserialize)]
struct Panel {
    depth: u32,
    mode: Mode,
    beside: ObjectId,
    #[serde(flatten)]
    size: Size,
}

struct Panels;

impl System for Panels {
    const NAME: &str = "panel";
    type Object = Panel;

    fn start(_: &mut Setup) -> Result<Self> {
        Ok(Self)
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn an_unknown_key_is_refused_beside_a_flattened_struct_too() {
    let check = |keys: &str| {
        let scene = Scene::text(
            "scene.toml",
            format!(
                "[[objects]]\npanel = {{ depth = 1.0, mode = 'lock-step', beside = 'o', width = 2, {keys} }}\nname = 'o'"
            ),
        );
        Engine::builder(Registry::new().system::<Panels>()).scene(scene).check()
    };
    check("height = 3").unwrap();
    assert_says(check("hieght = 3").unwrap_err(), &["unknown setting `hieght` for system `panel`", "scene.toml:2:"]);
}

#[test]
fn one_clock_may_bring_any_amount_to_an_observer() {
    let many = (1 << 20) + 1;
    let rig = Rig::on(Scene::new().object(ObjectDef::new().with("b").with("screen").count(many)))
        .script::<0>(
            |setup| setup.sends::<Ping>(),
            move |task, _| (0..if task.clock() == 1 { many } else { 1 }).for_each(|_| task.send(SCENE, Ping(0))),
        )
        .script::<1>(
            |setup| setup.receives::<Ping>().every(4),
            |task, memory| memory.sum += task.events::<Ping>().count() as u64,
        )
        .script::<SCREEN>(|setup| setup.receives::<Ping>(), |_, _| ());
    let mut engine = rig.build();
    run(&mut engine, 6);
    assert_eq!(engine.system::<Script<1>>().unwrap().memory.sum, u64::from(many) + 3);
}
