//! Changing an object's look, and some keys of its extensions.

use purlin::Trial;
use purlin_interfaces::glam::Vec4;
use purlin_interfaces::{Depicts, Goal, Join, Joint, JointKind, Parent, ShaderParameters, Teleport, Tint, Visible};

use crate::support::*;

const FIGURE: &str = "
    systems.graphics.backdrop = [0, 0, 0]
    [[objects]]
    camera = { target = [0, 0.9, 0], yaw = 0, pitch = 0, distance = 3 }
    [[objects]]
    name = 'a'
    graphics = { model = 'models/figure.glb' }
    children.hat = { geometry.position = [1, 1, 0], graphics = { size = [0.3, 0.3, 0.3], color = [0, 0, 1] } }
";

/// The picture after the host has done something on the second of six clocks.
fn after(scene: &str, act: impl Fn(&mut Task<purlin::Host>) + Send + 'static) -> image::RgbImage {
    let act = move |engine: &mut Engine| if engine.clock() == 1 { engine.host(&act) } else { Ok(()) };
    picture(engine(scene).clocks(6).on_frame_start(act)).0
}

fn outline(picture: &image::RgbImage) -> Vec<bool> {
    picture.pixels().map(|pixel| pixel.0 != [0; 3]).collect()
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_tint_and_an_amendment_colour_a_model_and_leave_it_a_model() {
    let plain = after(FIGURE, |_| {});
    let tinted = after(FIGURE, |host| host.post("a".into(), Tint::of([1.0, 0.0, 0.0])));
    let amended = after(FIGURE, |host| host.amend("a".into(), ObjectDef::new().set("graphics.color", [1, 0, 0])));
    let [grey, red] = [&plain, &tinted].map(|picture| picture.get_pixel(80, 45).0);
    assert!(grey[1] > 120 && red[0] > 120 && red[1] < 70, "{grey:?} {red:?}");
    assert!(tinted == amended && outline(&tinted) == outline(&plain));
    let cleared = after(&format!("{FIGURE}values.graphics_tint.glow = 3"), |host| host.clear::<Tint>("a".into()));
    assert!(cleared == plain);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn what_is_not_visible_is_hidden_with_its_children_and_comes_back() {
    assert!(!outline(&after(FIGURE, |host| host.post("a".into(), Visible(false)))).contains(&true));
    let hidden = format!("{FIGURE}values.graphics_visible = false");
    assert!(after(&hidden, |host| host.post("a".into(), Visible(true))) == after(FIGURE, |_| {}));
    assert!(after(&hidden, |host| host.clear::<Visible>("a".into())) == after(FIGURE, |_| {}));
}

#[test]
#[ignore = "needs a GPU adapter"]
fn an_offset_and_a_turn_place_a_model_as_its_objects_own_would() {
    let with =
        |keys: &str| after(&FIGURE.split("graphics = { model").next().map(|it| it.to_owned() + keys).unwrap(), |_| {});
    let fitted = with(
        "geometry = {}\ngraphics = { model = 'models/figure.glb', offset = [0.5, 0.2, 0], rotation = [0, 70, 20] }",
    );
    let moved =
        with("geometry = { position = [0.5, 0.2, 0], rotation = [0, 70, 20] }\ngraphics.model = 'models/figure.glb'");
    let differing = outline(&fitted).into_iter().zip(outline(&moved)).filter(|(a, b)| a != b).count();
    assert!(differing < 5 && outline(&fitted).contains(&true), "{differing} pixels differ");
}

const BY_PARAMETERS: &str = "fn shade(surface: Surface, fragment: Fragment) -> Surface {
    var changed = surface;
    changed.color = vec4f(0.0, 0.0, 0.0, 1.0);
    changed.emissive = fragment.parameters.rgb;
    return changed;
}";

#[test]
#[ignore = "needs a GPU adapter"]
fn objects_that_share_a_shader_each_have_their_own_parameters() {
    let folder = tempfile::tempdir().unwrap();
    let shader = folder.path().join("own.wgsl");
    std::fs::write(&shader, BY_PARAMETERS).unwrap();
    let cube = |name, x| {
        format!(
            "[[objects]]\nname = '{name}'\ngeometry.position = [{x}, 0, 0]\ngraphics.shader = {}\n",
            quoted(&shader)
        )
    };
    let scene = format!(
        "[[objects]]\ncamera = {{ yaw = 0, pitch = 0, distance = 4 }}\n{}{}values.graphics_parameters = [1, 0, 0, 0]",
        cube("a", -1),
        cube("b", 1)
    );
    let picture = after(&scene, |host| host.post("a".into(), ShaderParameters(Vec4::Y)));
    let [green, red] = [45, 115].map(|x| picture.get_pixel(x, 60).0);
    assert!(green[1] > 200 && green[0] < 120 && red[0] > 200 && red[1] < 120, "{green:?} {red:?}");
}

#[test]
fn check_compiles_shaders_as_drawing_would() {
    let folder = tempfile::tempdir().unwrap();
    let shader = folder.path().join("own.wgsl");
    let (material, post) = ("[[objects]]\ngraphics.shader = ", "systems.graphics.post = ");
    let check = |scene: &str, text: &str| {
        std::fs::write(&shader, text).unwrap();
        engine(&format!("{scene}{}", quoted(&shader))).check()
    };
    let invert = "fn post(pixel: Pixel) -> vec3f { return 1.0 - pixel.color; }";
    assert_eq!([check(material, BY_PARAMETERS).unwrap(), check(post, invert).unwrap()], [[""; 0]; 2]);
    for (scene, text, words) in [
        (material, &*BY_PARAMETERS.replace("fragment.parameters", "fragment.params"), "params"),
        (material, &BY_PARAMETERS.replace("-> Surface", "-> f32").replace("return changed", "return 1.0"), "shade"),
        (
            material,
            &format!(
                "@group(0) @binding(40) var<uniform> own: vec4f;\n{}",
                BY_PARAMETERS.replace("fragment.parameters", "own")
            ),
            "own",
        ),
        (material, invert, "shade"),
        ("prefabs.later.graphics.shader = ", "fn shade() {}", "shade"),
        (post, BY_PARAMETERS, "post"),
        (post, "fn post(pixel: Pixel) -> vec3f { return pixel.colour; }", "colour"),
    ] {
        assert_says(check(scene, text).expect_err(text), &["own.wgsl", words]);
    }
}

#[derive(Serialize, Deserialize)]
struct Gun {
    rounds: u32,
    #[serde(default)]
    range: f32,
    #[serde(default)]
    target: Option<ObjectId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Shown(u32, f32);

impl Value for Shown {
    const NAME: &str = "shown";
}

/// Fires a round on each clock, and upgrades itself on every tenth.
struct Guns;

impl System for Guns {
    const NAME: &str = "gun";
    type Object = Gun;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Shown>().posts::<Goal>();
        Ok(Self)
    }

    fn first_values(gun: &Gun, values: &mut FirstValues) -> Result<()> {
        gun.target.into_iter().for_each(|target| _ = values.set(Goal::Object(target)));
        if gun.range < 0.0 { Err(Error::new("`range` cannot be below 0")) } else { Ok(()) }
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<()>().for_each(|gun, (), item| {
            gun.rounds -= 1;
            item.post(item.id(), Shown(gun.rounds, gun.range));
            if item.clock() % 10 == 9 {
                item.amend(item.id(), ObjectDef::new().set("gun.range", gun.range * 2.0));
            }
        });
        Ok(())
    }
}

fn guns() -> purlin::EngineBuilder {
    let scene = "objects = [{ name = 'a', gun = { rounds = 100, range = 1 }, graphics.model = 'models/figure.glb' }, { name = 'b' }]";
    engine_for(purlin_standard::registry().system::<Guns>(), scene)
}

#[test]
fn an_amendment_keeps_the_other_keys_as_they_are_now() {
    let mut trial = Trial::of(guns());
    assert_eq!(trial.run(21).get("a"), Some(&Shown(79, 4.0)));
    let changes = ObjectDef::new().set("gun.target", "b").remove("gun.range").set("graphics.color", [1, 0, 0]);
    trial.host(|host| host.amend("a".into(), changes)).unwrap();
    assert_eq!(trial.run(3).get("a"), Some(&Shown(76, 0.0)));
    assert_eq!((trial.get("a"), trial.warnings()), (Some(&Goal::Object("b".into())), vec![]));
    assert!(trial.get::<Depicts>("a").is_some());
    assert_exact(|| guns().without("graphics").clocks(45));
}

#[test]
fn an_amendment_that_cannot_be_made_says_why_and_changes_nothing() {
    let mut trial = Trial::of(guns());
    trial.host(|host| ["a", "b"].map(|id| host.amend(id.into(), ObjectDef::new().set("gun.range", -1)))).unwrap();
    assert_eq!(trial.run(3).get("a"), Some(&Shown(97, 1.0)));
    assert_says(trial.warnings().concat(), &["`range` cannot be below 0", "`b`"]);
    let misspelt = trial.host(|host| host.amend("a".into(), ObjectDef::new().set("gun.rnage", 1)));
    assert_says(misspelt.unwrap_err(), &["rnage"]);
}

#[test]
fn amended_bodies_keep_their_joints_until_those_are_amended() {
    let scene = "objects = [
        { name = 'hook', geometry.position = [0, 10, 0], physics.body = 'fixed' },
        { name = 'a', geometry.position = [0, 8, 0], physics.joints = [{ to = 'hook', kind = 'ball' }] },
        { name = 'b', geometry.position = [0, 6, 0], physics = {} },
    ]";
    for names in [&["hook"][..], &["a"], &["b"], &["a", "a"], &["hook", "a", "b"], &["b", "a", "hook"]] {
        let mut trial = Trial::of(engine(scene));
        trial.send("b", Join(Joint::new(JointKind::Fixed, "a".into()))).run(5);
        let rougher = ObjectDef::new().set("physics.friction", 0.9);
        trial.host(|host| names.iter().for_each(|&name| host.amend(name.into(), rougher.clone()))).unwrap();
        assert_near(position(trial.run(60), "b"), [0.0, 6.0, 0.0], 0.05);
        trial.host(|host| host.amend("a".into(), ObjectDef::new().remove("physics.joints"))).unwrap();
        let [a, b] = ["a", "b"].map(|name| position(trial.run(30), name).y);
        assert!(a < 7.0 && b < 3.0 && trial.warnings().is_empty(), "{names:?}: {a} {b}");
    }
}

