//! Random sets of systems, run on the engine and on a plain one-thread model of its rules.
//!
//! Each system's behaviour is a pure function of what it observes, and the model knows objects only
//! by their labels. The two must agree on everything that every task saw.

use std::collections::{BTreeMap, BTreeSet};

use purlin::Rng;

use crate::mirror::mirror;
use crate::rig::*;

const SYSTEMS: usize = 4;
const CLOCKS: u64 = 40;

#[derive(Clone, Debug)]
struct Plan {
    every: u64,
    lag: u64,
    phase: u64,
    priority: i32,
    observes_all: bool,
    after: Vec<usize>,
}

/// The plans, and an order of the systems that agrees with their edges.
fn plans(rng: &mut Rng) -> (Vec<Plan>, Vec<usize>) {
    let mut order: Vec<usize> = (0..SYSTEMS).collect();
    (1..SYSTEMS).for_each(|at| order.swap(at, rng.below(at + 1)));
    let plan = |system| {
        let every = [1, 1, 2, 3, 5][rng.below(5)];
        let after = order.iter().copied().take_while(|&other| other != system).filter(|_| rng.chance(0.5)).collect();
        let (lag, phase) = (rng.below(every) as u64, rng.below(every) as u64);
        Plan { every: every as u64, lag, phase, priority: rng.below(2) as i32, observes_all: rng.chance(0.3), after }
    };
    ((0..SYSTEMS).map(plan).collect(), order)
}

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    system: usize,
    clock: u64,
    values: BTreeMap<u64, Option<u64>>,
    changed: BTreeSet<u64>,
    events: Vec<u64>,
    /// Lost links are only counted, since a system may never have known the subject's label.
    notices: Vec<Notice>,
}

#[derive(Clone, Copy)]
enum Op {
    Create { label: u64, by: usize },
    Remove(u64),
    Link(u64),
    Post(u64, Option<u64>),
    Send(u64, u64),
}

fn decide(seed: u64, seen: &Seen) -> Vec<Op> {
    let stamp = seen.clock * 100 + seen.system as u64 * 10;
    let inputs = seen.values.values().flatten().chain(&seen.changed).chain(&seen.events);
    let mut rng = Rng::new(inputs.fold(seed << 20 | stamp, |sum, input| sum.wrapping_mul(31).wrapping_add(*input)));
    let (mut labels, mut ops): (Vec<u64>, _) = (seen.values.keys().copied().collect(), Vec::new());
    for label in (stamp..).take(rng.below(8)) {
        let target = labels.get(rng.below(labels.len())).copied();
        ops.push(match (target, rng.below(16)) {
            (None, _) | (_, 0..=1) => Op::Create { label: *labels.push_mut(label), by: rng.below(SYSTEMS) },
            (Some(target), 2..=3) => Op::Remove(target),
            (Some(target), 4..=5) => Op::Link(target),
            (Some(target), 6..=8) => Op::Send(target, label),
            (Some(target), 9) => Op::Post(target, None),
            (Some(target), _) => Op::Post(target, Some(label)),
        });
    }
    ops
}

fn script<const N: usize>(rig: Rig, plans: &[Plan], seed: u64, log: &Log<Seen>) -> Rig {
    let (plan, log) = (plans[N].clone(), log.clone());
    rig.script::<N>(
        move |setup| {
            setup.every(plan.every as u32).lag(plan.lag as u32).phase(plan.phase as u32).priority(plan.priority);
            plan.after.iter().for_each(|&other| _ = setup.after(NAMES[other]));
            setup.reads::<Label>().posts::<Number>().sends::<Ping>();
            if plan.observes_all {
                setup.observes_all::<Number>().receives_all::<Ping>()
            } else {
                setup.observes::<Number>().receives::<Ping>()
            }
        },
        move |task, memory| {
            let mut ids: BTreeMap<u64, ObjectId> = task.iter::<&Label>().map(|(id, label)| (label.0, id)).collect();
            let changed = task.changed::<Number>().map(|(id, _)| id).chain(task.cleared::<Number>());
            let seen = Seen {
                system: N,
                clock: task.clock(),
                values: task
                    .iter::<(&Label, Option<&Number>)>()
                    .map(|(_, (label, number))| (label.0, number.map(|number| number.0 as u64)))
                    .collect(),
                changed: changed.map(|id| task.get::<Label>(id).unwrap().0).collect(),
                events: task.events::<Ping>().map(|(_, ping)| ping.0).collect(),
                notices: memory
                    .notices
                    .iter()
                    .map(|&notice| if matches!(notice, Notice::Lost(_)) { Notice::Lost(SCENE) } else { notice })
                    .collect(),
            };
            for op in decide(seed, &seen) {
                match op {
                    Op::Create { label, by } => {
                        let systems = [by, INPUT, SCREEN].map(|system| format!("{}.label", NAMES[system]));
                        let def = systems.iter().fold(ObjectDef::new(), |def, key| def.set(key, label));
                        ids.insert(label, task.create(def.value(Label(label))));
                    }
                    Op::Remove(label) => task.remove(ids[&label]),
                    Op::Link(label) => task.link(SCENE, ids[&label]),
                    Op::Post(label, Some(value)) => task.post(ids[&label], Number(value as f64)),
                    Op::Post(label, None) => task.clear::<Number>(ids[&label]),
                    Op::Send(label, payload) => task.send(ids[&label], Ping(payload)),
                }
            }
            log.push(seen);
        },
    )
}

