//! Runs two engines through the same random history: one on a single thread in lock-step, and one whose
//! mode and threads keep changing and that keeps going back. It fails if their hashes differ or if memory grows.

use clap::Parser;
use purlin::Rng;
use purlin::prelude::*;

const MAX_THREADS: usize = 32;
const POPULATION: usize = 600;
/// Clocks between two comparisons of the hashes, and on average between two upsets.
const STRETCH: u64 = 100;
/// What memory may gain after the first quarter of the run, as allocators settle.
const SLACK_MB: f64 = 16.0;
/// So little that it is full within the first quarter.
const HISTORY_MB: u64 = 6;

/// Soaks the engine in random creation, removal, restarts, rewinds, mode switches and thread counts
#[derive(Parser)]
struct Flags {
    #[arg(long, default_value_t = 1_000_000)]
    clocks: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Mass(u64);

impl Value for Mass {
    const NAME: &str = "mass";
}

#[derive(Clone, Serialize, Deserialize)]
struct Gift(u64);

impl Event for Gift {
    const NAME: &str = "gift";
}

/// Enough arithmetic to make a loop worth sharing.
fn churn(seed: u64) -> u64 {
    let mut rng = Rng::new(seed);
    (0..50).fold(0, |sum, _| Rng::new(sum ^ rng.bits()).bits())
}

/// Three of these, at different rates, create, feed, link to and remove each other's objects.
struct Life<const N: usize>;

impl<const N: usize> System for Life<N> {
    const NAME: &str = ["quick", "slow", "slower"][N];
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup
            .posts::<Mass>()
            .observes_all::<Mass>()
            .sends::<Gift>()
            .receives::<Gift>()
            .priority(N as i32)
            .every([1, 3, 7][N]);
        Ok(Self)
    }

    fn link_lost(&mut self, id: ObjectId, _: ObjectId, task: &mut Task<Self>) -> Result<()> {
        task.post(id, Mass(task.clock()));
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let others: Vec<ObjectId> = task.changed::<Mass>().map(|(id, _)| id).collect();
        let room = POPULATION.saturating_sub(task.iter::<&Mass>().count());
        for _ in 0..task.rng().below(room / 16 + 1) {
            let (id, mass) = (task.create(ObjectDef::new().with(Self::NAME)), Mass(task.rng().bits()));
            task.post(id, mass);
        }
        task.each::<&Mass>().par_for_each(|(), mass, item| {
            item.post(item.id(), Mass(churn(mass.0)));
            let other = others.get(item.rng().below(others.len().max(1))).copied().filter(|&id| id != ObjectId::SCENE);
            match (other, item.rng().below(100)) {
                (Some(other), 0) => item.remove(other),
                (Some(other), 1) => item.link(item.id(), other),
                (Some(other), 2..10) => item.send(other, Gift(mass.0)),
                _ => {}
            }
        });
        task.events::<Gift>().for_each(|(id, gift)| task.post(id, Mass(gift.0)));
        Ok(())
    }
}

/// Goes back, and comes to where it was by some mix of playing on, taking over and seeking.
fn rewind(engine: &mut Engine, rng: &mut Rng) -> Result<()> {
    let here = engine.report().clocks;
    engine.request(Request::Seek(here.saturating_sub(1 + rng.below(200) as u64)))?;
    let clocks_left = |engine: &Engine| engine.status().history.map_or(0, |history| here - history.clock);
    (0..clocks_left(engine).min(rng.below(20) as u64)).try_for_each(|_| engine.step())?;
    // Within one scene there is no input, so going on live leads to the same.
    if rng.chance(0.3) {
        let (left, then) = (clocks_left(engine), engine.clock());
        engine.request(Request::Seek(here))?;
        if engine.clock() == then + left && then > 0 {
            [Request::Seek(here - left), Request::TakeOver].into_iter().try_for_each(|it| engine.request(it))?;
            return (0..left).try_for_each(|_| engine.step());
        }
    }
    engine.request(Request::Seek(here))
}

/// Takes a snapshot, does what the other engine does not, and restores it.
fn detour(engine: &mut Engine, rng: &mut Rng) -> Result<()> {
    let snapshot = engine.snapshot()?;
    engine.host(|host| host.iter::<&Mass>().step_by(3).for_each(|(id, _)| host.remove(id)))?;
    (0..rng.below(30)).try_for_each(|_| engine.step())?;
    engine.restore(&snapshot)
}

fn resident_mb() -> Result<f64> {
    let (mut system, process) = (sysinfo::System::new()?, sysinfo::get_current_pid()?);
    system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[process]), false);
    system
        .process(process)
        .map(|process| process.memory() as f64 / 1e6)
        .ok_or_else(|| Error::new("cannot read this process's memory"))
}

fn main() -> Result<()> {
    let Flags { clocks, seed } = Flags::parse();
    let builder = || {
        let registry = Registry::new().system::<Life<0>>().system::<Life<1>>().system::<Life<2>>();
        Engine::builder(registry).scene(Scene::new().seed(seed).with("quick").with("slow").with("slower"))
    };
    let (mut calm, mut upset) =
        (builder().threads(1).build()?, builder().threads(MAX_THREADS).history(HISTORY_MB).build()?);
    let (mut rng, mut peaks) = (Rng::new(seed), [0.0_f64; 4]);
    for clock in 1..=clocks {
        match rng.below(10 * STRETCH as usize) {
            0 => [&mut calm, &mut upset].into_iter().try_for_each(|engine| engine.request(Request::Restart))?,
            1..7 => upset.request(Request::Mode([Mode::LockStep, Mode::FreeStep][rng.below(2)]))?,
            7..9 => upset.request(Request::Threads(MAX_THREADS))?,
            9 => upset.request(Request::Threads(1 + rng.below(MAX_THREADS)))?,
            10..16 => rewind(&mut upset, &mut rng)?,
            16..19 => detour(&mut upset, &mut rng)?,
            _ => {}
        }
        calm.step().and(upset.step())?;
        if clock % STRETCH == 0 {
            if calm.state_hash() != upset.state_hash() {
                return Err(Error::new(format!("the hashes differ at clock {clock}, with seed {seed}")));
            }
            let peak = &mut peaks[((clock - 1) * 4 / clocks) as usize];
            *peak = peak.max(resident_mb()?);
        }
    }
    let report = upset.finish()?;
    let rewinds = report.history.map_or(0, |history| history.rewinds);
    println!(
        "{clocks} clocks with equal hashes, the last {:016x}, and {rewinds} rewinds; peak MB by quarter: {peaks:.1?}",
        report.state_hash
    );
    if peaks[3] > peaks[0] + SLACK_MB { Err(Error::new("memory has grown")) } else { Ok(()) }
}
