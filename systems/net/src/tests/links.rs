//! One game on links of every quality.

use purlin::prelude::*;

use super::game::*;
use super::party::*;

#[test]
fn all_end_on_one_state_whatever_the_delay_the_jitter_and_the_loss() {
    let qualities = [PERFECT, (30, 0, 0.0), (120, 0, 0.0), (60, 30, 0.0), (40, 5, 0.3), ROUGH, (400, 60, 0.15)];
    for (quality, seed) in qualities.into_iter().zip(0..) {
        let mut party = Party::of(seed, 2, quality, |at| game().clocks(400).monkey(seed * 10 + u64::from(at)));
        let reports = party.end();
        let nets: Vec<_> = reports.iter().map(|report| report.net.unwrap()).collect();
        assert_eq!((reports[0].clocks, nets[0].rollbacks, nets[0].stalled_frames), (400, 0, 0), "{quality:?}");
        assert!(party[0].engine.system::<Carts>().unwrap().pushes > 190, "{quality:?}");
        for net in &nets[1..] {
            assert!(net.rollbacks > 20 && net.desyncs == 0, "{quality:?}: {net:?}");
            assert!((net.round_trip_ms - quality.0 as f64).abs() < 45.0 + quality.1 as f64, "{quality:?}: {net:?}");
        }
        party.machines.iter().for_each(|machine| assert_eq!(machine.engine.warnings(), [""; 0]));
    }
}

#[test]
fn eight_players_on_rough_links_seldom_stall_and_send_little() {
    for seed in 0..3 {
        let reports = Party::of(seed, 7, ROUGH, |at| game().clocks(1200).monkey(seed * 10 + u64::from(at))).end();
        let mut players: Vec<_> = reports.iter().map(|report| report.net.unwrap().player.unwrap()).collect();
        players.sort_unstable();
        assert_eq!(players, [0, 1, 2, 3, 4, 5, 6, 7]);
        for net in reports[1..].iter().map(|report| report.net.unwrap()) {
            assert!(net.stalled_frames < 12 && net.bytes_sent < 20 * 12_000 && net.longest_rollback < 24, "{net:?}");
        }
    }
}

#[test]
fn a_players_own_input_shows_at_once_and_is_taken_on_the_clock_that_it_was_made_in() {
    for quality in [PERFECT, (50, 0, 0.0), (120, 0, 0.0)] {
        let mut party = Party::of(1, 1, quality, |_| game().clocks(400));
        party.run_to(100);
        let before = party[1].net().rollbacks;
        for speed in 1..=20 {
            let place = |party: &Party| party[1].engine.get::<Place>("cart1").unwrap().0;
            party[1].send(Push { player: 0, speed: 6.0 * speed as f32 });
            let (from, clock) = (place(&party), party[1].session().clock);
            party.run_until(|party| party[1].session().clock > clock);
            let each = (place(&party) - from) / (party[1].session().clock - clock) as f32;
            assert!((each - 0.1 * speed as f32).abs() < 1e-3, "{quality:?}: {each}");
            party.run(7);
        }
        party.end();
        assert_eq!((party[1].net().rollbacks, party[1].net().input_delay), (before, 0), "{quality:?}");
        assert_eq!(party[0].engine.get("cart0"), Some(&Place(0.5)), "it spoke in player 0's name");
    }
}

#[test]
fn a_guest_that_cannot_afford_a_rollback_is_in_lock_step_and_one_on_a_long_link_delays_its_input() {
    let mut party = Party::new(2);
    let game = |seed| game().clocks(900).monkey(seed);
    party.add(multiplayer(host().wait_for(3)), PERFECT, game(0));
    party.add(multiplayer(join()).rollback_budget(Time::ZERO), ROUGH, game(1));
    party.add(multiplayer(join()), (400, 0, 0.0), game(2));
    party.end();
    let (heavy, far) = (party[1].net(), party[2].net());
    assert!(heavy.rollbacks == 0 && (10..20).contains(&heavy.input_delay) && heavy.stalled_frames < 9, "{heavy:?}");
    assert!((12..18).contains(&far.input_delay) && far.longest_rollback < 24 && far.stalled_frames < 9, "{far:?}");
}

#[test]
fn clocks_keep_step_without_jumps_at_any_frame_rate_while_the_link_changes() {
    for strides in [[1, 1], [2, 1], [1, 2], [3, 2]] {
        let mut party = Party::of(3, 1, (40, 0, 0.0), |_| game().clocks(1500));
        party.run_to(10);
        (party[0].stride, party[1].stride) = strides.into();
        party.run_to(200);
        for quality in [(110, 10, 0.02), (20, 0, 0.0), (90, 5, 0.08)] {
            party[1].set_line(quality);
            for _ in 0..60 {
                let before = party[1].session().clock;
                let run = party.run(6)[1].session().clock - before;
                assert!((5..=7).contains(&run), "{strides:?} {quality:?}: {run}");
            }
            let lead = party[1].session().clock as i64 - party[0].session().clock as i64;
            assert!((0..7).contains(&(lead - quality.0 * 3 / 100)), "{strides:?} {quality:?}: {lead}");
        }
        party.end();
    }
}

#[test]
fn late_input_holds_up_nobody_and_is_not_lost() {
    let mut party = Party::of(4, 2, (20, 0, 0.0), |_| game().clocks(500));
    party.run_to(100);
    party[2].set_line(DEAD);
    party[2].send(Push { player: 0, speed: 3.0 });
    let before = party[0].session().clock;
    assert_eq!(party.run(120)[0].session().clock, before + 120);
    party[2].set_line(PERFECT);
    party.end();
    assert_eq!((party[0].engine.system::<Carts>().unwrap().pushes, party[1].net().stalled_frames), (1, 0));
    assert!(party[2].net().stalled_frames > 80);
}

#[test]
fn elastic_tasks_land_where_the_hosts_have_in_any_mix_of_modes() {
    use Mode::{FreeStep, LockStep};
    for modes in [[LockStep, LockStep], [FreeStep, LockStep], [LockStep, FreeStep], [FreeStep, FreeStep]] {
        let game = |at| game().scene(scene(2).set("surveyor.every", 5)).mode(modes[usize::from(at)]);
        let mut party = Party::of(5, 1, (80, 0, 0.0), game);
        let mut landed = std::collections::BTreeSet::new();
        while landed.len() < 10 {
            landed.extend(party.run(1)[0].engine.get::<Survey>(ObjectId::SCENE).map(|survey| survey.0));
            assert!(party[0].engine.is_running());
            std::thread::yield_now();
        }
        party.run(20)[0].engine.request(Request::Exit).unwrap();
        party.end();
        assert!(party[1].engine.get::<Survey>(ObjectId::SCENE).is_some() && party[1].net().desyncs == 0);
        assert_eq!(party[1].net().rollbacks > 1, modes != [LockStep; 2], "{modes:?}");
    }
}
