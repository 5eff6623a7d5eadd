//! Coming and going.

use purlin::prelude::*;
use purlin::session::Presence::*;

use super::game::*;
use super::party::*;
use crate::{Multiplayer, NetNotice, NetRequest};

#[test]
fn players_and_spectators_join_late_and_leave_and_the_game_hears_of_each() {
    for (seed, quality) in [(0, PERFECT), (1, ROUGH), (2, (250, 40, 0.2))] {
        let mut party = Party::of(seed, 0, quality, |_| game().clocks(2400).monkey(1));
        let heard = |count: usize| move |party: &Party| party[0].roll().len() == count;
        party.run_to(100);
        for (guest, count) in [(join(), 2), (join().spectate(), 3), (join(), 4)] {
            party.add(multiplayer(guest), quality, game().monkey(count as u64));
            party.run_until(heard(count));
        }
        for (who, count) in [(1, 5), (2, 6)] {
            party[who].engine.request(Request::Exit).unwrap();
            party.run_until(heard(count));
        }
        party.run(120);
        let mut gone: Vec<_> = party.machines.drain(1..3).collect();
        assert!(gone.iter().all(|it| it.error.is_none() && !it.engine.is_running()));
        assert_eq!((gone[1].net().player, gone[1].net().rollbacks), (None, 0));
        party.add(multiplayer(join()), quality, game().clocks(2400));
        party.end();
        let all = [Joined(0), Joined(1), SpectatorJoined, Joined(2), Left(1), SpectatorLeft, Joined(1)];
        party.machines.iter().for_each(|machine| assert_eq!(machine.roll(), all));
        assert_eq!((&party[0].player().presence[..], &party[1].player().presence[..]), (&all[..], &all[3..]));
    }
}

#[test]
fn a_dedicated_host_is_no_player_and_waits_for_as_many_as_it_is_told() {
    let mut party = Party::new(1);
    party.add(multiplayer(join()), ROUGH, game().monkey(1));
    // The guest has been trying for ten seconds by then.
    party.run(600).add(multiplayer(host().dedicated().wait_for(2)), PERFECT, game().clocks(200).monkey(2));
    party.machines.swap(0, 1);
    party.add(multiplayer(join().spectate()), ROUGH, game());
    assert_eq!((party.run(400)[0].session().clock, party[1].session().player), (0, Some(0)));
    party.add(multiplayer(join()), ROUGH, game());
    party.end();
    assert_eq!([0, 1, 2, 3].map(|at| party[at].net().player), [None, Some(0), None, Some(1)]);
    assert_eq!((party[1].net().stalled_frames, party[0].engine.get("cart1")), (0, Some(&Place(0.5))));
}

#[test]
fn a_player_comes_back_from_a_blackout_as_the_same_one() {
    for (seconds, is_noticed) in [(1, false), (4, false), (6, true), (10, true), (15, true)] {
        let mut party = Party::of(seconds, 2, ROUGH, |at| game().clocks(1700).monkey(at.into()));
        party.run_to(100);
        let player = party[1].session().player.unwrap();
        party[1].set_line(DEAD);
        party.run(60 * seconds)[1].set_line(ROUGH);
        party.run_to(1500);
        let before = *party[0].engine.get::<Place>(&*format!("cart{player}")).unwrap();
        party.end();
        assert_ne!(party[0].engine.get(&*format!("cart{player}")), Some(&before));
        let news = [Lost(player), Returned(player)];
        assert_eq!(party[2].roll()[3..], news[..2 * usize::from(is_noticed)], "{seconds}");
        assert_eq!((party[1].net().player, party[1].net().desyncs), (Some(player), 0));
        assert!(party[1].net().stalled_frames > 60 * seconds - 40 && party[2].net().stalled_frames < 17, "{seconds}");
    }
}

#[test]
fn a_player_who_stays_lost_is_given_up_and_a_full_session_gives_their_number_away() {
    let mut party = Party::new(1);
    party.add(multiplayer(host()).max_players(2), PERFECT, game());
    party.add(multiplayer(join()), PERFECT, game());
    party.run(60).add(multiplayer(join()), PERFECT, game());
    assert_says(party.run(60)[2].failure(), &["cannot join 127.0.0.1:7000", "full, with 2 players"]);
    party[1].set_line(DEAD);
    party.run(400).add(multiplayer(join()), PERFECT, game());
    party.run(60)[3].set_line(DEAD);
    assert_eq!(party.run(40 * 60)[0].roll(), [Joined(0), Joined(1), Lost(1), Left(1), Joined(1), Lost(1), Left(1)]);
}

