//! Peers that do not belong, or do not behave.

use purlin::Rng;
use purlin::prelude::*;
use purlin::session::Presence::*;
use serde_bytes::ByteBuf;

use super::game::*;
use super::party::*;
use super::recovery::installed;
use crate::link::{Ending, Link};
use crate::protocol::{self, Datagram, FromGuest, FromHost, GuestHead, Hello, HostHead};
use crate::request::Passphrase;
use crate::security::{self, Password, Side};
use crate::transport::{LinkId, Transport};
use crate::{HostOptions, limits};

/// A guest whose every byte the test chooses.
struct Rogue(Transport, LinkId);

impl Rogue {
    fn connect(party: &mut Party) -> Self {
        party.run(1);
        let mut transport = Transport::for_guest(party.network.line().bind("127.0.0.1:0".parse().unwrap()).unwrap());
        let link = transport.connect(ADDRESS.parse().unwrap()).unwrap();
        let mut rogue = Self(transport, link);
        rogue.run(party, 6);
        rogue
    }

    fn join(party: &mut Party, spectates: bool) -> Self {
        let mut rogue = Self::connect(party);
        rogue.link().send(&hello(None, spectates));
        rogue.run(party, 3);
        rogue.link().send(&FromGuest::Ready);
        assert_eq!(rogue.run(party, 3), None);
        rogue
    }

    fn link(&mut self) -> &mut Link {
        self.0.links.get_mut(&self.1).unwrap()
    }

    /// Returns why the host has closed the link, if it has.
    fn run(&mut self, party: &mut Party, frames: u64) -> Option<String> {
        (0..frames).find_map(|_| {
            self.0.flush();
            party.run(1);
            self.0.receive(|_, _| false);
            self.link()
                .ending
                .as_ref()
                .map(|ending| if let Ending::Refused(why) = ending { why.clone() } else { String::new() })
        })
    }
}

fn hello(proof: Option<ByteBuf>, spectates: bool) -> FromGuest {
    FromGuest::Hello(Hello { proof, version: String::new(), spectates, token: None, is_fresh: false })
}

/// A piece of input with one item, as the engine encodes it.
fn piece(name: &str, content: &impl Serialize) -> Vec<u8> {
    protocol::encode(&(1, 0, [(name, ObjectId::SCENE, ByteBuf::from(rmp_serde::to_vec_named(content).unwrap()))]))
}

fn input(number: u64, piece: Vec<u8>) -> FromGuest {
    FromGuest::Input((number, protocol::encode(&(0, ByteBuf::from(piece))).into()))
}

#[test]
fn only_the_same_passphrase_gets_in_and_only_loopback_does_without() {
    let mut party = Party::new(1);
    party.add(multiplayer(host().passphrase("caf\u{e9} au lait")), PERFECT, game().clocks(300));
    ["cafe au lait", "", "cafe\u{301} au lait"]
        .iter()
        .for_each(|it| party.add(multiplayer(join().passphrase(it)), ROUGH, game()));
    let refused: Vec<_> = party.run(200).machines.drain(1..3).map(|machine| machine.failure()).collect();
    assert_says(&refused[0], &["the host refuses: the passphrase is wrong"]);
    assert_says(&refused[1], &["needs a passphrase"]);
    party.end();
    assert_eq!(party[1].roll(), [Joined(0), Joined(1)]);

    let mut party = Party::of(1, 0, PERFECT, |_| game());
    party.add(multiplayer(join().passphrase("secret")), PERFECT, game());
    let beyond = |port| HostOptions::at(&format!("192.0.2.1:{port}"));
    [beyond(1), beyond(2).passphrase(""), beyond(3).open(), beyond(4).passphrase("a")]
        .into_iter()
        .for_each(|it| party.add(multiplayer(it), PERFECT, game()));
    assert_says(party.run(30)[1].failure(), &["has no passphrase"]);
    assert_eq!([2, 3, 4, 5].map(|at| party[at].error.is_some()), [true, true, false, false]);
}

