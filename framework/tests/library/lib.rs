//! A dynamic library of systems. The tests make other builds of it by changing bytes of its file.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use purlin::prelude::*;
use purlin::{Asset, Loading, Module, Platform};

/// Its last byte says which build this is.
static BUILD: [u8; 16] = *b"test library is1";

fn build() -> char {
    char::from(std::hint::black_box(&BUILD)[15])
}

/// How far an object has been counted up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Count(pub u64);

impl Value for Count {
    const NAME: &str = "count";
}

/// What build `t` has made of [`Count`].
#[derive(Clone, Serialize, Deserialize)]
struct ChangedCount(f32, f32);

impl Value for ChangedCount {
    const NAME: &str = "count";
}

/// Of the counters, only that of build `n` posts it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Novelty(pub u64);

impl Value for Novelty {
    const NAME: &str = "novelty";
}

/// The number of updates so far, as a service for the program's systems.
pub struct Updates(pub u64);

impl Service for Updates {
    const NAME: &str = "updates";
}

/// Counts each object up: by 1 in the first build, and by 100 in any other.
#[derive(Default, Serialize, Deserialize)]
pub struct Counter<const ESSENTIAL: bool> {
    updates: u64,
}

/// It is never read back from a value, so only a reload that keeps objects keeps it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    so_far: u64,
}

impl<const ESSENTIAL: bool> System for Counter<ESSENTIAL> {
    const NAME: &str = if ESSENTIAL { "counter" } else { "optional_counter" };
    const ESSENTIAL: bool = ESSENTIAL;
    type Object = Tally;

    fn start(setup: &mut Setup) -> Result<Self> {
        match build() {
            's' => panic!("this build cannot start"),
            't' => setup.posts::<ChangedCount>(),
            'n' => setup.posts::<Count>().posts::<Novelty>(),
            'c' => setup.posts::<Count>().after("a"),
            _ => setup.posts::<Count>(),
        };
        setup.offers::<Updates>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let _zone = purlin::profile::zone("in the library");
        self.updates += 1;
        task.each::<()>().par_update(|tally, ()| {
            assert!(build() != 'p', "this build is faulty");
            tally.so_far += if build() == '1' { 1 } else { 100 };
            Count(tally.so_far)
        });
        // Enough jobs to make a deque grow while the program's threads steal from it.
        let (tasks, spawned) = (task.tasks(), AtomicU64::new(0));
        tasks.scope(|scope| {
            (0..3000).for_each(|_| scope.spawn(|_| _ = tasks.join(|| (), || spawned.fetch_add(1, Relaxed))))
        });
        assert_eq!(spawned.into_inner(), 3000);
        // This copy of rayon has thread-locals of its own, and the threads that it borrows are the program's.
        let pool = tasks.with_rayon(|| rayon::broadcast(|worker| worker.index()));
        assert!(pool.iter().copied().eq(0..pool.len()) && pool.len() <= tasks.threads());
        if build() == 'n' {
            task.post(ObjectId::SCENE, Novelty(self.updates));
        }
        task.publish(Arc::new(Updates(self.updates)));
        tracing::info!("update {}", self.updates);
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(self)
    }

    fn restore(&mut self, saved: &Saved, task: &mut Task<Self>) -> Result<()> {
        *self = if build() == 'r' { Self { updates: saved.read::<String>()?.len() as u64 } } else { saved.read()? };
        task.publish(Arc::new(Updates(self.updates)));
        Ok(())
    }
}

/// Imports a `.motto` file as its text. Only the library has it.
struct Mottos;

struct Motto(Asset);

impl Loading for Motto {
    fn is_ready(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<Asset> {
        Ok(self.0.clone())
    }
}

/// What a `.motto` file holds.
pub struct Words(pub String);

impl Module for Mottos {
    const NAME: &str = "mottos";
    const IMPORTS: &[&str] = &["motto"];

    fn start(_: &mut Platform) -> Result<Self> {
        Ok(Self)
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(Box::new(Motto(Arc::new(Words(std::fs::read_to_string(file.as_path())?)))))
    }
}

/// A frame system that makes two objects as it starts, and says on them which build it is.
struct Signs;

impl System for Signs {
    const NAME: &str = "signs";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Novelty>().platform().module::<Mottos>()?;
        Ok(Self)
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        for sign in [task.create_as("keyed", ObjectDef::named("keyed")), task.create(ObjectDef::named("plain"))] {
            task.post(sign, Novelty(build().into()));
        }
        Ok(())
    }

    fn update(&mut self, _: &mut Task<Self>) -> Result<()> {
        Ok(())
    }
}

purlin::export!(Counter<true>, Counter<false>, Signs, Mottos);
