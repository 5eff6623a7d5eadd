//! How a frame system reads and sets the player's options.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Task, Timing};
use crate::data::Data;
use crate::error::{Error, Result};
use crate::examples::{end, example};

impl<S> Task<'_, S> {
    /// Sets one of the player's options, which holds in every scene, is no part of a save, and is
    /// [kept between runs](crate::EngineBuilder::options). Only a frame system can.
    ///
    /// `SYSTEM.NAME` is a frame system's setting, which that system is [told of](super::System::configure). One that
    /// it refuses is taken back, with a warning. Any other name but `format` is the game's own to [read](Self::option).
    ///
    #[doc = example!()]
    /// task.set_option("audio.volume", 0.5);
    #[doc = end!()]
    #[doc(alias = "PlayerPrefs", alias = "preferences")]
    pub fn set_option(&mut self, name: &str, value: impl Serialize) {
        let value = self.check_option(name).and_then(|()| Data::of(&value));
        if let Err(error) = value.and_then(|value| self.view.context.catalog.options.set(name, value)) {
            self.view.fail(error.context(format!("cannot set the option `{name}`")));
        }
    }

    /// Forgets an option, and all under it: `"input"` resets every binding. The scene's settings hold again.
    pub fn reset_option(&mut self, name: &str) {
        self.set_option(name, ());
    }

    /// What the player has [chosen](Self::set_option), or else what this scene's `[systems]` says. It is `None` if
    /// neither does, and with a warning if that does not read as a `T`. Only a frame system can ask.
    ///
    #[doc = example!()]
    /// let volume: f32 = task.option("audio.volume").unwrap_or(1.0);
    #[doc = end!()]
    pub fn option<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.check_option(name).map_err(|error| self.view.fail(error)).ok()?;
        let catalog = &self.view.context.catalog;
        let value = catalog.options.get(name, catalog.settings.at(name).cloned().unwrap_or_default());
        let value = Some(value).filter(|value| !value.is_nothing())?;
        value.read_plain(&format_args!("for the option `{name}`")).map_err(|error| self.warn(error)).ok()
    }

    fn check_option(&self, name: &str) -> Result<()> {
        let catalog = &self.view.context.catalog;
        let first = name.split('.').next().unwrap_or_default();
        if self.view.frame.is_none() {
            Err(Error::new("only a frame system can use options, since they differ from player to player"))
        } else if first == "format" || name.split('.').any(str::is_empty) {
            Err(Error::new(format!("`{name}` cannot be the name of an option")))
        } else if catalog.system(first).is_some_and(|system| catalog.systems[system].0.timing == Timing::Clock) {
            Err(Error::new(format!("`{first}` is part of the simulation, so its settings are no options"))
                .help("use `Task::set`, which saves and recordings keep"))
        } else {
            Ok(())
        }
    }
}