#[test]
fn a_guest_gives_up_on_a_host_that_vanishes_fails_is_replaced_or_never_was() {
    let mut party = Party::of(1, 1, ROUGH, |_| game());
    party.run_to(100);
    party[0].set_line(DEAD);
    let frames = party.run_until(|party| party[1].error.is_some());
    assert!((20 * 60..22 * 60).contains(&frames), "{frames}");
    assert_says(party[1].failure(), &["cannot stay in the session at 127.0.0.1:7000", "not answered for 20 seconds"]);

    for (last_line, why) in [(PERFECT, "its game has stopped"), (DEAD, "another session is at its address")] {
        let mut party = Party::of(1, 1, PERFECT, |_| game());
        party.run_to(100);
        party[0].set_line(last_line);
        party.machines.remove(0);
        party.add(multiplayer(host()), PERFECT, game());
        party.run_until(|party| party[0].error.is_some());
        assert_says(party[0].failure(), &[why]);
    }

    let mut party = Party::new(1);
    party.add(multiplayer(join()), PERFECT, game());
    assert!(party.run_until(|party| party[0].error.is_some()) > 10 * 60);
    assert_says(party[0].failure(), &["cannot join", "not answered", "UDP"]);
}

#[test]
fn a_long_frame_does_not_make_a_guest_wait_longer_for_a_host_that_has_gone() {
    for seconds in [2, 4, 7] {
        let mut party = Party::of(1, 1, PERFECT, |_| game());
        party.run_to(100);
        party[1].stride = u64::MAX;
        party.run(60 * seconds - 30)[0].set_line(DEAD);
        party.run(30)[1].stride = 1;
        assert!(party.run_until(|party| party[1].error.is_some()) < 24 * 60, "{seconds}");
    }
}

#[test]
fn a_run_ends_at_the_sessions_clock_whenever_it_has_joined() {
    let mut party = Party::of(1, 1, ROUGH, |at| game().clocks([600, 300][usize::from(at)]).monkey(at.into()));
    party.run_to(300);
    let hash = party[0].engine.state_hash();
    party.run_until(|party| !party[1].engine.is_running());
    let early = party.machines.remove(1).engine.finish().unwrap();
    assert_eq!((early.clocks, early.state_hash), (300, hash));
    party.add(multiplayer(join()), ROUGH, game().clocks(600));
    party.add(multiplayer(join()), ROUGH, game().clocks(5000));
    party.run_to(595);
    // The host stays for a guest who has yet to hear of the last clocks.
    party[1].set_line(DEAD);
    party.run(120)[1].set_line(ROUGH);
    assert_eq!(party.end()[0].clocks, 600);
}

#[test]
fn a_guest_that_is_far_behind_runs_to_the_end_after_its_host_has_gone_unless_it_goes_otherwise() {
    for (stride, goes_otherwise) in [(120, false), (200, false), (200, true)] {
        let mut party = Party::of(1, 1, (60, 5, 0.02), |at| game().clocks(3000).monkey(at.into()));
        party.run_to(100);
        party[1].stride = stride;
        party.run_until(|party| !party[0].engine.is_running());
        assert!(party[1].session().confirmed_clock < 2900, "{stride}");
        party[1].stride = 1;
        if goes_otherwise {
            party[1].sabotage = [2950, 3000];
            party.run_until(|party| party[1].error.is_some());
            assert_says(party[1].failure(), &["clock 2950 has gone otherwise than on the host", "has ended"]);
        } else {
            assert_eq!(party.end()[1].clocks, 3000);
        }
    }
}

#[test]
fn a_screen_can_host_join_and_leave_and_the_game_goes_on_alone_after_any_end() {
    let mut party = Party::new(1);
    (0..2).for_each(|seed| party.add(Multiplayer::new(), (40, 0, 0.0), game().monkey(seed).history(4)));
    let ask = |party: &mut Party, at: usize, request: NetRequest| party[at].send(Relay(request));
    ask(party.run(30), 1, crate::HostOptions::at("192.0.2.1:7000").into());
    let NetNotice::Failed(why) = party.run(3)[1].player().notices[0].clone() else { panic!() };
    assert_says(why, &["cannot host at 192.0.2.1:7000", "passphrase"]);
    for leaver in [1, 0] {
        if party[0].engine.status().session.is_none() {
            ask(&mut party, 0, host().into());
        }
        ask(party.run(30), 1, join().into());
        assert_eq!((party.run(120)[1].session().player, party[1].engine.status().history), (Some(1), None));
        ask(&mut party, leaver, NetRequest::Leave);
        let clock = party.run(120)[1].engine.clock();
        assert_eq!((party.run(10)[1].engine.clock(), party[1].engine.status().session), (clock + 10, None));
        assert_eq!(party[1].player().notices, [NetNotice::Joined(Some(1)), NetNotice::Ended]);
        party[1].engine.request(Request::Seek(clock)).unwrap();
        party[1].engine.request(Request::TakeOver).unwrap();
    }
    assert_eq!(party[0].player().notices, [NetNotice::Hosting(ADDRESS.parse().unwrap()), NetNotice::Ended]);
}