#[test]
fn a_proof_is_good_for_one_link_and_one_side_and_guessing_is_slowed_down() {
    let mut party = Party::new(1);
    party.add(multiplayer(host().passphrase("secret")), PERFECT, game());
    let mut honest = Rogue::connect(&mut party);
    let key = security::key_of_host(&honest.link().connection).unwrap();
    let password = Password::new(Some(&Passphrase("secret".into())), &key);
    let [proof, as_host] = [Side::Guest, Side::Host].map(|side| password.prove(side, &honest.link().connection));
    assert!(password.check(proof.as_ref(), Side::Host, &honest.link().connection).is_err() && proof != as_host);
    let mut answered = 0;
    for _ in 0..15 {
        let mut thief = Rogue::connect(&mut party);
        thief.link().send(&hello(proof.clone(), false));
        answered += thief.run(&mut party, 3).inspect(|why| assert_says(why, &["wrong"])).iter().count();
    }
    assert!((10..=11).contains(&answered), "{answered}");
    honest.link().send(&hello(proof, false));
    assert_eq!(honest.run(&mut party, 3), None);
    assert!(matches!(honest.link().receive(limits::SMALL_MESSAGE), Ok(Some(FromHost::Welcome { .. }))));
}

#[test]
fn strangers_who_say_nothing_take_few_places_and_not_for_long() {
    let mut party = Party::of(1, 0, PERFECT, |_| game());
    let mut idle: Vec<_> = (0..20).map(|_| Rogue::connect(&mut party)).collect();
    assert_eq!(
        idle.iter_mut().map(|rogue| usize::from(rogue.link().is_connected())).sum::<usize>(),
        limits::HANDSHAKES[1]
    );
    assert_eq!(idle[0].run(&mut party, 300), Some(String::new()));
    party.add(multiplayer(join()), PERFECT, game());
    assert_eq!(party.run(400)[0].roll(), [Joined(0), Joined(1)]);
}

#[test]
fn a_guest_who_sends_anything_but_its_input_or_too_much_is_dropped_and_the_game_goes_on() {
    type Misdeed = fn(&mut Link);
    let misdeeds: [(Misdeed, &str); 14] = [
        (|link| link.send(&input(0, piece("cheat", &Cheat(1.0)))), "`cheat` is refused: that is no type of input"),
        (|link| link.send(&input(0, piece("place", &Place(1.0)))), "`place` is refused"),
        (|link| link.send(&input(0, piece("push", &"fast"))), "`push` is refused"),
        (|link| link.send(&input(0, piece("push", &Push { player: 0, speed: f32::NAN }))), "not finite"),
        (
            |link| link.send(&input(0, piece("wish", &Wish(Request::Exit, Some(AssetPath::new("secret")))))),
            "cannot name the file",
        ),
        (|link| link.send(&input(0, vec![0; 5000])), "at most 4096 bytes"),
        (|link| link.send_raw(vec![0xff; 4]), "over the limit"),
        (|link| link.send_raw(vec![1, 0, 0, 0, 0xc1]), "damaged"),
        (|link| _ = link.send_datagram(vec![0xff; 100]), "damaged"),
        (|link| link.send(&hello(None, false)), "out of turn"),
        (|link| link.send(&FromGuest::Desync(u64::MAX)), "out of turn"),
        (|link| (0..9000).for_each(|_| link.send(&FromGuest::Desync(0))), "messages a second"),
        (
            |link| (0..200).for_each(|at| link.send(&input(at, piece("unknown", &ByteBuf::from([0; 4000]))))),
            "bytes of input a second",
        ),
        (|link| (1..200).for_each(|at| link.send(&input(at, vec![0; 4000]))), "ahead of their turn"),
    ];
    let mut party = Party::of(1, 1, ROUGH, |at| game().monkey(at.into()));
    party.run_to(10);
    for (misdeed, why) in misdeeds {
        let mut rogue = Rogue::join(&mut party, false);
        misdeed(rogue.link());
        assert_says(rogue.run(&mut party, 120).expect(why), &[why]);
        assert_eq!(party.run(2)[0].roll().last(), Some(&Left(2)), "{why}");
    }
    let mut watcher = Rogue::join(&mut party, true);
    watcher.link().send(&input(0, piece("push", &Push { player: 0, speed: 1.0 })));
    assert_says(watcher.run(&mut party, 5).unwrap(), &["a spectator has no input"]);
    party[0].engine.request(Request::Exit).unwrap();
    party.end();
    assert_eq!((party[0].engine.get("cart2"), party[1].engine.warnings()), (Some(&Place(0.5)), vec![]));
}

