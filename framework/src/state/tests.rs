//! The sets, the columns and the directory, each against the plainest container that does its job.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::posts::{AnyPosts, Posts};
use super::slots::{self, BLOCK, PAGE, Slot, SlotSet};
use super::storage::{ByType, Column, OpenPages, Shares, Sweep};
use super::{Directory, Finder, Value};
use crate::tasks::TaskManager;
use crate::{ObjectId, Rng};

const LIMIT: usize = 3 * BLOCK;

/// Slots in any of the shapes that take a path of their own: none, few, scattered, nearly all, and runs
/// that cross pages and blocks.
fn some_slots(rng: &mut Rng) -> BTreeSet<Slot> {
    let start = [0, rng.below(LIMIT), BLOCK - 1, BLOCK][rng.below(4)];
    let end = (start + [0, 1, PAGE, 13 * PAGE, BLOCK, LIMIT][rng.below(6)]).min(LIMIT);
    let share = [0.002, 0.1, 0.6, 0.99, 1.0, 1.0][rng.below(6)];
    (start as Slot..end as Slot).filter(|_| rng.chance(share)).collect()
}

fn set_of(slots: &BTreeSet<Slot>) -> SlotSet {
    slots.iter().copied().collect()
}

#[test]
fn a_slot_set_does_what_a_sorted_set_does() {
    let (mut rng, mut set, mut model) = (Rng::new(1), SlotSet::new(), BTreeSet::new());
    for _ in 0..1500 {
        let theirs = some_slots(&mut rng);
        let (other, slot) = (set_of(&theirs), rng.below(LIMIT) as Slot);
        assert_eq!(set.first_shared(&other), model.intersection(&theirs).next().copied());
        let change = rng.below(10);
        match change {
            0 => set.insert(slot),
            1 => set.remove(slot),
            2 | 3 => set.add_all(&other),
            4 => set.remove_all(&other),
            5 => set.keep_masked(|page| !other.word(page)),
            6 => set.keep_only(&other),
            7 => set.add_masked(&other, |_| 0xFFFF_FFFF),
            8 => set.clear(),
            _ => set = Vec::<u64>::from(set).into(),
        }
        match change {
            0 => model.extend([slot]),
            1 => model.retain(|&kept| kept != slot),
            2 | 3 => model.extend(theirs),
            4 | 5 => model = &model - &theirs,
            6 => model = &model & &theirs,
            7 => model.extend(theirs.iter().filter(|&slot| slot % 64 < 32)),
            8 => model.clear(),
            _ => {}
        }
        set.validate();
        assert!(set.iter().eq(model.iter().copied()));
        assert_eq!((set.len(), set.is_empty()), (model.len(), model.is_empty()));
        assert_eq!(set.contains(slot), model.contains(&slot));
        assert_eq!(set.block_limit(), model.last().map_or(0, |&last| last as usize / BLOCK + 1));
        let range = slot..slot + rng.below(200) as Slot;
        assert_eq!(set.first_in(range.clone()), model.range(range.clone()).next().copied());
        assert_eq!(set.run_end(range.clone()), range.clone().find(|slot| !model.contains(slot)).unwrap_or(range.end));
    }
}

