//! The ways in which a scene can be large.

use std::path::Path;

use purlin::EngineBuilder;
use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Position, Teleport};

type Describe = Box<dyn Fn() -> EngineBuilder>;

pub struct Dimension {
    pub name: &'static str,
    pub size: usize,
    /// Writes what it needs into a folder.
    pub prepare: fn(usize, &Path) -> Result<Describe>,
    /// For a scene that is to be refused, what the error says.
    pub fault: Option<&'static str>,
}

const fn sound(name: &'static str, size: usize, prepare: fn(usize, &Path) -> Result<Describe>) -> Dimension {
    Dimension { name, size, prepare, fault: None }
}

const fn faulty(
    name: &'static str,
    size: usize,
    fault: &'static str,
    prepare: fn(usize, &Path) -> Result<Describe>,
) -> Dimension {
    Dimension { name, size, prepare, fault: Some(fault) }
}

pub const DIMENSIONS: [Dimension; 16] = [
    sound("objects", 10_000, |size, folder| {
        file(size, folder, |at| format!("[[objects]]\ngeometry.position = [{at}, 0, 0]"))
    }),
    sound("children", 5000, |size, folder| {
        file(size, folder, |at| {
            format!("[[objects]]\nname = 'p{at}'\ngeometry = {{}}\n[[objects]]\ngeometry.parent = 'p{at}'")
        })
    }),
    sound("bodies", 2000, |size, folder| {
        file(size, folder, |at| {
            format!("[[objects]]\ngeometry.position = [{}, 0, {}]\nphysics = {{}}", at % 150 * 2, at / 150 * 2)
        })
    }),
    sound("teleports in one clock", 20_000, |size, folder| {
        file(1, folder, |_| format!("[[objects]]\ncount = {size}\ngeometry = {{}}\njumper = {{}}"))
    }),
    sound("prefabs", 1000, |size, folder| {
        file(size, folder, |at| {
            format!(
                "[prefabs.p{at}]\n{}\n[[objects]]\nprefab = 'p{at}'",
                if at == 0 { "geometry = {}" } else { "prefab = 'p0'" }
            )
        })
    }),
    sound("prefabs from code", 5000, |size, _| {
        Ok(Box::new(move || {
            let add = |scene: Scene, at| scene.prefab(&format!("p{at}"), ObjectDef::new().with("geometry"));
            builder((0..size).fold(Scene::new(), add))
        }))
    }),
    sound("variables", 1000, |size, folder| {
        let object = |at| format!("[[objects]]\ngeometry.position = ['$v{at}', '$v{at}', '$v{at}']\n");
        let variables: String = (0..size).map(|at| format!("v{at} = {at}\n")).collect();
        file(1, folder, |_| format!("[variables]\n{variables}{}", (0..size).map(object).collect::<String>()))
    }),
    sound("includes", 500, |size, folder| {
        (0..size).try_for_each(|at| std::fs::write(folder.join(format!("{at}.toml")), format!("[prefabs.p{at}]")))?;
        file(1, folder, |_| format!("include = {:?}", Vec::from_iter((0..size).map(|at| format!("{at}.toml")))))
    }),
    sound("files in one folder", 800, |size, folder| {
        (0..size).try_for_each(|at| std::fs::write(folder.join(format!("m{at}.gltf")), TRIANGLE))?;
        file(size, folder, model)
    }),
    sound("chained systems", 25, chain),
    faulty("a chain of prefabs", 1000, "more than 64 others", |size, folder| {
        file(size, folder, |at| {
            format!("[prefabs.p{at}]\n{}", if at == 0 { String::new() } else { format!("prefab = 'p{}'", at - 1) })
        })
    }),
    faulty("misspelt prefabs", 1000, "did you mean", |size, folder| {
        file(size, folder, |at| format!("[prefabs.crate{at}]\n[[objects]]\nprefab = 'crat{at}'"))
    }),
    faulty("misspelt variables", 1000, "did you mean", |size, folder| {
        let objects: String = (0..size).map(|at| format!("[[objects]]\nname = '$titl{at}'\n")).collect();
        file(size + 1, folder, |at| if at < size { format!("variables.title{at} = 1") } else { objects.clone() })
    }),
    faulty("misspelt names", 1000, "did you mean", |size, folder| {
        file(size, folder, |at| format!("[[objects]]\nname = 'crate{at}'\ngeometry.parent = 'crat{at}'"))
    }),
    faulty("names given twice", 5000, "both called", |size, folder| {
        file(size, folder, |at| format!("[[objects]]\nname = 'o{}'", at / 2))
    }),
    faulty("missing files", 800, "cannot find", |size, folder| {
        (0..size).try_for_each(|at| std::fs::write(folder.join(format!("other{at}")), ""))?;
        file(size, folder, model)
    }),
];