#[derive(Default)]
struct Observer {
    extends: BTreeSet<u64>,
    links: BTreeSet<u64>,
    changed: BTreeSet<u64>,
    events: Vec<u64>,
    notices: Vec<Notice>,
    /// Its task's landing clock and changes.
    flight: Option<(u64, Vec<Op>)>,
}

struct Model<'a> {
    plans: &'a [Plan],
    objects: BTreeMap<u64, Option<u64>>,
    observers: [Observer; SYSTEMS],
}

impl Model<'_> {
    fn listens(&self, system: usize, label: u64) -> bool {
        let observer = &self.observers[system];
        self.plans[system].observes_all || observer.extends.contains(&label) || observer.links.contains(&label)
    }

    fn ops(&self, system: usize) -> Vec<Op> {
        self.observers[system].flight.iter().flat_map(|(_, ops)| ops.clone()).collect()
    }

    /// For each object, the last post of each of `systems`, the weakest first.
    fn posts(&self, systems: &BTreeSet<usize>) -> BTreeMap<u64, Vec<(usize, Option<u64>)>> {
        let mut weakest_first: Vec<usize> = systems.iter().copied().collect();
        weakest_first.sort_by_key(|&system| (self.plans[system].priority, system));
        let mut posts = BTreeMap::<u64, Vec<_>>::new();
        for (system, op) in
            weakest_first.into_iter().flat_map(|system| self.ops(system).into_iter().map(move |op| (system, op)))
        {
            if let (Op::Post(label, value), true) =
                (op, matches!(op, Op::Post(label, _) if self.objects.contains_key(&label)))
            {
                let rivals = posts.entry(label).or_default();
                rivals.retain(|(rival, _)| *rival != system);
                rivals.push((system, value));
            }
        }
        posts
    }

    /// Returns what the task sees. `known` collects the events that it got through an edge.
    fn issue(&mut self, system: usize, clock: u64, saw: &BTreeSet<usize>, known: &mut BTreeSet<(usize, u64)>) -> Seen {
        let mut values = self.objects.clone();
        for (label, rivals) in self.posts(saw) {
            values.insert(label, rivals[rivals.len() - 1].1);
            if self.listens(system, label) {
                self.observers[system].changed.insert(label);
            }
        }
        for op in saw.iter().flat_map(|&source| self.ops(source)).collect::<Vec<_>>() {
            if let Op::Send(label, payload) = op
                && self.objects.contains_key(&label)
                && self.listens(system, label)
            {
                self.observers[system].events.push(payload);
                known.insert((system, payload));
            }
        }
        let Observer { changed, events, notices, .. } = &mut self.observers[system];
        Seen {
            system,
            clock,
            values,
            changed: std::mem::take(changed),
            events: std::mem::take(events),
            notices: std::mem::take(notices),
        }
    }

    fn distribute(&mut self, landing: &BTreeSet<usize>, saw: &[BTreeSet<usize>], known: &BTreeSet<(usize, u64)>) {
        let ops: Vec<(usize, Op)> =
            landing.iter().flat_map(|&system| self.ops(system).into_iter().map(move |op| (system, op))).collect();
        let listened = |model: &Self| -> BTreeSet<(usize, u64)> {
            (0..SYSTEMS)
                .flat_map(|system| model.objects.keys().map(move |&label| (system, label)))
                .filter(|&(system, label)| model.listens(system, label))
                .collect()
        };
        let before = listened(self);
        for &(source, op) in &ops {
            match op {
                Op::Create { label, by } => {
                    self.objects.insert(label, None);
                    self.observers[by].extends.insert(label);
                    self.observers[by].notices.push(Notice::Added(label));
                }
                Op::Link(label) if self.objects.contains_key(&label) => _ = self.observers[source].links.insert(label),
                Op::Link(_) => self.observers[source].notices.push(Notice::Lost(SCENE)),
                _ => {}
            }
        }
        for (label, rivals) in self.posts(landing) {
            self.commit(label, &rivals, landing, saw);
        }
        for (source, op) in &ops {
            for system in (0..SYSTEMS).filter(|system| system != source) {
                if let Op::Send(label, payload) = *op
                    && self.listens(system, label)
                    && !known.contains(&(system, payload))
                {
                    self.observers[system].events.push(payload);
                }
            }
        }
        for &(system, label) in listened(self).difference(&before).filter(|(_, label)| self.objects[label].is_some()) {
            self.observers[system].changed.insert(label);
        }
        self.remove(
            ops.iter().filter_map(|(_, op)| if let Op::Remove(label) = op { Some(*label) } else { None }).collect(),
        );
        landing.iter().for_each(|&system| self.observers[system].flight = None);
    }

    fn commit(
        &mut self,
        label: u64,
        rivals: &[(usize, Option<u64>)],
        landing: &BTreeSet<usize>,
        saw: &[BTreeSet<usize>],
    ) {
        let (winner, value) = rivals[rivals.len() - 1];
        self.objects.insert(label, value);
        self.observers[winner].changed.remove(&label);
        for system in (0..SYSTEMS).filter(|&system| system != winner) {
            let is_news = !saw[system].contains(&winner);
            if self.listens(system, label) && (is_news || rivals.iter().any(|(rival, _)| *rival == system)) {
                self.observers[system].changed.insert(label);
            }
            if let Some((_, ops)) = &mut self.observers[system].flight
                && is_news
                && !landing.contains(&system)
                && self.plans[winner].priority >= self.plans[system].priority
            {
                ops.retain(|op| !matches!(op, Op::Post(target, _) if *target == label));
            }
        }
    }

    fn remove(&mut self, mut labels: Vec<u64>) {
        labels.retain(|label| self.objects.remove(label).is_some());
        for Observer { extends, links, changed, notices, .. } in &mut self.observers {
            notices.extend(labels.iter().filter(|label| extends.remove(label)).map(|&label| Notice::Removed(label)));
            notices.extend(labels.iter().filter(|label| links.remove(label)).map(|_| Notice::Lost(SCENE)));
            changed.retain(|label| !labels.contains(label));
        }
    }
}

