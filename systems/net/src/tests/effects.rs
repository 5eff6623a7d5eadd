//! What frame systems see of guesses, and what becomes of requests.

use purlin::prelude::*;

use super::game::*;
use super::party::*;

fn sorted(bells: &[Bell]) -> Vec<Bell> {
    let mut bells = bells.to_vec();
    bells.sort_unstable();
    bells
}

#[test]
fn a_frame_system_gets_each_event_once_and_learns_of_each_that_did_not_happen() {
    for seed in 0..4 {
        let mut party = Party::of(seed, 2, ROUGH, |at| game().clocks(600).monkey(seed * 10 + u64::from(at)));
        party.end();
        party.machines.iter_mut().for_each(|machine| machine.engine.step().unwrap());
        let truth = &party[0].player().rung;
        assert!(truth.len() > 50 && party[0].player().cancelled.is_empty());
        for guest in &party.machines[1..] {
            let Player { rung, cancelled, .. } = guest.player();
            assert!(cancelled.len() > 10);
            assert_eq!(sorted(rung), sorted(&[&truth[..], cancelled].concat()));
            assert_eq!(&guest.engine.system::<Judge>().unwrap().0, truth);
        }
    }
}

#[test]
fn an_event_that_a_rollback_repeats_is_no_news() {
    let mut party =
        Party::of(1, 1, ROUGH, |at| if at == 0 { game().clocks(400).monkey(1) } else { game().clocks(400) });
    party.run_to(50);
    party[1].send(Push { player: 1, speed: 25.0 });
    party.end();
    let own = |bells: &[Bell]| bells.iter().filter(|bell| bell.1 == 1 && bell.0 > 100).count();
    assert!(own(&party[1].player().rung) > 100 && party[1].net().rollbacks > 30);
    assert_eq!(own(&party[1].player().cancelled), 0);
}

#[test]
fn a_correction_is_spread_over_frames_and_ends_where_the_object_is() {
    for (round_trip, speed) in [(60, 6.0), (120, 6.0), (160, 60.0)] {
        let mut party = Party::of(1, 1, (round_trip, 0, 0.0), |_| game());
        party.run_to(100);
        party[0].send(Push { player: 0, speed });
        party.run(60)[0].send(Push { player: 0, speed: 0.0 });
        let shown = party.run(60)[1].player().shown.clone();
        let steps = shown.windows(2).map(|pair| (pair[1] - pair[0]).abs() * 60.0 / speed);
        // The error is a round trip's worth of clocks, and more.
        let longest = steps.fold(0.0, f32::max);
        assert!(longest < 1.3 + 0.02 * round_trip as f32, "{round_trip}: {longest}");
        assert_eq!(shown.last(), Some(&party[0].engine.get::<Place>("cart0").unwrap().0));
    }
}

#[test]
fn a_change_of_scene_acts_once_it_is_confirmed_and_at_the_same_clock_everywhere() {
    let folder = tempfile::tempdir().unwrap();
    let save = folder.path().join("save");
    let mut party = Party::of(1, 2, ROUGH, |at| game().clocks(900).monkey(at.into()));
    party.run_to(100);
    party[1].send(Wish(Request::Next("yard".into()), None));
    assert_eq!(party.run(6)[1].engine.status().current_scene, "main");
    assert_eq!(party.run(40)[1].engine.status().current_scene, "yard");
    party[0].engine.request(Request::Save(save.clone())).unwrap();
    for request in [Request::Restart, Request::Overlay("main".into()), Request::Back, Request::Cover("menu".into())] {
        party.run(60)[2].send(Wish(request, None));
    }
    party.run(60)[0].engine.request(Request::Load(save)).unwrap();
    // One who joins between a change of scene and its clock must not make it twice.
    party.run(60)[0].engine.request(Request::Pause).unwrap();
    party[0].engine.request(Request::Overlay("main".into())).unwrap();
    party.add(multiplayer(join()), ROUGH, game());
    party.run(200)[0].engine.request(Request::Resume).unwrap();
    party.run(60)[3].send(Wish(Request::Back, None));
    party.end();
    party.machines.iter_mut().for_each(|it| assert_eq!((it.engine.object_count(), it.net().desyncs), (3, 0)));
}

#[test]
fn a_failure_that_only_a_guess_leads_to_ends_nothing() {
    let fenced = || {
        game().scene(Scene::text(
            "fence.toml",
            "variables.fence = 12.0\nsystems.player = {}\nobjects = [{ name = 'cart0', cart.player = 0 }]",
        ))
    };
    let mut party = Party::of(1, 1, (120, 0, 0.0), |_| fenced().clocks(200));
    party.run_to(50);
    party[0].send(Push { player: 0, speed: 60.0 });
    party.run(10)[0].send(Push { player: 0, speed: 0.0 });
    party.end();
    assert!(party[1].engine.get::<Place>("cart0").unwrap().0 < 12.0 && party[1].net().stalled_frames > 0);
}

