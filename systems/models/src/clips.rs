//! One glTF animation as a clip.

use gltf::animation::Property;
use purlin::{Error, Result};
use purlin_interfaces::{Clip, Interpolation, Target, Track};

use crate::accessor::floats;
use crate::file::File;
use crate::scene::Placed;

pub(crate) fn read(file: &File<'_>, source: &gltf::Animation<'_>, placed: &[Placed]) -> Result<Clip> {
    let mut clip = Clip::default();
    clip.name = source.name().unwrap_or_default().into();
    for channel in source.channels() {
        let (sampler, Placed { node, weights }) = (channel.sampler(), &placed[channel.target().node().index()]);
        let (times, values) = (floats(file, &sampler.input())?, floats(file, &sampler.output())?);
        let (target, width) = match channel.target().property() {
            Property::Translation => (Target::Position(*node), 3),
            Property::Rotation => (Target::Orientation(*node), 4),
            Property::Scale => (Target::Scale(*node), 3),
            Property::MorphTargetWeights if weights.is_empty() => continue,
            Property::MorphTargetWeights => (Target::Weights(weights.start), weights.len()),
        };
        let (interpolation, each_key) = match sampler.interpolation() {
            gltf::animation::Interpolation::Step => (Interpolation::Step, width),
            gltf::animation::Interpolation::Linear => (Interpolation::Linear, width),
            gltf::animation::Interpolation::CubicSpline => (Interpolation::Cubic, 3 * width),
        };
        if values.len() != times.len() * each_key {
            let (keys, found) = (times.len(), values.len());
            return Err(Error::new(format!("{keys} keys need {} numbers, and it has {found}", keys * each_key)));
        }
        if !times.is_sorted() {
            return Err(Error::new("the times of its keys do not rise"));
        }
        clip.seconds = times.last().map_or(clip.seconds, |last| last.max(clip.seconds));
        clip.tracks.push(Track { target, interpolation, times, values });
    }
    Ok(clip)
}