fn run_model(plans: &[Plan], order: &[usize], seed: u64) -> Vec<Seen> {
    let (mut model, mut log) = (Model { plans, objects: BTreeMap::new(), observers: Default::default() }, Vec::new());
    for clock in 0..CLOCKS {
        let (mut landing, mut saw, mut known) = (BTreeSet::new(), vec![BTreeSet::new(); SYSTEMS], BTreeSet::new());
        for &system in order {
            let plan = &plans[system];
            if clock % plan.every == plan.phase {
                let sources = plan.after.iter().filter(|source| landing.contains(*source));
                saw[system] = sources.flat_map(|&source| saw[source].iter().copied().chain([source])).collect();
                let seen = model.issue(system, clock, &saw[system], &mut known);
                model.observers[system].flight = Some((clock + plan.lag, decide(seed, &seen)));
                log.push(seen);
            }
            landing.extend(model.observers[system].flight.iter().filter(|(due, _)| *due == clock).map(|_| system));
        }
        model.distribute(&landing, &saw, &known);
    }
    log
}

fn scripts(plans: &[Plan], seed: u64, log: &Log<Seen>) -> Rig {
    let scripts = [script::<0>, script::<1>, script::<2>, script::<3>];
    let rig = scripts.into_iter().fold(Rig::new(), |rig, script| script(rig, plans, seed, log));
    mirror::<INPUT>(mirror::<SCREEN>(rig))
}

#[test]
fn the_engine_follows_the_model_in_both_modes_on_any_threads_and_across_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let save = folder.path().join("game.save");
    let mut events = 0;
    for seed in 0..120 {
        let mut rng = Rng::new(seed);
        let ((plans, order), log) = (plans(&mut rng), Log::new());
        let rig = scripts(&plans, seed, &log);
        let mut expected = run_model(&plans, &order, seed);
        expected.sort_by_key(|seen| (seen.clock, seen.system));
        events += expected.iter().map(|seen| seen.events.len()).sum::<usize>();

        let mut hashes = BTreeSet::new();
        for (mode, threads, is_disturbed) in [
            (Mode::LockStep, 1, false),
            (Mode::LockStep, 4, false),
            (Mode::FreeStep, 1, false),
            (Mode::FreeStep, 3, true),
        ] {
            let mut engine = rig.builder().mode(mode).threads(threads).build().unwrap();
            for _ in 0..CLOCKS {
                engine.step().unwrap();
                let requests = match if is_disturbed { rng.below(24) } else { usize::MAX } {
                    0..=2 => vec![Request::Mode(MODES[rng.below(2)])],
                    3 => vec![Request::Threads(1 + rng.below(4))],
                    4 => vec![Request::Save(save.clone()), Request::Load(save.clone())],
                    // Asking makes the hashes incremental from here on.
                    5 => Vec::from_iter((engine.state_hash() == 0).then_some(Request::Exit)),
                    _ => vec![],
                };
                requests.into_iter().for_each(|request| engine.request(request).unwrap());
            }
            hashes.insert(engine.finish().unwrap().state_hash);
            let mut seen = log.take();
            seen.sort_by_key(|seen| (seen.clock, seen.system));
            assert_eq!(seen.len(), expected.len());
            for (seen, expected) in seen.iter().zip(&expected) {
                assert_eq!(seen, expected, "seed {seed}, {mode} on {threads} threads, {plans:?}");
            }
        }
        assert_eq!(hashes.len(), 1, "seed {seed}");
    }
    assert!(events > 2000, "the random systems must do enough to show something");
}

