//! Nothing waits without end, and nothing piles up without bound.

use purlin::prelude::*;

use super::game::*;
use super::party::*;
use crate::limits;
use crate::protocol::{FromGuest, FromHost};
use crate::transport::Transport;

/// A host and a guest with no link between them. The guest has loaded the host's state.
fn pair() -> [Engine; 2] {
    let [mut host, mut guest] = [(); 2].map(|()| game().build().unwrap());
    host.host_session(Some(0)).and_then(|()| guest.join_session()).unwrap();
    let state = host.hosting().unwrap().state(true).unwrap();
    guest.following().unwrap().load(Some(1), &state).unwrap();
    [host, guest]
}

/// Has the guest push so often with no clock due, and then run one. Returns the pieces of input.
fn push(guest: &mut Engine, count: usize) -> Vec<(u64, Vec<u8>)> {
    for speed in 0..count {
        guest.host(|host| host.send(ObjectId::SCENE, Push { player: 1, speed: speed as f32 })).unwrap();
        guest.step().unwrap();
    }
    guest.following().unwrap().set_pace(1.0, 0);
    guest.step().unwrap();
    guest.following().unwrap().take_input()
}

#[test]
fn a_guest_gives_up_on_a_host_that_keeps_the_link_alive_and_never_sends_the_game() {
    for (welcomes, deadline) in [(false, limits::PATIENCE), (true, limits::LOADING)] {
        let mut party = Party::new(1);
        let (mut host, _) = Transport::for_host(party.network.line().bind(ADDRESS.parse().unwrap()).unwrap()).unwrap();
        party.add(multiplayer(join()), PERFECT, game());
        let (start, latest) = (host.now(), deadline + limits::ATTEMPT + limits::GREETING);
        while party.run(1)[0].error.is_none() {
            assert!(host.now() - start < latest, "it still waits");
            host.receive(|_, _| true);
            for link in host.links.values_mut().filter(|link| link.is_connected()) {
                link.connection.ping();
                if welcomes && let Ok(Some(FromGuest::Hello(_))) = link.receive(limits::SMALL_MESSAGE) {
                    link.send(&FromHost::Welcome { proof: None, seat: Some((1, [0; 16])) });
                }
            }
            host.flush();
        }
        assert!(host.now() - start >= deadline, "{:?}", host.now() - start);
        assert_says(party[0].failure(), &["cannot join", "has not answered"]);
    }
}

#[test]
fn a_guest_holds_only_so_many_turns_and_so_many_bytes_of_them() {
    for (padding, room) in [(0, 1 << 16), (16 << 20, 15)] {
        let [mut host, mut guest] = pair();
        if padding > 0 {
            host.host(|host| host.set("motto", "a".repeat(padding))).unwrap();
        }
        host.step().unwrap();
        let turn = host.hosting().unwrap().take_turns().remove(0);
        let mut guest = guest.following().unwrap();
        (0..room).for_each(|_| guest.confirm(&turn).unwrap());
        assert_says(guest.confirm(&turn).unwrap_err().to_string(), &["no room for another turn"]);
    }
}

#[test]
fn a_host_holds_only_so_much_of_one_players_input() {
    let [mut host, mut guest] = pair();
    let [(_, piece)] = &push(&mut guest, 1)[..] else { panic!("one push is one piece") };
    let mut hosting = host.hosting().unwrap();
    (0..1024).for_each(|_| hosting.admit(1, u64::MAX, piece).unwrap());
    assert_says(hosting.admit(1, 0, piece).unwrap_err().to_string(), &["at most 1024 pieces"]);
    hosting.admit(2, 0, piece).unwrap();
    // However late a clock it was meant for, it is taken within four seconds.
    (0..250).try_for_each(|_| host.step()).unwrap();
    assert_eq!(host.system::<Carts>().unwrap().pushes, 1025);
    host.hosting().unwrap().admit(1, 0, piece).unwrap();
}

#[test]
fn of_input_that_waits_for_a_clock_the_latest_is_kept() {
    for count in [1, 300, 1024, 3000] {
        let [mut host, mut guest] = pair();
        for (clock, piece) in push(&mut guest, count) {
            host.hosting().unwrap().admit(1, clock, &piece).unwrap();
        }
        (0..2).try_for_each(|_| host.step()).unwrap();
        assert_eq!(host.system::<Carts>().unwrap().pushes, count.min(1024) as u64);
        let speed = (host.get::<Place>("cart1").unwrap().0 - 0.5) * 30.0;
        assert!((speed - (count - 1) as f32).abs() < 0.1, "{count}: {speed}");
    }
}
