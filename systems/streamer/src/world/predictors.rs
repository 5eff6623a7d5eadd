//! The predictors that come with the streamer.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use purlin::prelude::*;
use purlin_interfaces::glam::DVec3;
use purlin_interfaces::{Outlook, Predictor};

use super::REPLAN;
use super::plan::WALK;
use crate::cache::MakePredictor;
use crate::settings::{Hotspot, StreamerSettings};

/// How far beyond full detail `range` and `search` load by default.
const MARGINS: [f32; 2] = [30.0, 100.0];

/// Those that the `predictor` setting names.
pub(crate) struct Predictors {
    pub all: Vec<Box<dyn Predictor>>,
    /// Hotspots are objects, which the streamer alone knows.
    pub heeds_hotspots: bool,
}

impl Predictors {
    pub fn new(settings: &StreamerSettings, offered: &[(String, MakePredictor)]) -> Result<Self> {
        let (mut this, &StreamerSettings { radius, horizon, .. }) =
            (Self { all: Vec::new(), heeds_hotspots: false }, settings);
        for name in settings.predictor.split('+').map(str::trim) {
            match (offered.iter().find(|(known, _)| known == name), name) {
                (Some((_, make)), _) => this.all.push(make()),
                (None, "none") => {}
                (None, "range") => this.all.push(Box::new(Range { radius, horizon })),
                (None, "hotspot") => this.heeds_hotspots = true,
                (None, "search") => this.all.push(Box::new(Search { radius, ..Search::default() })),
                (None, "pvs") => this.all.push(Box::new(VisibleSets { horizon })),
                (None, _) => {
                    let own = offered.iter().map(|(name, _)| format!(", `{name}`")).collect::<String>();
                    return Err(Error::new(format!("unknown predictor `{name}`")).help(format!(
                        "there are `none`, `range`, `hotspot`, `search`, `pvs`{own}; join several with `+`"
                    )));
                }
            }
        }
        Ok(this)
    }
}

/// All that is near, and near to where the eye is heading.
struct Range {
    radius: Option<f32>,
    horizon: Option<f32>,
}

impl Predictor for Range {
    fn predict(&mut self, outlook: &mut dyn Outlook) {
        let margin = self.radius.map_or(MARGINS[0], |radius| radius - outlook.ranges()[0]);
        let horizon = self.horizon.unwrap_or(outlook.lead());
        for seconds in [0.0, horizon / 2.0, horizon] {
            outlook.expect_around(outlook.eye() + DVec3::from(outlook.velocity() * seconds), margin, seconds);
        }
    }
}

/// What is visible from where the eye may be soon. The farther ahead, the wider it could stray.
struct VisibleSets {
    horizon: Option<f32>,
}

impl Predictor for VisibleSets {
    fn predict(&mut self, outlook: &mut dyn Outlook) {
        const STEPS: u16 = 5;
        let (speed, horizon) = (outlook.velocity().length(), self.horizon.unwrap_or(outlook.lead()));
        for seconds in (0..=STEPS).map(|step| horizon * f32::from(step) / f32::from(STEPS)) {
            let margin = REPLAN.0 as f32 + seconds * (0.1 * speed).max(WALK);
            outlook.expect_view(outlook.eye() + DVec3::from(outlook.velocity() * seconds), margin, seconds);
        }
    }
}

/// Full detail for what is a short way off, however near the rest is as the crow flies.
#[derive(Default)]
struct Search {
    radius: Option<f32>,
    starts: Vec<(u32, f32)>,
    zones: Vec<u32>,
    ways: HashMap<u32, f32>,
    /// The bits of a length that is not negative are in the length's order.
    open: BinaryHeap<(Reverse<u32>, u32)>,
}

impl Predictor for Search {
    fn predict(&mut self, outlook: &mut dyn Outlook) {
        let (eye, [detail, view], speed) = (outlook.eye(), outlook.ranges(), outlook.velocity().length().max(WALK));
        let radius = self.radius.unwrap_or(detail + MARGINS[1]);
        outlook.ways(radius, &mut self.starts);
        self.open.extend(self.starts.iter().map(|&(zone, way)| (Reverse(way.to_bits()), zone)));
        self.ways.clear();
        while let Some((Reverse(way), zone)) = self.open.pop() {
            let way = f32::from_bits(way);
            if way <= radius && *self.ways.entry(zone).or_insert(f32::MAX) == f32::MAX {
                self.ways.insert(zone, way);
                // Out of doors it shows from the range of full detail on, and indoors about when one gets there.
                let unseen = if outlook.is_indoors(zone) { way } else { outlook.distance(eye, zone) - detail };
                outlook.expect_zone(zone, 0.0, unseen / speed);
                let onward = outlook.connections(zone).iter().filter(|(next, _)| !self.ways.contains_key(next));
                self.open.extend(onward.map(|&(next, more)| (Reverse((way + more).to_bits()), next)));
            }
        }
        // The skyline is seen over everything, so it goes by distance.
        outlook.zones_near(eye, view + MARGINS[0], &mut self.zones);
        self.zones.retain(|&zone| !outlook.is_indoors(zone));
        for &zone in &self.zones {
            outlook.expect_zone(zone, (outlook.distance(eye, zone) - MARGINS[0]).max(detail + 1.0), MARGINS[0] / speed);
        }
    }
}

pub(super) fn heed(hotspot: &Hotspot, place: DVec3, outlook: &mut dyn Outlook) {
    let (eye, velocity, to) = (outlook.eye(), outlook.velocity(), place + DVec3::from(hotspot.to));
    let is_heading = |heading| velocity.normalize_or_zero().dot(heading) > std::f32::consts::FRAC_1_SQRT_2;
    if eye.distance(place) <= hotspot.radius.into()
        && hotspot.heading.is_none_or(|heading| is_heading(heading.normalize_or_zero()))
    {
        // The far end of a teleport is as near in time as its hotspot is wide.
        let way = (eye.distance(to) as f32).min(hotspot.radius);
        outlook.expect_view(to, hotspot.radius / 2.0, way / velocity.length().max(4.0 * WALK));
    }
}