/// However time is cut about, each task that runs must see what the model's did at that clock.
#[test]
fn the_engine_follows_the_model_through_random_rewinds() {
    let (_folder, save) = scratch("game.save");
    let mut rewinds = 0;
    for seed in 0..150 {
        let mut rng = Rng::new(seed);
        let ((plans, order), log) = (plans(&mut rng), Log::new());
        let rig = scripts(&plans, seed, &log);
        let mut plain = rig.build();
        let hash = |engine: &mut Engine| (engine.clock(), engine.state_hash());
        let hashes: Vec<_> = (0..=CLOCKS).map(|_| (hash(&mut plain), plain.step().unwrap()).0).collect();
        drop(plain);
        log.take();

        let builder = rig.builder().mode(MODES[rng.below(2)]).threads(1 + rng.below(3)).history(64);
        let mut engine = if seed % 5 == 0 { builder.verify_rewind(1 + seed % 9) } else { builder }.build().unwrap();
        let (mut snapshots, is_hashed) = (Vec::new(), rng.chance(0.5));
        for _ in 0..4 * CLOCKS {
            let anywhere = rng.below(CLOCKS as usize) as u64;
            let requests = match rng.below(32) {
                0..=2 => vec![Request::Seek(anywhere)],
                3..=4 => vec![Request::Seek(engine.clock().saturating_sub(rng.below(4) as u64))],
                5 => vec![Request::TakeOver],
                6 => vec![Request::Mode(MODES[rng.below(2)])],
                7 => vec![Request::Select { object: Some(SCENE), value: Some("number".into()) }],
                8 if seed % 2 == 0 => vec![Request::Save(save.clone()), Request::Load(save.clone())],
                9..=12 => {
                    snapshots.push(engine.snapshot().unwrap());
                    vec![]
                }
                13..=15 if !snapshots.is_empty() => {
                    let snapshot = snapshots.swap_remove(rng.below(snapshots.len()));
                    match engine.restore(&snapshot) {
                        Ok(()) => snapshots.extend(rng.chance(0.7).then_some(snapshot)),
                        Err(error) => assert_says(error, &["has ended with a task in flight"]),
                    }
                    vec![]
                }
                // A frame system's seek in a pause shows only a glimpse.
                16..=17 => {
                    for goal in [anywhere, anywhere.saturating_sub(1), anywhere + 1] {
                        engine.host(|host| [Request::Pause, Request::Seek(goal)].map(|it| host.request(it))).unwrap();
                        engine.step().unwrap();
                        assert_eq!(hash(&mut engine), hashes[engine.clock() as usize], "seed {seed}");
                    }
                    engine.host(|host| host.request(Request::Resume)).unwrap();
                    vec![]
                }
                _ => vec![],
            };
            requests
                .into_iter()
                .for_each(|request| engine.request(request).unwrap_or_else(|it| panic!("seed {seed}: {it}")));
            if engine.clock() < CLOCKS {
                engine.step().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            }
            if is_hashed {
                assert_eq!(hash(&mut engine), hashes[engine.clock() as usize], "seed {seed}");
            }
        }
        engine.request(Request::Resume).unwrap();
        for _ in engine.clock()..CLOCKS {
            engine.step().unwrap();
        }
        let report = engine.finish().unwrap();
        assert_eq!((report.clocks, report.state_hash), hashes[CLOCKS as usize], "seed {seed}");
        rewinds += report.history.unwrap().rewinds;

        let expected = run_model(&plans, &order, seed);
        let expected: BTreeMap<_, _> = expected.iter().map(|seen| ((seen.clock, seen.system), seen)).collect();
        log.take()
            .iter()
            .for_each(|seen| assert_eq!(seen, expected[&(seen.clock, seen.system)], "seed {seed}, {plans:?}"));
    }
    assert!(rewinds > 2000, "{rewinds}");
}
