//! The glTF sample models: their facts, and what their pictures are there to show.

use purlin_interfaces::Model;
use purlin_streamer::Importers;

use crate::support::*;

#[test]
#[ignore = "needs real data and a GPU adapter"]
fn real_data_each_model_gives_its_facts_and_draws_its_triangles_but_the_draco_one_is_refused_by_name() {
    let importers = Importers::new(purlin_standard::registry()).unwrap();
    for (folder, models) in [facts("gltf"), facts("city-kit")] {
        let mut scene = (Scene::new(), 0.0);
        for listed in models {
            let (path, name) = (folder.join(listed["file"].as_str().unwrap()), &listed["name"]);
            let model = match importers.load::<Model>(&AssetPath::new(&path)) {
                Err(error) if name == "BoxDraco" => {
                    assert_says(error, &["Box.gltf", "KHR_draco_mesh_compression"]);
                    continue;
                }
                model => model.unwrap(),
            };
            let found = inspect(&path);
            assert!(
                found.as_object().unwrap().iter().all(|(fact, found)| listed[fact] == *found) && name != "BoxDraco",
                "{found} {name}"
            );
            let clips = listed["animation_seconds"].as_array().unwrap();
            assert!(
                clips.len() == model.clips.len()
                    && clips
                        .iter()
                        .zip(&model.clips)
                        .all(|(seconds, clip)| (seconds.as_f64().unwrap() - f64::from(clip.seconds)).abs() < 0.01)
            );
            if let (Some((low, high)), true) = (model.bounds(), listed["bounds_min"].is_array()) {
                let listed: [Vec3; 2] =
                    ["bounds_min", "bounds_max"].map(|corner| serde_json::from_value(listed[corner].clone()).unwrap());
                assert!(
                    low.distance(listed[0]) + high.distance(listed[1]) < 1e-3 + 0.01 * low.distance(high),
                    "{name}: {low} {high}"
                );
            }
            let object = ObjectDef::new().with("geometry").set("graphics.model", path).set("graphics.shadow", false);
            scene = (scene.0.object(object), scene.1 + listed["scene_triangles"].as_f64().unwrap());
        }
        let (_, report) = picture(engine("").scene(scene.0).clocks(0));
        assert_eq!(report.systems["graphics"].stats.get("triangles"), Some(scene.1));
    }
}

/// A model as `purlin view` shows it, from the front or as the flags say.
struct Shot(image::RgbImage);

impl Shot {
    fn of(name: &str, flags: &str) -> Self {
        let ((folder, models), out) = (facts("gltf"), tempfile::tempdir().unwrap());
        let file = folder.join(models.iter().find(|model| model["name"] == name).unwrap()["file"].as_str().unwrap());
        let flags = format!(
            "--headless --size 400x400 --screenshot it.png --set yaw=0 --set pitch=0 --set graphics.shadow_range=0 {flags}"
        );
        let clocks = if flags.contains("--clocks") { "" } else { "--clocks=0" };
        let arguments: Vec<&str> = ["view", file.to_str().unwrap()]
            .into_iter()
            .chain(flags.split_whitespace())
            .chain(clocks.split_whitespace())
            .collect();
        assert_eq!(purlin_after("", out.path(), &arguments).0, 0);
        Self(image::open(out.path().join("it.png")).unwrap().into_rgb8())
    }

    /// The pixels of a colour in a rectangle, and their middle.
    fn find(&self, [left, top, right, bottom]: [u32; 4], is: fn([i32; 3]) -> bool) -> (u32, [u32; 2]) {
        let inside =
            self.0.enumerate_pixels().filter(|(x, y, _)| (left..right).contains(x) && (top..bottom).contains(y));
        let [count, x, y] = inside
            .filter(|(.., pixel)| is(pixel.0.map(i32::from)))
            .fold([0; 3], |sum, (x, y, _)| [sum[0] + 1, sum[1] + x, sum[2] + y]);
        (count, [x, y].map(|sum| sum / count.max(1)))
    }

    fn count(&self, is: fn([i32; 3]) -> bool) -> u32 {
        self.find(ALL, is).0
    }
}

const ALL: [u32; 4] = [0, 0, 400, 400];
const RED: fn([i32; 3]) -> bool = |[r, g, b]| r > g + 70 && r > b + 70;
const GREEN: fn([i32; 3]) -> bool = |[r, g, b]| g > r + 60 && g > b + 60;
const BLUE: fn([i32; 3]) -> bool = |[r, g, b]| b > r + 90 && b > g + 50;
const TEAL: fn([i32; 3]) -> bool = |[r, g, b]| g > r + 30 && b > r;
const YELLOW: fn([i32; 3]) -> bool = |[r, g, b]| r.min(g) > b + 90 && (r - g).abs() < 30;
const BRIGHT: fn([i32; 3]) -> bool = |pixel| pixel.iter().sum::<i32>() > 330;