#[test]
fn a_guests_own_program_cannot_post_edit_create_or_steer() {
    let mut party = Party::of(1, 1, PERFECT, |_| game().clocks(100));
    party.run_to(20);
    let misdeeds = |host: &mut Task<purlin::Host>| {
        host.send(ObjectId::SCENE, Cheat(5.0));
        host.post(ObjectId::named("cart1"), Place(100.0));
        host.remove(ObjectId::named("cart0"));
        host.set("cart.every", 2);
        host.request(Request::Restart);
    };
    party[1].engine.host(misdeeds).unwrap();
    for request in [Request::Restart, Request::Pause, Request::Seek(3), Request::Reload, Request::Load("a".into())] {
        assert_says(party[1].engine.request(request).unwrap_err().to_string(), &["session"]);
    }
    party.end();
    assert_eq!(
        (party[1].engine.get("cart1"), party[1].engine.object_count(), party[1].engine.clock()),
        (Some(&Place(0.5)), 8, 100)
    );
    assert_says(party[1].engine.warnings().concat(), &["`cheat`", "`place`", "`objects`", "`cart.every`", "Restart"]);
}

#[test]
fn nothing_from_a_host_names_a_file_for_a_guest_or_reaches_its_frame_systems() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (game, secret) =
        (|at: usize| installed(folders[at].path(), "oats", "hay"), folders[1].path().join("secret.cargo"));
    let cart = |file: &std::path::Path| ObjectDef::new().set("cart.player", 1).set("cart.load", AssetPath::new(file));
    let mut party = Party::of(1, 1, PERFECT, |at| game(at.into()));
    party.run_to(20);
    party[0].engine.host(|host| host.create(cart(&folders[0].path().join("a.cargo")))).unwrap();
    party[0].send(Wish(Request::Save(folders[0].path().join("save")), None));
    party.run(10);
    std::fs::remove_file(folders[0].path().join("save")).unwrap();
    assert_eq!((party.run(30)[1].engine.object_count(), party[1].player().wishes), (2, 0));
    assert!(!folders[0].path().join("save").exists());

    // It is in the state that a late guest gets, unread, beside the host's own setting.
    party[0].engine.host(|host| host.set("player.volume", 9)).unwrap();
    party.run(2)[0].send(Wish(Request::Resume, None));
    let (state, mut late) = (party[0].engine.hosting().unwrap().state(false).unwrap(), game(1).build().unwrap());
    late.join_session().and_then(|()| late.following().unwrap().load(None, &state)).and_then(|()| late.step()).unwrap();
    let player = late.system::<Player>().unwrap();
    assert_eq!((player.wishes, player.volume, late.object_count()), (0, 0, 2));

    party[0].engine.host(|host| host.create(cart(&secret))).unwrap();
    party.run(5).add(multiplayer(join()), PERFECT, game(1));
    party.run(30).machines[1..]
        .iter()
        .for_each(|guest| assert_says(guest.failure(), &["cannot name the file", "secret.cargo"]));
}

#[test]
fn a_host_cannot_name_a_file_in_a_clock_systems_setting_or_in_a_variable() {
    for (name, is_late) in [("cart.log", false), ("cart.log", true), ("laps", false), ("laps", true)] {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut party = Party::new(1);
        party.add(multiplayer(host()), PERFECT, installed(folders[0].path(), "oats", "hay"));
        for step in if is_late { ["edit", "join"] } else { ["join", "edit"] } {
            match step {
                "join" => party.add(multiplayer(join()), PERFECT, installed(folders[1].path(), "oats", "hay")),
                _ => party[0].engine.host(|host| host.set(name, folders[1].path().join("diary"))).unwrap(),
            }
            party.run(30);
        }
        let has_log = [0, 1].map(|at| party[at].engine.system::<Carts>().unwrap().log.is_some());
        assert_eq!((has_log, party[1].session().player), ([true, false], Some(1)), "{name} {is_late}");
    }
}

fn mutate(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..=rng.below(3) {
        let (at, byte) =
            (rng.below(bytes.len().max(1)), [rng.bits() as u8, 0xff, 0xcf, 0xdd, 0xc6, 0x91, 0][rng.below(7)]);
        match rng.below(8) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at.min(bytes.len()), byte),
            2 => drop(bytes.splice(
                at.min(bytes.len())..(at + 1).min(bytes.len()),
                [0xcf, 255, 255, 255, 255, 255, 255, 255, byte],
            )),
            _ => bytes.get_mut(at).into_iter().for_each(|place| *place = byte),
        }
    }
    bytes
}

