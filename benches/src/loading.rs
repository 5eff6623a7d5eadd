//! Loading a scene file, against only parsing it.

use purlin::Engine;

use crate::motes::{builder, scene_text};
use crate::protocol::{Case, Order, serve};

const OBJECTS: usize = 20_000;

/// What was loaded is dropped between runs, untimed.
struct Loading<T, L, C> {
    loaded: Option<T>,
    load: L,
    count: C,
}

impl<T, L: FnMut() -> T, C: Fn(&T) -> usize> Case for Loading<T, L, C> {
    fn run(&mut self, _: usize) {
        self.loaded = Some((self.load)());
    }

    fn checksum(&mut self) -> u64 {
        self.loaded.as_ref().map_or(0, &self.count) as u64
    }

    fn wait(&mut self) {
        self.loaded = None;
    }
}

pub fn run(order: &Order) {
    let text = scene_text(OBJECTS);
    if order.implementation == "toml" {
        let load = || text.parse::<toml::Table>().expect("it is TOML");
        serve(Loading {
            loaded: None,
            load,
            count: |table: &toml::Table| table["objects"].as_array().map_or(0, Vec::len),
        });
    } else {
        let load = || builder(&text).threads(order.threads).build().unwrap_or_else(|error| panic!("{error}"));
        serve(Loading { loaded: None, load, count: Engine::object_count });
    }
}