const TRIANGLE: &str = r#"{
    "asset": { "version": "2.0" }, "nodes": [{ "mesh": 0 }], "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
    "accessors": [{ "bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3", "min": [0, 0, 0], "max": [1, 1, 0] }],
    "bufferViews": [{ "buffer": 0, "byteLength": 36 }],
    "buffers": [{ "byteLength": 36, "uri": "data:application/octet-stream;base64,AAAAAAAAAAAAAAAAAACAPwAAAAAAAAAAAAAAAAAAgD8AAAAA" }]
}"#;

fn model(at: usize) -> String {
    format!(
        "[[objects]]\ngeometry.position = [{}, 0, 0]\nphysics = {{ body = 'fixed', shape = 'mesh', model = 'm{at}.gltf' }}",
        3 * at
    )
}

fn builder(scene: Scene) -> EngineBuilder {
    let systems =
        Registry::new().system::<purlin_geometry::Geometry>().system::<purlin_physics::Physics>().system::<Jumper>();
    Engine::builder(systems.module::<purlin_streamer::Caches>().module::<purlin_models::Models>()).scene(scene)
}

/// A scene file of so many parts.
fn file(parts: usize, folder: &Path, part: impl Fn(usize) -> String) -> Result<Describe> {
    let path = folder.join("scene.toml");
    std::fs::write(&path, (0..parts).map(|at| part(at) + "\n").collect::<String>())?;
    Ok(Box::new(move || builder(Scene::file(&path))))
}

/// Teleports all its objects in the first clock.
struct Jumper;

impl System for Jumper {
    const NAME: &str = "jumper";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.sends::<Teleport>();
        Ok(Self)
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<()>().for_each(|(), (), item| item.send(item.id(), Teleport::to(DVec3::X)));
        Ok(())
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

/// One of a chain, whose first link posts what all the others read.
struct Link<const TENS: u8, const ONES: u8>;

impl<const TENS: u8, const ONES: u8> System for Link<TENS, ONES> {
    const NAME: &str = match str::from_utf8(&[b'a' + TENS, b'0' + ONES]) {
        Ok(name) => name,
        Err(_) => panic!("these are letters and digits"),
    };
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        if TENS + ONES == 0 {
            setup.posts::<Position>()
        } else {
            setup.reads::<Position>()
        };
        Ok(Self)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let place = DVec3::splat(task.clock() as f64);
        if TENS + ONES == 0 {
            task.post(ObjectId::SCENE, Position(place));
        } else if task.get(ObjectId::SCENE) != Some(&Position(place)) {
            return Err(Error::new("it has not seen the first link's post"));
        }
        Ok(())
    }
}

fn chain(size: usize, _: &Path) -> Result<Describe> {
    macro_rules! ten {
        ($registry:ident, $tens:literal, $($ones:literal)*) => { $registry$(.system::<Link<$tens, $ones>>())* };
    }
    let mut registry = Registry::new();
    macro_rules! add {
        ($($tens:literal)*) => { $(registry = ten!(registry, $tens, 0 1 2 3 4 5 6 7 8 9);)* };
    }
    add!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24);
    let name = |at: usize| format!("{}{}", char::from(b'a' + (at / 10) as u8), at % 10);
    let scene =
        (1..size).fold(Scene::new().with("a0"), |scene, at| scene.set(&format!("{}.after", name(at)), name(at - 1)));
    Ok(Box::new(move || Engine::builder(registry.clone()).scene(scene.clone())))
}
