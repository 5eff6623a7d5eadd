//! Before the engine starts: which city it is, baking that if need be, and who goes through it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use purlin::prelude::*;
use purlin_ai::GridMap;
use purlin_standard::Choices;
use purlin_streamer::{Bake, Importers, Layout};

use crate::furniture::Kit;
use crate::plan::{CELL, Plan};
use crate::{city, hall, museum, shooting, tour, visit};

/// Rises with any change to how a city is built, so that those baked before are baked again.
const DESIGN: u32 = 2;

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| Error::from(error).context(format!("cannot read {}", path.display())))
}

pub fn prepare(scene: Scene, choices: &Choices) -> Result<Scene> {
    let path = |name| choices.get(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    let (map_file, kit_folder, seed) = (path("map"), path("kit"), choices.seed().unwrap_or(1));
    let (text, cells) = (map_file.as_deref().map(read).transpose()?, choices.parse("cells")?.unwrap_or(256_u32));
    if !(64..=4096).contains(&cells) {
        return Err(Error::new("`cells` must be from 64 to 4096"));
    }
    let (texels, is_visit) = (choices.parse("texels")?.unwrap_or(32_u16), choices.parse("visit")?.unwrap_or(false));
    if !(4..=256).contains(&texels) {
        return Err(Error::new("`texels` must be from 4 to 256"));
    } else if is_visit && text.is_some() {
        return Err(Error::new("a city that is built from a `map` has no museum to `visit`"));
    }
    let parse = |(text, file): (&String, &PathBuf)| GridMap::parse(text).map_err(|error| error.context(file.display()));
    let map = text.as_ref().zip(map_file.as_ref()).map(parse).transpose()?;
    let trip = match (path("routes"), &map) {
        (Some(routes), Some(map)) => {
            let trip = tour::trip(&read(&routes)?, choices.parse("route")?.unwrap_or(0), map);
            Some(trip.map_err(|error| error.context(routes.display()))?)
        }
        (Some(_), None) => return Err(Error::new("`routes` needs the `map` that they are for")),
        (None, _) if choices.get("route").is_some() => {
            return Err(Error::new("`route` needs `routes`, the file that lists them"));
        }
        (None, _) => None,
    };

    let (kit_files, mut stamp) =
        (kit_folder.as_deref().map(Kit::files).transpose()?.unwrap_or_default(), DefaultHasher::new());
    (DESIGN, seed, text.ok_or((cells, texels)), &kit_files).hash(&mut stamp);
    let stem = map_file.as_deref().and_then(Path::file_stem).map_or("city".into(), |stem| stem.to_string_lossy());
    let usual = || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("purlin-samples");
    let folder = path("worlds").unwrap_or_else(usual).join(format!("{stem}-{:016x}", stamp.finish()));
    let plan = || map.as_ref().map_or_else(|| Plan::generate(cells as i32, seed), |map| Plan::of(map, seed));
    if let Err(error) = purlin_streamer::check_pack(&folder) {
        if folder.join("world.pack").exists() {
            eprintln!("warning: {error}");
        }
        let name = if map.is_some() { format!("big_world-{stem}-{seed}") } else { format!("big_world-{cells}-{seed}") };
        let mut bake = Bake::new(&name, Layout::default())?;
        city::build(
            plan(),
            Kit::load(&kit_files, &Importers::new(purlin_standard::registry())?)?,
            map.is_none(),
            &mut bake,
        )?;
        if map.is_none() {
            hall::build(&mut bake)?;
            museum::build(texels.into(), &mut bake)?;
            shooting::build(&mut bake)?;
        }
        purlin_standard::bake_with_progress(bake, &folder)?;
    }

    let scene = scene.set("streamer.world", std::path::absolute(folder)?);
    Ok(match (trip, &map, map_file) {
        (Some(trip), Some(map), Some(file)) => {
            tour::cast(scene.set("routing.map", AssetPath::new(file)).set("routing.cell_size", CELL), trip, map)
        }
        // Out of real time nobody is kept waiting, and waiting makes every run the same.
        _ if is_visit => visit::cast(scene.set("streamer.wait", !choices.is_real_time())),
        _ => crate::player::cast(scene.set("streamer.wait", !choices.is_real_time()), plan().start()?, map.is_none()),
    })
}
