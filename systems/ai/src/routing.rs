//! The `routing` system.

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::{DVec2, DVec3, UVec2, Vec3Swizzles};
use purlin_interfaces::{Directions, Position, Route};

use crate::GridMap;
use crate::search::Search;

/// An object's `routing` table. Cells are (column, row) of the map.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trip {
    /// With none, the cell under the object.
    from: Option<[u32; 2]>,
    /// With none, a random open cell.
    to: Option<[u32; 2]>,
    /// Seconds after which it picks another random goal.
    wander: Option<f64>,
    /// Whether to post [`Directions`] from every cell as well.
    directions: bool,
    /// Whether to plan again in every update, and not only for a new goal.
    replan: bool,
    /// When its goal was chosen, once it has been.
    chosen: Option<Time>,
}

#[derive(Deserialize)]
struct RoutingSettings {
    map: AssetPath,
    #[serde(default = "one_metre")]
    cell_size: f64,
}

fn one_metre() -> f64 {
    1.0
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Planned {
    routes: u64,
    /// In millionths of a cell, so that the sum does not depend on the order.
    length: u64,
}

/// The `routing` system. It posts each object's shortest [`Route`] on a [`GridMap`], with each
/// search a subtask. The map lies on the ground about the origin, its rows running along X.
pub struct Routing {
    settings: RoutingSettings,
    spare: Mutex<Vec<Search>>,
    planned: Mutex<Planned>,
}

impl System for Routing {
    const NAME: &str = "routing";
    type Object = Trip;
    const CLONE_OBJECT: Option<fn(&Trip) -> Trip> = Some(Clone::clone);

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Route>().posts::<Directions>().reads::<Position>();
        let settings: RoutingSettings = setup.settings()?;
        if settings.cell_size <= 0.0 {
            return Err(Error::new("`cell_size` must be above 0"));
        }
        Ok(Self { settings, spare: Mutex::default(), planned: Mutex::default() })
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let map = task.asset::<GridMap>(&self.settings.map)?;
        task.each::<Option<&Position>>().par_for_each(|trip, position, item| {
            if let Err(error) = self.plan(&map, trip, position.copied().unwrap_or_default(), item) {
                item.warn(error.context(item.describe(item.id())));
                item.post(item.id(), Route::default());
            }
        });
        Ok(())
    }

    /// It may have left in an earlier run, whose time was later than this one's.
    fn returned(&mut self, _: ObjectId, trip: &mut Trip, _: Option<&Saved>, task: &mut Task<Self>) -> Result<()> {
        trip.chosen = trip.chosen.min(Some(task.time()));
        Ok(())
    }

    fn save(&self) -> Result<Saved> {
        Saved::new(&*self.planned.lock())
    }

    fn restore(&mut self, saved: &Saved, _: &mut Task<Self>) -> Result<()> {
        *self.planned.get_mut() = saved.read()?;
        Ok(())
    }

    fn stats(&self, stats: &mut Stats) {
        let Planned { routes, length } = *self.planned.lock();
        stats.count("routes", routes);
        stats.measure("planned_length", length as f64 / 1e6);
    }
}

impl Routing {
    fn plan(&self, map: &GridMap, trip: &mut Trip, position: Position, item: &mut Subtask) -> Result<()> {
        let is_stale =
            trip.chosen.zip(trip.wander).is_some_and(|(chosen, wander)| (item.time() - chosen).secs() >= wander);
        if trip.chosen.is_none() || is_stale {
            trip.chosen = Some(item.time());
            trip.to = trip.to.filter(|_| !is_stale).or_else(|| random_open_cell(map, item));
        } else if !trip.replan {
            return Ok(());
        }
        let size = self.settings.cell_size;
        let corner = UVec2::from(map.size()).as_dvec2() * -size / 2.0;
        let under = ((position.0.xz() - corner) / size).floor().as_ivec2().as_uvec2().into();
        let open = |cell: [u32; 2], end| {
            map.is_open(cell)
                .then(|| map.index(cell))
                .ok_or_else(|| Error::new(format!("its route's {end}, cell {cell:?}, is blocked or off the map")))
        };
        let goal = open(trip.to.ok_or_else(|| Error::new("the map has no open cell"))?, "goal")?;
        let start = open(trip.from.unwrap_or(under), "start")?;

        let mut search = self.spare.lock().pop().unwrap_or_default();
        search.run(map, goal, (!trip.directions).then_some(start));
        let (length, corners) = search.route(map, start).unwrap_or_default();
        let in_world = |cell: usize| {
            let DVec2 { x, y } = corner + (UVec2::from(map.cell(cell)).as_dvec2() + 0.5) * size;
            DVec3::new(x, 0.0, y)
        };
        item.post(item.id(), Route(corners.into_iter().map(in_world).collect()));
        if trip.directions {
            item.post(item.id(), Directions::new(corner, size, map.size()[0], search.steps.clone()));
        }
        self.spare.lock().push(search);
        let mut planned = self.planned.lock();
        *planned = Planned { routes: planned.routes + 1, length: planned.length + (length * 1e6).round() as u64 };
        Ok(())
    }
}

fn random_open_cell(map: &GridMap, item: &mut Subtask) -> Option<[u32; 2]> {
    let first = item.rng().below(map.open.len());
    (first..map.open.len()).chain(0..first).find(|&index| map.open[index]).map(|index| map.cell(index))
}
