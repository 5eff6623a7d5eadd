//! Frame systems that keep a copy of the scene from what they are told alone, and fail if it is ever wrong.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use purlin::Lifecycle;

use crate::rig::*;

#[derive(Default)]
struct Copy {
    labels: BTreeSet<u64>,
    ids: BTreeSet<ObjectId>,
    numbers: BTreeMap<ObjectId, Number>,
}

/// Each object that has a [`Label`] must be extended by system `N`, with that label.
pub fn mirror<const N: usize>(rig: Rig) -> Rig {
    let copies = Mutex::new(Vec::new());
    rig.script::<N>(
        |setup| setup.reads::<Label>().observes::<Number>().receives_all::<Lifecycle>(),
        move |task, memory| {
            let labelled = || task.iter::<&Label>();
            // A system that has just started has its objects from the save, and hears of all their values.
            let (copies, is_new) = (&mut *copies.lock(), memory.sum == 0);
            if is_new {
                copies.push(Copy::default());
                memory.sum = copies.len() as u64;
            }
            let copy: &mut Copy = &mut copies[memory.sum as usize - 1];
            for notice in &memory.notices {
                match *notice {
                    Notice::Added(label) => assert!(copy.labels.insert(label), "{label} is added twice"),
                    Notice::Removed(label) => assert!(copy.labels.remove(&label), "{label} was not there"),
                    Notice::Lost(_) => {}
                }
            }
            for (id, event) in task.events::<Lifecycle>() {
                copy.numbers.remove(&id);
                let is_news = if *event == Lifecycle::Created { copy.ids.insert(id) } else { copy.ids.remove(&id) };
                assert!(is_news || is_new, "{event:?} of {id} is no news");
            }
            if is_new {
                copy.ids = labelled().map(|(id, _)| id).collect();
            }
            task.cleared::<Number>().for_each(|id| _ = copy.numbers.remove(&id));
            copy.numbers.extend(task.changed::<Number>().map(|(id, number)| (id, *number)));
            copy.numbers.remove(&SCENE);

            assert_eq!(copy.labels, labelled().map(|(_, label)| label.0).collect(), "clock {}", task.clock());
            assert_eq!(copy.ids, labelled().map(|(id, _)| id).collect(), "clock {}", task.clock());
            assert!(labelled().all(|(id, label)| task.object(id).is_some_and(|thing| thing.label == label.0)));
            assert_eq!(copy.numbers, task.iter::<&Number>().map(|(id, number)| (id, *number)).collect());
        },
    )
}
