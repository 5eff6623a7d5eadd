//! Streaming indoors: what walls, floors and doors keep from being loaded, and what the player does to scenery.

use purlin::EngineBuilder;
use purlin_interfaces::glam::Vec4;
use purlin_interfaces::{Arrived, Dent, Gate, NewGame, Paint, Position, Shape};
use purlin_streamer::Bake;

use crate::persistence::Land;
use crate::support::*;

/// The bytes of the picture that each room has of its own.
const PICTURE: f64 = 256.0 * 256.0 * 4.0;

/// A row of rooms along X, each 6 m wide, on several storeys of 3 m. Each has a hole of 1 × 2 m to the next, at
/// the north and the south wall in turn.
fn walls(rooms: u32, storeys: u32) -> Vec<[[f32; 3]; 2]> {
    let (length, height) = (6.0 * rooms as f32, 3.0 * storeys as f32);
    let mut walls: Vec<_> = [-3.0, 2.9].map(|z| [[0.0, 0.0, z], [length, height, z + 0.1]]).into();
    walls.extend((0..=storeys).map(|storey| 3.0 * storey as f32).map(|y| [[0.0, y - 0.1, -3.0], [length, y, 3.0]]));
    for (wall, storey) in (0..=rooms).flat_map(|wall| (0..storeys).map(move |storey| (wall, storey))) {
        let (x, y, side) = (6.0 * wall as f32, 3.0 * storey as f32, if wall % 2 == 1 { 1.0 } else { -1.0 });
        let piece = |bottom: f32, [a, b]: [f32; 2]| [[x - 0.05, y + bottom, a.min(b)], [x + 0.05, y + 3.0, a.max(b)]];
        let lintel = if wall % rooms == 0 { 0.0 } else { 2.0 };
        walls.extend([piece(0.0, [-3.0 * side, 1.9 * side]), piece(lintel, [1.9 * side, 3.0 * side])]);
    }
    walls
}

struct House(Land);

impl House {
    /// With `is_one_model`, its walls are one glTF mesh.
    fn new(rooms: u32, storeys: u32, is_one_model: bool, more: &str) -> Self {
        let (land, cube, mut text) = (Land::new("format = 1"), Shape::Cuboid.mesh(), String::new());
        let walls = walls(rooms, storeys).into_iter().map(|corners| corners.map(Vec3::from));
        if is_one_model {
            let corners = |[low, high]: [Vec3; 2]| {
                cube.indices.iter().map(move |&at| (low, high, at as usize)).collect::<Vec<_>>()
            };
            let points = walls
                .flat_map(corners)
                .flat_map(|(low, high, at)| (low.midpoint(high) + cube.positions[at] * (high - low)).to_array());
            let json = serde_json::json!({
                "scenes": [{ "nodes": [0] }], "nodes": [{ "mesh": 0 }],
                "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
            });
            gltf(&land.path(""), "house", &[("VEC3", &points.collect::<Vec<_>>())], json);
            text += "[[objects]]\ngeometry = {}\ngraphics.model = 'house.gltf'\nstreamer.occluder = true\n";
        } else {
            text.extend(walls.map(|[low, high]| {
                format!(
                    "[[objects]]\ngeometry.position = {}\ngraphics.size = {}\nstreamer.occluder = true\n",
                    low.midpoint(high),
                    high - low
                )
            }));
        }
        for (room, storey) in (0..rooms).flat_map(|room| (0..storeys).map(move |storey| (room, storey))) {
            let picture = format!("{room}-{storey}.png");
            image::RgbImage::from_pixel(256, 256, image::Rgb([255, room as u8, storey as u8]))
                .save(land.path(&picture))
                .unwrap();
            let place = [6 * room + 3, 3 * storey + 1];
            text += &format!(
                "[[objects]]\ngeometry.position = [{}, {}, -2]\ngraphics.texture = '{picture}'\n",
                place[0], place[1]
            );
        }
        land.bake(&(text + more));
        Self(land)
    }

    /// The eye is at a place, and looks north.
    fn game(&self, place: [f64; 3], predictor: &str) -> EngineBuilder {
        let text = format!(
            "disk_mb = 0\npredictor = '{predictor}'\n[[objects]]\nname = 'player'\ngeometry.position = {place:?}\n\
            [[objects]]\ncamera = {{ follow = 'player', distance = 0, yaw = 0, pitch = 0 }}\n"
        );
        self.0.game_in(purlin_standard::registry(), &text)
    }

    fn start(&self, place: [f64; 3], predictor: &str, more: &[(&str, &str)]) -> Engine {
        let builder = more.iter().fold(self.game(place, predictor), |builder, (key, value)| builder.set(key, value));
        builder.without("graphics").build().unwrap()
    }
}

/// How many rooms' pictures have been read, once nothing more is wanted.
fn pictures(engine: &mut Engine) -> u32 {
    run(engine, 30);
    step_until(engine, |engine| stat(engine, "streamer", "loads_waiting") == 0.0);
    (stat(engine, "streamer", "source_bytes_read") / PICTURE) as u32
}