/// `PURLIN_FUZZ_ROUNDS` has it run longer.
fn rounds() -> u64 {
    std::env::var("PURLIN_FUZZ_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap())
}

#[test]
fn fuzz_of_what_a_guest_sends_never_stops_the_host() {
    let (mut party, mut rng, mut dropped) = (Party::of(1, 1, PERFECT, |at| game().monkey(at.into())), Rng::new(1), 0);
    party.run_to(10);
    let (mut rogue, mut number) = (Rogue::join(&mut party, false), 0);
    for _ in 0..rounds() {
        let push = piece("push", &Push { player: 3, speed: 2.0 });
        let FromGuest::Input(item) = input(number, if rng.chance(0.5) { mutate(&push, &mut rng) } else { push }) else {
            unreachable!()
        };
        let datagram = protocol::encode(&Datagram {
            head: GuestHead { stamp: rng.bits() },
            ack: rng.bits(),
            items: vec![item.clone()],
        });
        let (link, message) = (rogue.link(), mutate(&protocol::encode(&FromGuest::Input(item)), &mut rng));
        match rng.below(5) {
            0 => link.send_raw([&(message.len() as u32).to_le_bytes()[..], &message].concat()),
            1 => _ = link.send_datagram(mutate(&lz4_flex::compress(&datagram), &mut rng)),
            2 => _ = link.send_datagram(lz4_flex::compress(&mutate(&datagram, &mut rng))),
            _ => _ = link.send_datagram(lz4_flex::compress(&datagram)),
        }
        number += 1;
        if rogue.run(&mut party, 2).is_some() {
            (rogue, number, dropped) = (Rogue::join(&mut party, false), 0, dropped + 1);
        }
    }
    drop(rogue);
    party[0].engine.request(Request::Exit).unwrap();
    party.end();
    assert!(dropped > rounds() / 10 && party[1].net().desyncs == 0, "{dropped}");
}

#[test]
fn fuzz_of_what_a_host_sends_ends_in_an_error_or_a_desync_and_never_in_a_panic() {
    let mut host = game().monkey(1).build().unwrap();
    host.host_session(Some(0)).and_then(|()| host.step()).unwrap();
    host.hosting().unwrap().take_turns();
    let state = host.hosting().unwrap().state(false).unwrap();
    host.hosting().unwrap().announce(Lost(1));
    host.host(|host| host.create(ObjectDef::named("more").set("cart.player", 2).value(Place(3.0)))).unwrap();
    host.host(|host| host.set("cart.every", 2)).unwrap();
    (0..5).try_for_each(|_| host.step()).unwrap();
    let evidence = host.hosting().unwrap().evidence(1).unwrap();
    host.request(Request::Next("yard".into())).and_then(|()| host.step()).unwrap();
    let (turns, mut rng, mut outcomes) = (host.hosting().unwrap().take_turns(), Rng::new(2), [0; 2]);
    for _ in 0..rounds() {
        let mut all = [&[state.clone(), evidence.clone()], &turns[..]].concat();
        let victim = rng.below(all.len());
        all[victim] = mutate(&all[victim], &mut rng);
        SABOTAGE.set([1, 1 + u64::from(victim == 1)]);
        let mut guest = game().build().unwrap();
        let mut play = || {
            guest.join_session()?;
            guest.following().unwrap().load(Some(1), &all[0])?;
            guest.following().unwrap().set_prediction(4, 0);
            for turn in &all[2..] {
                guest.following().unwrap().set_pace(1.0, 1);
                guest.step()?;
                guest.following().unwrap().confirm(turn)?;
            }
            guest.step()?;
            guest.following().unwrap().explain(&all[1], None)
        };
        outcomes[usize::from(play().is_ok())] += 1;
        let head = HostHead { speed: 1.0, is_paused: false, is_running: true, echo: Some((5, 5)) };
        let datagram = protocol::encode(&Datagram { head, ack: 1, items: vec![(0, turns[0].clone().into())] });
        _ = protocol::unpack::<HostHead>(&lz4_flex::compress(&mutate(&datagram, &mut rng)));
        _ = protocol::decode::<FromHost>(&mutate(
            &protocol::encode(&FromHost::State(1, state.clone().into())),
            &mut rng,
        ));
    }
    assert!(outcomes.iter().all(|&count| count > rounds() / 20), "{outcomes:?}");
}