#[test]
fn a_sound_plays_on_at_its_amended_volume() {
    let turn_down = |engine: &mut Engine| match engine.clock() {
        30 => engine.host(|host| host.amend("a".into(), ObjectDef::new().set("audio.volume", 0.125))),
        _ => Ok(()),
    };
    let scene = "objects = [{ name = 'a', audio = { sound = 'sounds/thud.wav', volume = 0.5, looping = true, autoplay = true } }]";
    let [plain, amended] = [engine(scene), engine(scene).on_frame_start(turn_down)].map(|it| mixed(it.clocks(90)));
    assert!(plain[30_000..].iter().zip(&amended[30_000..]).all(|(a, b)| (a[0] / 4.0 - b[0]).abs() < 1e-3));
}

#[test]
fn an_amendment_can_take_a_parent_away_and_choose_another_variant() {
    let scene = "objects = [
        { name = 'root', geometry = {} },
        { name = 'a', geometry.parent = 'root', navigation.goal.point = [0, 0, 0] },
    ]";
    let mut trial = Trial::of(engine(scene));
    let changes = ObjectDef::new().remove("geometry.parent").set("navigation.goal", Goal::Object("root".into()));
    trial.run(1).host(|host| host.amend("a".into(), changes)).unwrap();
    trial.run(20).send("root", Teleport::to(DVec3::X)).run(3);
    assert_eq!((trial.get::<Parent>("a"), position(&trial, "a")), (None, DVec3::ZERO));
    assert_eq!((trial.get("a"), trial.warnings()), (Some(&Goal::Object("root".into())), vec![]));
}