#[test]
fn thin_walls_and_floors_hide_the_other_rooms_whether_they_are_boxes_or_a_mesh() {
    for is_one_model in [false, true] {
        let house = House::new(6, 4, is_one_model, "");
        let facts = inspect(&house.0.path("baked"));
        assert!((24..40).contains(&facts["rooms"].as_u64().unwrap()), "{facts}");
        for storey in 0..4 {
            let height = 1.6 + 3.0 * f64::from(storey);
            let seen =
                [[3.0, height, 0.0], [15.0, height, 0.0]].map(|place| pictures(&mut house.start(place, "none", &[])));
            assert_eq!(seen, [2, 3], "on storey {storey}");
        }
        assert_eq!(pictures(&mut house.start([18.0, 5.0, 20.0], "pvs", &[])), 0);
        assert_eq!(pictures(&mut house.start([3.0, 1.6, 0.0], "range", &[])), 24);
    }
}

const DOOR: &str = "[[objects]]\nname = 'door'\ngeometry.position = [6, 1, 2.4]\ngraphics.size = [0.04, 1.98, 0.98]\nstreamer.door = true\n";

#[test]
fn a_closed_door_hides_its_far_side_until_a_gate_asks_for_it_or_it_opens() {
    let (house, door) = (House::new(2, 1, false, DOOR), ObjectId::named("door"));
    let mut engine = house.start([3.0, 1.6, 2.0], "pvs", &[("streamer.wait", "false")]);
    assert_eq!(pictures(&mut engine), 1);
    engine.host(|host| host.post(door, Gate(DVec3::new(6.0, 1.0, 2.4)))).unwrap();
    step_until(&mut engine, |engine| engine.get::<Arrived>(door).is_some());
    engine.host(|host| host.post(door, Position(DVec3::new(6.0, 1.0, 2.0)))).unwrap();
    assert_eq!((pictures(&mut engine), stat(&mut engine, "streamer", "missed_frames")), (2, 0.0));
    engine.finish().unwrap();
    assert_eq!(pictures(&mut house.start([3.0, 1.6, 2.0], "none", &[])), 2, "it was left ajar");
}

#[test]
fn search_goes_by_the_way_through_doors_and_not_through_floors() {
    let house = House::new(5, 3, false, DOOR);
    let found = |radius| pictures(&mut house.start([3.0, 1.6, 0.0], "search", &[("streamer.radius", radius)]));
    assert_eq!(["1", "6", "14", "100"].map(found), [1, 2, 3, 5]);
}

#[test]
fn a_designer_can_mark_rooms_and_portals_and_is_told_of_marks_that_make_no_sense() {
    let rooms = |more: &str| inspect(&House::new(2, 1, false, more).0.path("baked"))["rooms"].as_i64().unwrap();
    let mark = |place: &str, size: &str, key: &str| {
        format!("[[objects]]\ngeometry = {{ position = {place}, scale = {size} }}\nstreamer.{key}\n")
    };
    let (both, across) = (
        mark("[6, 1.45, 0]", "[11.9, 2.9, 5.8]", "room = 'hall'"),
        mark("[3, 1.5, 0]", "[0.1, 3, 5.9]", "portal = true"),
    );
    assert_eq!([&both, &across].map(|more| rooms(more) - rooms("")), [-1, 2]);

    // The same marks, from code.
    let house = House::new(2, 1, false, "").0;
    let rooms_with = |mark: &dyn Fn(&mut Bake) -> Result<()>| {
        let (mut bake, folder) = (Bake::new("land", Default::default()).unwrap(), tempfile::tempdir().unwrap());
        bake.scene(&purlin_standard::registry(), &house.path("world.toml"), &[]).unwrap();
        mark(&mut bake).unwrap();
        bake.write(folder.path(), |_| ()).unwrap();
        inspect(folder.path())["rooms"].as_i64().unwrap()
    };
    assert_eq!(rooms_with(&|bake| bake.room("hall", [0.05, 0.0, -2.9].into(), [11.95, 2.9, 2.9].into())), rooms(&both));
    assert_eq!(rooms_with(&|bake| bake.portal([2.95, 0.0, -2.95].into(), [3.05, 3.0, 2.95].into())), rooms(&across));

    for (object, complaint) in [
        (mark("[0, 0, 0]", "[1, 0.001, 1]", "portal = true"), "at least 1 cm thick"),
        (mark("[0, 0, 0]", "[1, 1, 1]", "door = true"), "a door needs a `graphics` table"),
        ("[[objects]]\nstreamer.room = 'hall'\n".into(), "needs a `geometry` table"),
    ] {
        let (land, mut bake) = (Land::new("format = 1"), Bake::new("bad", Default::default()).unwrap());
        std::fs::write(land.path("bad.toml"), object).unwrap();
        assert_says(
            bake.scene(&purlin_standard::registry(), &land.path("bad.toml"), &[]).unwrap_err(),
            &["object 0", complaint],
        );
    }
}