/// Runs random changes on a column. `item` makes an item of a number, and `check` sees how many there should be.
fn exercise_column<T>(item: impl Fn(usize) -> T, check: impl Fn(usize))
where
    T: Clone + PartialEq + std::fmt::Debug + Send + Sync,
{
    let (mut rng, tasks) = (Rng::new(2), TaskManager::new(2).unwrap());
    let (mut column, mut posts, mut model) = (Column::default(), Column::default(), BTreeMap::new());
    for round in 0..500 {
        let (chosen, slot) = (some_slots(&mut rng), rng.below(LIMIT) as Slot);
        let number = |slot: Slot| round * LIMIT + slot as usize;
        chosen.iter().for_each(|&slot| posts.put(slot, item(number(slot))));
        match rng.below(9) {
            0 => assert_eq!(column.take(slot), model.remove(&slot).map(&item)),
            1 => {
                column.drop_all(Some(&set_of(&chosen)), &tasks);
                model.retain(|slot, _| !chosen.contains(slot));
            }
            2 => {
                let copied = some_slots(&mut rng);
                column.copy_from(&posts, &set_of(&copied), &tasks);
                model.retain(|slot, _| !copied.contains(slot));
                model.extend(copied.intersection(&chosen).map(|&slot| (slot, number(slot))));
            }
            3 => {
                chosen.iter().for_each(|&slot| column.put(slot, item(number(slot))));
                model.extend(chosen.iter().map(|&slot| (slot, number(slot))));
            }
            4 if rng.chance(0.3) => {
                column.drop_all(None, &tasks);
                model.clear();
            }
            _ => {
                let keeps_replaced = rng.chance(0.5);
                column.exchange(&mut posts, keeps_replaced, &tasks);
                let replaced = chosen.iter().filter_map(|&slot| Some((slot, model.insert(slot, number(slot))?)));
                let kept: Vec<_> = replaced.filter(|_| keeps_replaced).map(|(slot, old)| (slot, item(old))).collect();
                assert!(posts.iter().map(|(slot, old)| (slot, old.clone())).eq(kept), "round {round}");
                posts.slots().validate();
            }
        }
        posts.clear();
        check(model.len());
        column.slots().validate();
        let expected = model.iter().map(|(&slot, &number)| (slot, item(number)));
        assert!(column.iter().map(|(slot, item)| (slot, item.clone())).eq(expected), "round {round}");

        let (page, bit) = slots::split(slot);
        assert_eq!(column.page(page).get(bit), column.get(slot));
        assert_eq!(column.page(page).full().is_some(), column.slots().word(page) == u64::MAX);
        let in_block = (slot..slot + 300).take_while(|next| next / BLOCK as Slot == slot / BLOCK as Slot);
        assert!(column.run(slot..slot + 300).iter().eq(in_block.map_while(|slot| column.get(slot))));
    }
    drop(column);
    check(0);
}

#[test]
fn a_column_of_plain_items_does_what_a_map_does() {
    exercise_column(|number| number, |_| ());
    exercise_column(|_| (), |_| ());
}

