//! An illness spreads among 200,000 agents. The program steps the engine from its own `main`, with no
//! window and none of the standard systems, and writes a row of CSV for each clock.
//!
//! `cargo run -p purlin --example epidemic -- [CLOCKS] [THREADS] > census.csv`

use std::io::Write;

use purlin::math;
use purlin::prelude::*;

const AGENTS: u32 = 200_000;
/// The world is a square of this many cells a side, whose edges meet.
const SIDE: usize = 256;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place([f32; 2]);

impl Place {
    fn cell(self) -> usize {
        let [x, y] = self.0.map(|along| along as usize % SIDE);
        y * SIDE + x
    }
}

impl Value for Place {
    const NAME: &str = "place";
}

/// The clock on which an agent recovers. One that has never been ill has no such value.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct IllUntil(u64);

impl Value for IllUntil {
    const NAME: &str = "ill_until";
}

struct Wander;

impl System for Wander {
    const NAME: &str = "wander";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Place>();
        Ok(Self)
    }

    fn init(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<()>().par_for_each(|(), (), agent| {
            let place = Place([(); 2].map(|()| agent.rng().range(0.0..SIDE as f32)));
            agent.post(agent.id(), place);
        });
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        task.each::<&Place>().par_for_each(|(), place, agent| {
            let place = Place(place.0.map(|along| (along + agent.rng().range(-1.0..1.0)).rem_euclid(SIDE as f32)));
            agent.post(agent.id(), place);
        });
        Ok(())
    }
}

#[derive(Deserialize)]
struct Contagion {
    /// Of catching it, in one clock, from each ill agent in the same cell.
    chance: f32,
    /// How many clocks it lasts.
    duration: u64,
    #[serde(skip)]
    ill_in_cell: Vec<u16>,
    #[serde(skip)]
    census: Census,
}

#[derive(Clone, Copy, Default)]
struct Census {
    ill: u32,
    recovered: u32,
}

impl System for Contagion {
    const NAME: &str = "contagion";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.reads::<Place>().posts::<IllUntil>().settings()
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let now = task.clock();
        self.ill_in_cell.clear();
        self.ill_in_cell.resize(SIDE * SIDE, 0);
        self.census = Census::default();
        for (_, (place, until)) in task.iter::<(&Place, &IllUntil)>() {
            if until.0 > now {
                self.ill_in_cell[place.cell()] += 1;
                self.census.ill += 1;
            } else {
                self.census.recovered += 1;
            }
        }
        task.all::<&Place>().without::<IllUntil>().par_for_each(|place, agent| {
            let ill = self.ill_in_cell[place.cell()];
            if ill > 0 && agent.rng().chance(1.0 - math::powi(1.0 - self.chance, ill.into())) {
                agent.post(agent.id(), IllUntil(now + self.duration));
            }
        });
        Ok(())
    }
}

fn main() -> Result<()> {
    let number = |at, name| {
        std::env::args()
            .nth(at)
            .map(|text| text.parse().map_err(|_| Error::new(format!("{name} must be a whole number, not `{text}`"))))
            .transpose()
    };
    let (clocks, threads): (_, Option<usize>) = (number(1, "CLOCKS")?.unwrap_or(300), number(2, "THREADS")?);
    let agent = || ObjectDef::new().with("wander");
    let scene = Scene::new().set("contagion.chance", 0.05).set("contagion.duration", 30);
    let scene = scene.object(agent().count(AGENTS - 20)).object(agent().value(IllUntil(30)).count(20));
    let builder = Engine::builder(Registry::new().system::<Wander>().system::<Contagion>()).scene(scene);
    let mut engine = threads.into_iter().fold(builder, |builder, threads| builder.threads(threads)).build()?;

    let mut csv = std::io::stdout().lock();
    writeln!(csv, "clock,susceptible,ill,recovered")?;
    for clock in 0..clocks {
        engine.step()?;
        let Census { ill, recovered } =
            engine.system::<Contagion>().map(|contagion| contagion.census).unwrap_or_default();
        writeln!(csv, "{clock},{},{ill},{recovered}", AGENTS - ill - recovered)?;
    }
    eprintln!("{}", engine.finish()?);
    Ok(())
}
