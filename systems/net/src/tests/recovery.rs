//! Desyncs, and differences that are found before they can cause one.

use purlin::prelude::*;
use purlin::{Loading, Module, Platform};

use super::game::*;
use super::party::*;

#[test]
fn a_desync_names_its_clock_object_field_and_system_and_the_guest_recovers() {
    for (clock, quality) in [(0, PERFECT), (77, ROUGH), (120, ROUGH), (121, (300, 20, 0.1))] {
        let (folder, mut party) = (tempfile::tempdir().unwrap(), Party::new(clock));
        party.add(multiplayer(host().wait_for(3)), PERFECT, game().clocks(500).monkey(1));
        party.add(multiplayer(join()).desync_folder(folder.path()), quality, game().monkey(2));
        party.add(multiplayer(join()), quality, game().monkey(3));
        party[1].sabotage = [clock, clock + 1];
        party.end();
        assert_eq!([0, 1, 2].map(|at| party[at].net().desyncs), [1, 1, 0]);
        let [warning] = &party[1].engine.warnings()[..] else { panic!("{:?}", party[1].engine.warnings()) };
        let files = ["host", "guest"].map(|side| folder.path().join(format!("desync-{clock}-{side}.save")));
        assert_says(
            warning,
            &[
                &format!("clock {clock} has gone otherwise"),
                "`place` differs; it was posted by `cart`",
                "`place` of object `cart1` is",
                "`state.wind` of system `cart` is 0 on the host and 1 here",
                files[1].to_str().unwrap(),
            ],
        );
        let [hosts, own] = files.map(|file| game().load(file).build().unwrap());
        assert_eq!((hosts.clock(), own.clock(), hosts.get::<Place>("cart0")), (clock + 1, clock + 1, own.get("cart0")));
        assert_ne!(hosts.get::<Place>("cart1"), own.get("cart1"));
        assert_says(party[0].engine.warnings().concat(), &[&format!("clock {clock} has gone otherwise for player")]);
        assert!(party[0].player().cancelled.is_empty() && party[0].player().rung.is_sorted_by_key(|bell| bell.0));
    }
}

#[test]
fn a_guest_that_can_never_agree_gives_up_and_the_game_goes_on() {
    let (folder, mut party) = (tempfile::tempdir().unwrap(), Party::of(1, 0, PERFECT, |_| game().clocks(1500)));
    party.add(multiplayer(join()).desync_folder(folder.path()), ROUGH, game());
    party[1].sabotage = [0, u64::MAX];
    party.run_until(|party| party[1].error.is_some());
    assert_says(party.machines.remove(1).failure(), &["not deterministic"]);
    assert_eq!((party.end()[0].clocks, folder.path().read_dir().unwrap().count()), (1500, 6));
}

/// Imports `.cargo` files.
pub struct Freight;

struct Loaded;

impl Loading for Loaded {
    fn is_ready(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<purlin::Asset> {
        Ok(std::sync::Arc::new(()))
    }
}

impl Module for Freight {
    const NAME: &str = "freight";
    const IMPORTS: &[&str] = &["cargo"];

    fn start(_: &mut Platform) -> Result<Self> {
        Ok(Self)
    }

    fn load(&mut self, _: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(Box::new(Loaded))
    }
}

/// A game in a folder of its own, with a file that its second scene names too.
pub fn installed(folder: &std::path::Path, cargo: &str, yard: &str) -> purlin::EngineBuilder {
    let files = [
        (
            "scene.toml",
            "scenes.yard = 'yard.toml'\nvariables.laps = 3\nsystems.player = {}\nobjects = [{ name = 'cart0', cart = { player = 0, load = 'a.cargo' } }]",
        ),
        ("yard.toml", "objects = [{ cart = { player = 0, load = 'b.cargo' } }]"),
        ("a.cargo", cargo),
        ("b.cargo", yard),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
    Engine::builder(registry().module::<Freight>()).threads(1).scene(Scene::file(folder.join("scene.toml")))
}

#[test]
fn another_build_scene_or_file_is_refused_with_the_difference_and_another_folder_is_none() {
    for is_late in [false, true] {
        let (folders, mut party) = ([(); 7].map(|()| tempfile::tempdir().unwrap()), Party::new(1));
        let game = |at: usize, cargo| installed(folders[at].path(), cargo, "hay");
        party.add(
            multiplayer(host().wait_for(if is_late { 0 } else { 3 })).version("1.0"),
            PERFECT,
            game(0, "oats\n").clocks(400),
        );
        let join = || multiplayer(join()).version("1.0");
        party.add(join().version("1.1"), PERFECT, game(1, "oats\n"));
        party.add(join(), PERFECT, game(2, "oats\n").set("laps", "4"));
        party.add(join(), PERFECT, game(3, "rye\n"));
        party.add(join(), PERFECT, game(4, "oats\n").without("cart"));
        party.add(join().version(""), PERFECT, game(1, "oats\n"));
        party.run(100);
        let reasons: [&[&str]; 5] = [
            &["another build", "`1.0` on the host and `1.1` here"],
            &["another scene", "`variables.laps` is 3 on the host and 4 here"],
            &["the file `a.cargo` has other contents"],
            &["`clock systems` is [cart] on the host and [] here"],
            &["another build", "`1.0` on the host and not set here"],
        ];
        party.machines.drain(1..).zip(reasons).for_each(|(machine, why)| assert_says(machine.failure(), why));
        assert_says(party[0].engine.warnings().concat(), &["is refused", "has given up", "a.cargo"]);

        party.add(join(), PERFECT, game(5, "oats\r\n").without("player"));
        party.add(join(), PERFECT, installed(folders[6].path(), "oats\n", "straw"));
        party.run(100);
        assert_eq!(party[0].roll().len(), 3);
        party[0].engine.request(Request::Next("yard".into())).unwrap();
        assert_says(party.run(30).machines.remove(2).failure(), &["the file `b.cargo` has other contents"]);
        party.end();
    }
}

#[test]
fn what_cannot_be_shared_is_refused_at_the_start_with_the_reason() {
    struct Hoarder(#[expect(dead_code, reason = "it only has to be there")] u8);

    impl System for Hoarder {
        const NAME: &str = "hoarder";
        type Object = ();

        fn start(_: &mut Setup) -> Result<Self> {
            Ok(Self(1))
        }

        fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
            Ok(())
        }
    }
    let hoarding =
        || Engine::builder(Registry::new().system::<Hoarder>()).scene(Scene::text("a.toml", "systems.hoarder = {}"));
    let mut party = Party::new(1);
    party.add(multiplayer(host()), PERFECT, hoarding());
    party.add(multiplayer(join()), PERFECT, hoarding());
    party.add(multiplayer(host()), PERFECT, game().verify_rewind(3));
    party.add(multiplayer(host().wait_for(9)), PERFECT, game());
    for (machine, why) in party.run(1).machines.iter().zip(["`hoarder`", "`hoarder`", "rewinds", "at most 8 players"]) {
        assert_says(machine.failure(), &[why]);
        assert_eq!(machine.engine.clock(), 0);
    }
}
