//! The commands that work on files: `inspect`, `bake`, and the scene that `view` shows.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use purlin::math;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec3;
use purlin_interfaces::{Interpolation, Joints, Model, Target};
use purlin_streamer::{Bake, Baked, Importers, Layout};

/// The flags of `bake`.
#[derive(clap::Args)]
pub(crate) struct BakeFlags {
    /// The folder for the pack
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Set a variable of the scene
    #[arg(long, value_name = "NAME=VALUE", value_parser = crate::flags::setting)]
    set: Vec<(String, String)>,
    /// The side of a zone that has no name
    #[arg(long, value_name = "METRES", default_value_t = Layout::default().zone)]
    zone: f32,
    /// How far full detail reaches
    #[arg(long, value_name = "METRES", default_value_t = Layout::default().detail)]
    detail: f32,
    /// How far the view reaches
    #[arg(long, value_name = "METRES", default_value_t = Layout::default().view)]
    view: f32,
    /// The grid of the height field, which is for solid upright occluders
    #[arg(long, value_name = "METRES", default_value_t = Layout::default().cell)]
    cell: f32,
    /// The highest eye over the ground that visible sets hold for
    #[arg(long, value_name = "METRES", default_value_t = Layout::default().eye)]
    eye: f32,
}

/// Writes a world, with a progress bar if standard error is a terminal.
///
/// # Errors
/// As for [`Bake::write`].
pub fn bake_with_progress(bake: Bake, folder: &Path) -> Result<Baked> {
    const STEPS: f32 = 1000.0;
    let (bar, started) = (ProgressBar::new(STEPS as u64), std::sync::Once::new());
    bar.set_style(ProgressStyle::with_template("{wide_bar} {percent:>3}% {elapsed}")?);
    let baked = bake.write(folder, |done| {
        started.call_once(|| eprintln!("baking into {}", folder.display()));
        bar.set_position((done * STEPS) as u64);
    });
    bar.finish_and_clear();
    baked
}

pub(crate) fn bake(registry: &Registry, scene: &Path, flags: &BakeFlags) -> Result<()> {
    let mut layout = Layout::default();
    (layout.zone, layout.detail, layout.view, layout.cell, layout.eye) =
        (flags.zone, flags.detail, flags.view, flags.cell, flags.eye);
    // With its folder's name, so that two games' `world.toml` do not share their players' changes.
    let path = std::path::absolute(scene)?;
    let [folder, stem] = [path.parent().and_then(Path::file_name), path.file_stem()]
        .map(|part| part.unwrap_or_default().to_string_lossy());
    let mut bake = Bake::new(&format!("{folder}-{stem}"), layout)?;
    bake.verify();
    bake.scene(registry, scene, &flags.set)?;
    let Baked { blocks, reused, bytes, .. } = bake_with_progress(bake, &flags.out)?;
    eprintln!("{:.1} MB in {blocks} blocks, of which {reused} had not changed", bytes as f64 / 1e6);
    eprintln!("a scene streams it with `world = {:?}` under `[systems.streamer]`", std::path::absolute(&flags.out)?);
    Ok(())
}

pub(crate) fn inspect(registry: Registry, file: &Path, as_json: bool) -> Result<()> {
    let mut magic = Vec::new();
    if !file.is_dir() {
        let read = std::fs::File::open(file).and_then(|file| file.take(8).read_to_end(&mut magic));
        read.map_err(|error| Error::from(error).context(format!("cannot read {}", file.display())))?;
    }
    let facts = match (&magic[..], &*AssetPath::new(file).extension()) {
        (b"PURLINPK", _) | (_, "pack") => purlin_streamer::pack_facts(file)?,
        _ if file.is_dir() => purlin_streamer::pack_facts(file)?,
        (b"PURLINRC", _) | (_, "recording") => purlin::recording_facts(file)?,
        _ => {
            let (importers, path) = (Importers::new(registry)?, AssetPath::new(file));
            importers.take_warnings(&path)?.iter().for_each(|warning| eprintln!("warning: {warning}"));
            importers.facts(&path)?
        }
    };
    let text = if as_json {
        serde_json::to_string_pretty(&facts.into_iter().collect::<std::collections::BTreeMap<_, _>>())?
    } else {
        facts.iter().map(|(name, fact)| format!("{name:12} {fact}")).collect::<Vec<_>>().join("\n")
    };
    // A reader that has closed the pipe does not want the rest.
    let _ = writeln!(std::io::stdout(), "{text}");
    Ok(())
}

/// The box around a model, stretched by how far its first clip carries any node.
fn room_for(model: &Model) -> (Vec3, Vec3) {
    let (mut rest, mut travel) = (Joints::default(), (Vec3::ZERO, Vec3::ZERO));
    model.pose(|node| model.nodes[node].rest, &mut rest);
    for track in model.clips.iter().take(1).flat_map(|clip| &clip.tracks) {
        let Target::Position(node) = track.target else { continue };
        let (node, each) = (&model.nodes[node], if track.interpolation == Interpolation::Cubic { 3 } else { 1 });
        let parent = node.parent.map(|parent| rest.transforms[parent]).unwrap_or_default();
        for &key in track.values.as_chunks::<3>().0.iter().skip(each / 2).step_by(each) {
            let way = parent.transform_vector3(Vec3::from(key) - node.rest.position);
            travel = (travel.0.min(way), travel.1.max(way));
        }
    }
    let (low, high) = model.bounds().unwrap_or_default();
    (low + travel.0, high + travel.1)
}

/// A scene that frames a model, and plays its first clip.
pub(crate) fn showcase(registry: &Registry, file: &Path, [width, height]: [u32; 2]) -> Result<Scene> {
    const FOV: f32 = 35.0;
    let path = AssetPath::new(file);
    let model = Importers::new(registry.clone())?.load::<Model>(&path)?;
    let (low, high) = room_for(&model);
    let radius = Some(low.distance(high) / 2.0).filter(|radius| *radius > 0.0).unwrap_or(1.0);
    let narrowest = math::atan(math::tan(FOV.to_radians() / 2.0) * (width as f32 / height as f32).min(1.0));
    let (distance, mut shown) =
        (radius / math::sin(narrowest), ObjectDef::named("model").with("geometry").set("graphics.model", &path));
    if !model.clips.is_empty() && cfg!(feature = "animation") {
        shown = shown.with("animation");
    }
    let camera = ObjectDef::named("camera").set("camera.target", low.midpoint(high)).set("camera.distance", distance);
    let camera = camera.set("camera.yaw", "$yaw").set("camera.pitch", "$pitch").set("camera.fov", FOV);
    let scene = Scene::new()
        .set("yaw", 20)
        .set("pitch", 15)
        .set("graphics.shadow_range", distance + radius)
        .set("graphics.msaa", true);
    Ok(scene
        .set("graphics.sun", [0.35, 0.6, 0.7])
        .set("graphics.ambient", 0.8)
        .set("graphics.backdrop", [0.04, 0.045, 0.06])
        .object(shown)
        .object(camera))
}