/// The front of the first room's picture.
const FRONT: DVec3 = DVec3::new(3.0, 1.0, -1.5);

fn shoot(engine: &mut Engine) {
    let sent = engine.host(|host| {
        host.send(ObjectId::SCENE, Paint::new(FRONT, 0.1, Vec4::new(0.0, 0.0, 1.0, 1.0)));
        host.send(ObjectId::SCENE, Dent::new(FRONT + DVec3::X * 0.5, 0.4, Vec3::NEG_X * 0.3));
    });
    sent.unwrap();
}

#[test]
fn marks_count_against_the_budget_and_are_kept_with_the_changes_and_in_saves() {
    // The picture is on two boxes, and one of them gets a copy to be painted on.
    let house = House::new(2, 1, false, "[[objects]]\ngeometry.position = [1, 1, 2]\ngraphics.texture = '0-0.png'\n");
    let start = || house.start([3.0, 1.0, 0.0], "none", &[]);
    let state = |engine: &mut Engine| {
        run(engine, 3);
        [stat(engine, "streamer", "marks"), (stat(engine, "streamer", "ram_bytes") / PICTURE).floor()]
    };
    let mut engine = start();
    let plain = state(&mut engine);
    engine.request(Request::Save(house.0.path("before"))).unwrap();
    shoot(&mut engine);
    let marked = state(&mut engine);
    assert_eq!([plain, marked], [[0.0, 2.0], [2.0, 3.0]]);

    engine.request(Request::Load(house.0.path("before"))).unwrap();
    assert_eq!(state(&mut engine), plain);
    // No frame comes between the shot and the end of the scene.
    shoot(&mut engine);
    engine.request(Request::Restart).unwrap();
    assert_eq!(state(&mut engine), marked);
    engine.finish().unwrap();
    let mut engine = start();
    assert_eq!(state(&mut engine), marked);
    engine.host(|host| host.send(ObjectId::SCENE, NewGame::default())).unwrap();
    assert_eq!(state(&mut engine), plain);

    let sent = engine
        .host(|host| [f32::NAN, 0.1].map(|it| host.send(ObjectId::SCENE, Dent::new(DVec3::Y * 99.0, it, Vec3::X))));
    assert_eq!((sent.is_ok(), state(&mut engine)), (true, plain));
    assert_says(engine.warnings().join("\n"), &["a mark's numbers must be finite"]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn paint_and_a_dent_are_seen_at_once_on_return_and_in_the_next_run() {
    let house = House::new(2, 1, false, "");
    let look = |script: fn(&mut Engine)| {
        let builder =
            house.game([3.0, 1.0, 0.0], "none").set("streamer.gpu_mb", "2").set("streamer.ram_mb", "2").clocks(40);
        picture(builder.on_frame_end(move |engine| {
            script(engine);
            Ok(())
        }))
        .0
    };
    let plain = look(|_| ());
    let at_once = look(|engine| {
        if engine.clock() == 38 {
            shoot(engine);
        }
    });
    let (is_red, is_blue) = (|[r, _, b]: [u8; 3]| r / 2 > b, |[r, _, b]: [u8; 3]| b / 2 > r);
    assert!(is_red(plain[(80, 60)].0) && is_blue(at_once[(80, 60)].0) && is_red(at_once[(60, 60)].0));
    // The dent is in the right edge, half way up.
    let edge = |picture: &image::RgbImage, y: u32| (0..160).rfind(|&x| is_red(picture[(x, y)].0)).unwrap();
    assert!(edge(&at_once, 60) + 5 < edge(&plain, 60) && edge(&at_once, 25) == edge(&plain, 25));

    let returned = look(|engine| {
        let away =
            Position(if (10..20).contains(&engine.clock()) { DVec3::X * 5000.0 } else { DVec3::new(3.0, 1.0, 0.0) });
        engine.host(|host| host.post(ObjectId::named("player"), away)).unwrap();
    });
    assert!(returned == at_once);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_loose_texture_is_compressed_for_the_adapter_once() {
    let folder = tempfile::tempdir().unwrap();
    let texture = folder.path().join("wall.png");
    image::RgbImage::from_pixel(512, 512, image::Rgb([255, 0, 0])).save(&texture).unwrap();
    let draw = || {
        let scene = engine(&format!("[[objects]]\ngeometry = {{}}\ngraphics.texture = {}", quoted(&texture)));
        let (picture, report) = picture(scene.set("streamer.cache_dir", &quoted(folder.path())).clocks(2));
        let files = folder.path().join("textures").read_dir().unwrap().map(|file| file.unwrap());
        let files: Vec<_> =
            files.filter(|it| it.file_name() != "lock").map(|it| it.metadata().unwrap().modified().unwrap()).collect();
        (picture[(80, 60)].0, report.systems["streamer"].stats.get("gpu_peak_bytes").unwrap(), files)
    };
    let (first @ ([red, green, _], bytes, files), second) = (&draw(), &draw());
    assert!(red / 2 > *green && *bytes < 200_000.0 && files.len() == 1 && first == second, "{first:?} {second:?}");
}