#[test]
fn menus_and_pauses_of_frame_systems_stay_on_their_machine() {
    for who in [0, 1] {
        let mut party = Party::of(1, 1, (60, 0, 0.0), |at| game().clocks(400).monkey(at.into()));
        party.run_to(100);
        let ask = |party: &mut Party, request| party[who].engine.host(|host| host.request(request)).unwrap();
        [Request::Pause, Request::Speed(0.1), Request::Overlay("menu".into())]
            .into_iter()
            .for_each(|it| ask(&mut party, it));
        party[who].engine.host(|host| host.set("player.volume", 7)).unwrap();
        party.run(100);
        assert!(party.machines.iter().all(|it| it.session().clock >= 200 && it.engine.object_count() == 8));
        assert_eq!((party[who].player().volume, party[1 - who].player().volume), (7, 0));
        // It is the menu that this closes, since there is nothing under the game.
        ask(&mut party, Request::Back);
        party.end();
        assert_eq!(party[who].engine.warnings(), [""; 0]);
    }
}

#[test]
fn the_game_itself_can_pause_and_slow_down_for_all() {
    let mut party = Party::of(1, 1, ROUGH, |_| game().clocks(500));
    party.run_to(100);
    party[1].send(Wish(Request::Pause, None));
    let stood = party.run(60)[1].session().clock;
    assert_eq!((party.run(60)[1].session().clock, party[1].engine.status().paused), (stood, true));
    [Request::Speed(0.5), Request::Resume].into_iter().for_each(|it| party[0].engine.request(it).unwrap());
    let before = party.run(60)[1].session().clock;
    assert!((56..=64).contains(&(party.run(120)[1].session().clock - before)));
    party.end();
}

#[test]
fn any_peers_recording_replays_offline_and_a_guests_save_is_of_a_confirmed_clock() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    let mut party = Party::of(1, 2, ROUGH, |at| game().clocks(700).monkey(at.into()).record(file(&at.to_string())));
    party[2].sabotage = [250, 251];
    party.run_to(150);
    party.add(multiplayer(join().spectate()), ROUGH, game().record(file("late")));
    party.add(multiplayer(join()), ROUGH, game());
    party.run_to(400);
    party[4].engine.request(Request::Record(Some(file("mid")))).unwrap();
    party[4].engine.request(Request::Save(file("save"))).unwrap();
    let saved_at = party[4].session().confirmed_clock;
    assert!(saved_at < party[4].session().clock);
    party.run(50)[1].send(Wish(Request::Next("yard".into()), None));
    let hash = party.end()[0].state_hash;
    party.machines.drain(..).for_each(|machine| _ = machine.engine.finish().unwrap());
    SABOTAGE.set([0; 2]);
    for name in ["0", "1", "2", "late", "mid"] {
        assert_eq!(game().replay(file(name)).headless().run().unwrap().state_hash, hash, "{name}");
    }
    let then = game().replay(file("0")).clocks(saved_at).headless().run().unwrap().state_hash;
    assert_eq!(game().load(file("save")).build().unwrap().state_hash(), then);
}

#[test]
fn a_dedicated_host_does_not_pause_for_good() {
    let mut party = Party::new(1);
    party.add(multiplayer(host().dedicated()), PERFECT, game().clocks(200));
    party.add(multiplayer(join()), PERFECT, game());
    party.run(50)[1].send(Wish(Request::Pause, None));
    party.end();
    assert_says(party[0].engine.warnings().concat(), &["does not pause"]);
}

#[test]
fn a_clock_systems_edit_of_a_frame_system_reaches_each_guest_once_it_is_confirmed() {
    let mut party = Party::of(1, 2, (120, 0, 0.0), |_| game());
    party.run_to(50);
    party[1].send(Wish(Request::Threads(5), None));
    assert_eq!(party.run(4)[1].player().volume, 0);
    assert!(party.run(30).machines.iter().all(|machine| machine.player().volume == 5));
}

#[test]
fn input_that_was_made_for_a_scene_which_has_ended_does_nothing_in_the_next() {
    for frames in 0..3 {
        let mut party = Party::of(1, 1, (120, 0, 0.0), |_| game());
        party.run_to(50);
        party[0].engine.request(Request::Restart).unwrap();
        party.run(frames)[1].send(Push { player: 1, speed: 1.0 });
        assert_eq!(party.run(60)[0].engine.system::<Carts>().unwrap().pushes, 0);
        party[1].send(Push { player: 1, speed: 1.0 });
        assert_eq!(party.run(60)[0].engine.system::<Carts>().unwrap().pushes, 1);
    }
}

#[test]
fn a_menu_has_the_windows_events_and_can_leave_the_session() {
    let mut party = Party::of(1, 1, PERFECT, |_| game());
    party.run_to(50);
    party[1].engine.host(|host| host.request(Request::Overlay("menu".into()))).unwrap();
    party.run(3)[1].engine.inject(purlin::WindowEvent::Key(purlin::Key::Q, true));
    assert!(!party.run(10)[1].engine.is_running() && party[1].error.is_none());
    assert_eq!(party[0].roll().last(), Some(&purlin::session::Presence::Left(1)));
}
