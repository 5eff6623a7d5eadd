//! What the framework allocates. The allocator counts for the whole process, so this is a program of
//! its own with one test.
#![allow(unsafe_code, reason = "an allocator cannot be written without it")]

#[path = "suite/rig.rs"]
mod rig;

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rig::*;

static CALLS: AtomicUsize = AtomicUsize::new(0);
static BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes every call on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.fetch_add(1, Relaxed);
        BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises hold for this call too.
        unsafe { std::alloc::System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { std::alloc::System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Parallel loops, events, an edge, a slow system and an interpolating frame system.
fn busy_scene(objects: u32) -> Rig {
    let scene = Scene::new().object(ObjectDef::new().with("a").with("screen").value(Number(0.0)).count(objects));
    Rig::on(scene)
        .script::<0>(
            |setup| setup.posts::<Number>().sends::<Ping>(),
            |task, _| {
                task.par_update(|_, number: &Number| Number(number.0 + 1.0));
                task.each::<()>().par_for_each(|_, (), item| item.send(item.id(), Ping(1)));
            },
        )
        .script::<1>(
            |setup| setup.observes_all::<Number>().receives_all::<Ping>().posts::<Label>().after("a"),
            |task, _| {
                task.changed::<Number>().step_by(10).for_each(|(id, _)| task.post(id, Label(task.clock())));
                task.post(SCENE, Label(task.events::<Ping>().count() as u64));
            },
        )
        .script::<2>(
            |setup| setup.observes_all::<Label>().every(4),
            |task, memory| memory.sum += task.changed::<Label>().count() as u64,
        )
        .script::<SCREEN>(
            |setup| setup.interpolates::<Number>(),
            |task, memory| memory.sum += task.changed::<Number>().count() as u64,
        )
}

fn a_steady_clock_allocates_nothing() {
    for (mode, threads) in [(Mode::LockStep, 1), (Mode::LockStep, 4), (Mode::FreeStep, 2)] {
        let mut engine = busy_scene(5000).builder().mode(mode).threads(threads).build().unwrap();
        run(&mut engine, 100);
        // A thread's first wait on a channel allocates, and which thread waits when is up to timing.
        // So in free-step there may be a few windows with such a first, and then there are none.
        let windows = if mode == Mode::LockStep { 1 } else { 8 };
        let counts = (0..windows).map(|_| {
            let before = CALLS.load(Relaxed);
            run(&mut engine, 300);
            CALLS.load(Relaxed) - before
        });
        assert!(counts.take_while(|&count| count > 0).count() < windows, "{mode} on {threads} threads");
        assert_eq!(engine.get(SCENE), Some(&Label(5000)));
    }
}

fn restarts_and_reloads_give_back_all_that_they_took() {
    let rig = busy_scene(1000);
    let mut engine = rig.builder().threads(1).build().unwrap();
    let mut cycle = |times: usize| {
        for request in [Request::Restart, Request::Next("main".into())].into_iter().cycle().take(2 * times) {
            engine.request(request).unwrap();
            run(&mut engine, 1);
            assert_eq!((engine.object_count(), rig.life.take().len() % 4), (1000, 0));
        }
        BYTES.load(Relaxed)
    };
    assert_eq!(cycle(2), cycle(500));
}

fn an_object_costs_under_100_bytes() {
    const OBJECTS: u32 = 1_000_000;
    let rig = Rig::on(Scene::new().object(ObjectDef::new().value(Number(0.0)).count(OBJECTS)))
        .script::<0>(|setup| setup.observes_all::<Number>(), |_, _| {});
    let before = BYTES.load(Relaxed);
    let mut engine = rig.build();
    run(&mut engine, 3);
    let each = (BYTES.load(Relaxed) - before) / OBJECTS as usize - size_of::<Number>();
    println!("an object costs {each} bytes beside its value");
    assert!(each < 100);
}

#[test]
fn the_framework_is_frugal() {
    a_steady_clock_allocates_nothing();
    restarts_and_reloads_give_back_all_that_they_took();
    an_object_costs_under_100_bytes();
}
