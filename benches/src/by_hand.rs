//! Gameplay workloads on one thread, with no engine: two plain buffers, and a hash map from 64-bit ids.
//! They bound what any store with hashed ids and a second buffer can do on a thread.

use purlin::{IdMap, ObjectId};
use purlin_interfaces::glam::Vec3;

use crate::gameplay::{SECONDS, count_of, first_pace, first_place, share, shuffled, sum};
use crate::protocol::serve_simple;

pub const WORKLOADS: [&str; 5] = ["post_10k", "post_1m", "get_100k", "touch_100k", "events_100k"];

pub fn run(workload: &str) {
    let count = count_of(workload);
    let id = |index: usize| ObjectId::named(&index.to_string());
    let slots: IdMap<u32> = (0..count).map(|index| (id(index), index as u32)).collect();
    let slot = |id| slots.get(id).map(|&slot| slot as usize);
    let scattered: Vec<ObjectId> = shuffled(count).into_iter().map(id).collect();
    let places: Vec<Vec3> = (0..count).map(first_place).collect();
    match workload.split('_').next().unwrap_or_default() {
        "post" => {
            let paces: Vec<Vec3> = (0..count).map(first_pace).collect();
            let frame = |[old, new]: &mut [Vec<Vec3>; 2]| {
                new.iter_mut().zip(&*old).zip(&paces).for_each(|((new, old), pace)| *new = old + pace * SECONDS);
                std::mem::swap(old, new);
            };
            serve_simple([places.clone(), places], frame, |[places, _]| sum(places.iter().copied()));
        }
        "get" => {
            let frame = |goals: &mut Vec<Vec3>| {
                for (goal, leader) in goals.iter_mut().zip(&scattered) {
                    *goal += slot(leader).map_or(Vec3::ZERO, |slot| places[slot]);
                }
            };
            serve_simple(vec![Vec3::ZERO; count], frame, |goals| sum(goals.iter().copied()));
        }
        "touch" => {
            let mut posts = Vec::new();
            let frame = |(places, frame): &mut (Vec<Vec3>, usize)| {
                let due = share(&scattered, 10, *frame).iter().filter_map(slot);
                posts.extend(due.map(|slot| (slot, places[slot] + Vec3::X)));
                posts.drain(..).for_each(|(slot, place)| places[slot] = place);
                *frame += 1;
            };
            serve_simple((places, 0), frame, |(places, _)| sum(places.iter().copied()));
        }
        _ => {
            let mut events = Vec::new();
            let frame = |hurts: &mut Vec<u32>| {
                events.clear();
                events.extend(scattered.iter().zip(0_u32..).map(|(id, at)| (*id, at % 16)));
                for (id, damage) in &events {
                    if let Some(&slot) = slots.get(id) {
                        hurts[slot as usize] = hurts[slot as usize].wrapping_add(*damage);
                    }
                }
            };
            serve_simple(vec![0; count], frame, |hurts| {
                sum(places.iter().zip(hurts).map(|(place, hurt)| place.with_z(*hurt as f32)))
            });
        }
    }
}