#[test]
fn a_column_drops_each_item_once() {
    let alive = Arc::new(());
    exercise_column(|number| (number, alive.clone()), |count| assert_eq!(Arc::strong_count(&alive), count + 1));
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Counted(Slot, Arc<()>);

impl Value for Counted {
    const NAME: &str = "counted";
}

#[test]
fn a_sweep_visits_each_planned_slot_once_and_keeps_what_it_posted_even_after_a_panic() {
    let (mut rng, alive, mut shares) = (Rng::new(3), Arc::new(()), Shares::default());
    for tasks in [1, 4].map(|threads| TaskManager::new(threads).unwrap()) {
        for round in 0..120 {
            let [plan, owned, earlier, posted, cleared] = [(); 5].map(|()| some_slots(&mut rng));
            let (mut visits, mut all_posts) = (Column::default(), ByType::<dyn AnyPosts>::new());
            all_posts.get_or(0, Posts::<Counted>::boxed);
            owned.iter().for_each(|&slot| visits.put(slot, 0));
            let posts: &mut Posts<Counted> = all_posts.typed_mut(0).unwrap();
            earlier.iter().for_each(|&slot| posts.put(slot, Some(Counted(0, alive.clone()))));

            let (plan_set, fatal) = (set_of(&plan), plan.iter().nth(plan.len() / 2).filter(|_| round % 8 == 0));
            shares.cut(&plan_set, [0, 8][round % 2]);
            assert_eq!(shares.lens(&plan_set).sum::<usize>(), plan.len());
            let done = crate::sync::Mutex::new(BTreeMap::new());
            let outcome = catch_unwind(AssertUnwindSafe(|| {
                let sweep = Sweep::new(&plan_set, &mut visits, &mut all_posts);
                sweep.parallel(&mut shares, &tasks, |pieces| {
                    for (mut piece, claim) in pieces {
                        let slots = slots::bits(piece.word).map(|bit| (bit, slots::join(claim.page(), bit)));
                        let slots: Vec<_> = slots.collect();
                        for &(bit, slot) in &slots {
                            if Some(&slot) == fatal {
                                std::panic::resume_unwind(Box::new(()));
                            }
                            if let Some(count) = piece.object(bit) {
                                *count += 1;
                            }
                            if posted.contains(&slot) {
                                claim.writer(0).put(bit, Counted(slot, alive.clone()));
                                done.lock().insert(slot, Some(slot));
                            }
                        }
                        let mut pages = OpenPages::default();
                        pages.turn_to(Some(claim));
                        for &(bit, slot) in slots.iter().filter(|(_, slot)| cleared.contains(slot)) {
                            let value = (slot % 3 == 0).then_some(slot + 1);
                            if pages.open_and_put(0, bit, value.map(|value| Counted(value, alive.clone()))).is_ok() {
                                done.lock().insert(slot, value);
                            }
                        }
                        pages.turn_to(None);
                    }
                });
            }));
            assert_eq!(outcome.is_err(), fatal.is_some());
            assert!(fatal.is_some() || visits.iter().all(|(slot, &count)| count == u32::from(plan.contains(&slot))));

            let mut expected: BTreeMap<_, _> = earlier.iter().map(|&slot| (slot, Some(0))).collect();
            expected.extend(done.into_inner());
            let posts: &Posts<Counted> = all_posts.typed(0).unwrap();
            let found = (0..LIMIT as Slot).filter_map(|slot| Some((slot, posts.get(slot)?.map(|value| value.0))));
            assert_eq!(Arc::strong_count(&alive), expected.values().flatten().count() + 1, "round {round}");
            assert!(found.eq(expected), "round {round}");
        }
    }
}

#[test]
fn the_directory_gives_the_lowest_free_slots_and_finds_every_id() {
    for tasks in [1, 4].map(|threads| TaskManager::new(threads).unwrap()) {
        let (mut rng, mut directory, mut copy) = (Rng::new(4), Directory::new(), Directory::new());
        let mut model = BTreeMap::from([(0, ObjectId::SCENE)]);
        let (mut slots, mut given) = (Vec::new(), SlotSet::new());
        for _ in 0..40 {
            let count = [0, 1, 63, 64, 700, 5000][rng.below(6)];
            let ids: Vec<_> = (0..count).map(|_| ObjectId(rng.bits())).collect();
            directory.insert_all(&ids, &mut slots, &mut given, &tasks).unwrap();
            assert!(slots.iter().copied().eq((0..).filter(|slot| !model.contains_key(slot)).take(count)));
            model.extend(slots.iter().copied().zip(ids));

            let gone = some_slots(&mut rng).into_iter().filter(|&slot| slot != 0);
            let gone: BTreeMap<_, _> = gone.filter_map(|slot| model.remove_entry(&slot)).collect();
            let freed = gone.keys().copied().collect();
            directory.remove_all(&freed, &tasks);
            given.add_all(&freed);
            copy.copy_from(&directory, &given, &mut SlotSet::new(), &tasks);

            for directory in [&directory, &copy] {
                directory.validate();
                let mut finder = Finder::NEW;
                assert!(model.iter().all(|(&slot, &id)| finder.find(directory, id) == Some(slot)));
                assert!(gone.values().all(|&id| finder.find(directory, id).is_none()));
            }
        }
        let taken = *model.values().next_back().unwrap();
        assert_eq!(directory.insert_all(&[ObjectId(1), taken], &mut slots, &mut given, &tasks), Err(taken));
    }
}