#[test]
#[ignore = "needs real data and a GPU adapter"]
fn real_data_textures_lie_the_right_way_up_wrap_and_transform() {
    let shot = Shot::of("TextureCoordinateTest", "");
    let quarters = [YELLOW, RED, BLUE, GREEN].map(|color| shot.find(ALL, color).1.map(|middle| middle / 200));
    assert_eq!(quarters, [[0, 0], [1, 0], [0, 1], [1, 1]]);
    // Each square's chequered corner is its outer one.
    let dark = |area| shot.find(area, |pixel| pixel.iter().sum::<i32>() < 200).0;
    assert!(dark([75, 75, 100, 100]) > 4 * dark([75, 150, 100, 175]) + 30);

    // A wrong wrap mode, or a side that should have been culled, shows a red cross.
    for name in ["TextureSettingsTest", "NegativeScaleTest"] {
        let shot = Shot::of(name, "");
        assert!(shot.count(RED) == 0 && shot.count(GREEN) > 300, "{name}");
    }
    let shot = Shot::of("TextureTransformTest", "");
    assert!(shot.find([0, 0, 150, 200], GREEN).0 > 4000 && shot.find([150, 0, 250, 200], BLUE).0 > 4000);
    // Each arrow's tip is at its green mark.
    for (left, right) in [(50, 150), (150, 250), (250, 350)] {
        let (marks, [x, y]) = shot.find([left, 200, right, 400], GREEN);
        assert!(
            marks > 10 && shot.find([x - 16, y - 20, x + 2, y], |pixel| pixel.iter().sum::<i32>() < 200).0 > 10,
            "{x} {y}"
        );
    }
}

#[test]
#[ignore = "needs real data and a GPU adapter"]
fn real_data_alpha_is_ignored_blended_or_cut_off_and_orientations_agree() {
    let shot = Shot::of("AlphaBlendModeTest", "");
    let stripes = [0, 1, 2, 3, 4].map(|at| shot.find([62 + 63 * at, 165, 97 + 63 * at, 235], TEAL).0);
    let [opaque, blended, low, middle, high] = stripes;
    assert!(
        opaque > low
            && low > middle
            && middle > high
            && high > 0
            && (high..low).contains(&blended)
            && shot.count(RED) == 0,
        "{stripes:?}"
    );

    // An arrow that points at its target makes one shape with it, which lies up and to one side.
    for (flags, color, leans_right) in [("", BLUE, false), ("--set yaw=90", RED, true)] {
        let shot = Shot::of("OrientationTest", flags);
        let [upper, lower] = [[130, 105, 270, 150], [130, 190, 270, 260]].map(|area| shot.find(area, color).1[0]);
        assert_eq!(upper > lower, leans_right, "{upper} {lower}");
    }
    let modes = Shot::of("MeshPrimitiveModes", "--set graphics.msaa=false");
    let [points, lines, triangles] =
        [[0, 0, 400, 155], [0, 155, 400, 245], [0, 245, 400, 400]].map(|row| modes.find(row, BRIGHT).0);
    assert!(points == 7 && (400..1000).contains(&lines) && triangles > 8000, "{points} {lines} {triangles}");
}

#[test]
#[ignore = "needs real data and a GPU adapter"]
fn real_data_skins_and_morphs_move_and_a_quantized_model_looks_like_its_twin() {
    let differing = |one: &Shot, other: &Shot| {
        one.0.pixels().zip(other.0.pixels()).filter(|(a, b)| a.0[1].abs_diff(b.0[1]) > 30).count()
    };
    for name in ["RiggedSimple", "Fox", "BoxAnimated", "InterpolationTest", "AnimatedMorphCube"] {
        let [first, later] = [1, 85].map(|clocks| Shot::of(name, &format!("--set yaw=20 --clocks {clocks}")));
        assert!(differing(&first, &later) > 200, "{name}");
    }
    let [plain, quantized] =
        ["AnimatedMorphCube", "AnimatedMorphCubeQuantized"].map(|name| Shot::of(name, "--set yaw=40 --clocks 70"));
    assert!(differing(&plain, &quantized) < 50);
}
