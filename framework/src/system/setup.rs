//! What a system declares as it starts.

use serde::de::DeserializeOwned;

use crate::data::{Data, Found};
use crate::error::{Error, Faults, Result};
use crate::examples::{end, example};
use crate::platform::Platform;
use crate::state::{Access, Event, Reach, Service, TypeIndex, Types, Use, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Lag {
    /// One clock less than the period.
    #[default]
    Longest,
    Clocks(u32),
    Elastic,
}

#[derive(Clone, Default)]
pub(crate) struct Declared {
    pub access: Access,
    pub every: Option<u32>,
    pub lag: Lag,
    pub phase: Option<u32>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub after_writers: Vec<TypeIndex>,
    pub on_main: bool,
    pub keeps_state: bool,
    pub takes_stock: bool,
    pub rewinds: bool,
    pub shows_history: bool,
    pub inits_in_check: bool,
    pub reads_everything: bool,
    pub companions: Vec<String>,
    pub took_settings: bool,
    /// Faults in the scene or the declarations, which end the run whether or not the system is essential.
    pub faults: Faults,
}

impl Declared {
    /// Spells `reads_everything` out, once all types are known.
    pub fn grant_everything(&mut self, types: &Types) {
        for (index, ..) in types.values().filter(|(.., kind)| self.reads_everything && !kind.view) {
            let is_granted = self.access.at(index).is_none();
            self.access.declare(types, index, |used| {
                (used.reads, used.is_unchecked) = (true, used.is_unchecked || is_granted)
            });
        }
    }
}

/// A system's settings as they stand after an edit.
pub struct Settings<'a> {
    pub(super) system: &'a str,
    pub(super) data: &'a Data,
}

impl Settings<'_> {
    /// Reads them, as [`Setup::settings`] does.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.data.read_plain(&format_args!("for system `{}`", self.system))
    }
}

/// Through this a starting system reads its settings and makes its declarations.
///
/// Using a type that was not declared is an error that names the system and the type. Cadence,
/// edges and priority are defaults, which the scene file may override or add to.
///
#[doc = example!()]
/// setup.reads::<Burning>().posts::<Health>().receives::<Damage>().after("physics").every(2);
#[doc = end!()]
#[doc(alias = "App")]
pub struct Setup<'a> {
    pub(crate) declared: &'a mut Declared,
    pub(crate) types: &'a mut Types,
    pub(crate) platform: &'a mut Platform,
    pub(crate) settings: &'a Data,
    pub(crate) found: &'a mut Found,
}

impl Setup<'_> {
    /// Its table under `[systems]`, as a `T`. Unknown keys are refused.
    ///
    /// # Errors
    /// If the table does not read as a `T`.
    ///
    /// # Examples
    #[doc = example!()]
    /// /// `[systems.combat]` in the scene file.
    /// #[derive(Default, Deserialize)]
    /// #[serde(default)]
    /// struct Rules {
    ///     friendly_fire: bool,
    /// }
    ///
    /// let rules: Rules = setup.settings()?;
    #[doc = end!()]
    pub fn settings<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.declared.took_settings = true;
        let settings = self.settings.read(&format_args!("for system `{}`", self.declared.access.name), self.found);
        settings.inspect_err(|error| self.declared.faults.add(error.clone()))
    }

    /// The platform manager, for modules and their services.
    pub fn platform(&mut self) -> &mut Platform {
        self.platform
    }

    /// It reads values of type `T`.
    ///
    #[doc = example!()]
    /// setup.reads::<Health>().reads::<Burning>();
    #[doc = end!()]
    pub fn reads<T: Value>(&mut self) -> &mut Self {
        self.value::<T>(true, |_| ())
    }

    /// It reads every type of value in the scene, view values aside, with
    /// [`values_of`](super::Task::values_of). That is for systems that store or show whole objects.
    pub fn reads_everything(&mut self) -> &mut Self {
        self.declared.reads_everything = true;
        self
    }

    /// It posts values of type `T`, and reads them.
    ///
    #[doc = example!()]
    /// setup.posts::<Health>().reads::<Burning>();
    #[doc = end!()]
    pub fn posts<T: Value>(&mut self) -> &mut Self {
        self.value::<T>(!T::VIEW || self.declared.access.is_frame_system, |used| used.writes = true)
    }

    /// It reads `T`, and hears when that changes on the scene or on an object that it extends or
    /// links to. It never hears of its own posts.
    ///
    #[doc = example!()]
    /// // `task.changed::<Health>()` then lists what has changed since the last update.
    /// setup.observes::<Health>();
    #[doc = end!()]
    pub fn observes<T: Value>(&mut self) -> &mut Self {
        self.value::<T>(true, |used| used.hears = used.hears.max(Some(Reach::Own)))
    }

    /// As [`observes`](Self::observes), on every object.
    pub fn observes_all<T: Value>(&mut self) -> &mut Self {
        self.value::<T>(true, |used| used.hears = Some(Reach::All))
    }

    /// A frame system observes `T` and reads it [blended](super::Task::blended) between clocks. An
    /// object that is between two values counts as changed in every frame.
    pub fn interpolates<T: Value>(&mut self) -> &mut Self {
        if !self.declared.access.is_frame_system {
            self.refuse(format!("interpolates `{}`, which only a frame system can", T::NAME));
        }
        self.observes::<T>().value::<T>(true, |used| used.blends = true)
    }

    /// It sends events of type `E`.
    ///
    #[doc = example!()]
    /// setup.sends::<Damage>();
    #[doc = end!()]
    #[doc(alias = "add_message", alias = "add_event")]
    pub fn sends<E: Event>(&mut self) -> &mut Self {
        self.declare(Types::event::<E>, |used| used.writes = true)
    }

    /// It receives the events of type `E` that others address to the scene or to an object that it
    /// extends or links to.
    ///
    #[doc = example!()]
    /// // With the edge, damage is applied in the clock in which it is dealt.
    /// setup.receives::<Damage>().after_senders::<Damage>();
    #[doc = end!()]
    pub fn receives<E: Event>(&mut self) -> &mut Self {
        self.declare(Types::event::<E>, |used| used.hears = used.hears.max(Some(Reach::Own)))
    }

    /// As [`receives`](Self::receives), whatever they are addressed to.
    pub fn receives_all<E: Event>(&mut self) -> &mut Self {
        self.declare(Types::event::<E>, |used| used.hears = Some(Reach::All))
    }

    /// A frame system gets the events of type `E` that it receives only once their clock is confirmed, so none is ever
    /// [cancelled](super::Task::cancelled). That makes them late on a guest of a [session](crate::session), and changes nothing elsewhere.
    ///
    #[doc = example!()]
    /// setup.receives::<Damage>().only_confirmed::<Damage>();
    #[doc = end!()]
    pub fn only_confirmed<E: Event>(&mut self) -> &mut Self {
        if !self.declared.access.is_frame_system {
            self.refuse(format!("waits for `{}` to be confirmed, which only a frame system can", E::NAME));
        }
        self.declare(Types::event::<E>, |used| used.is_confirmed_only = true)
    }

    /// It [publishes](super::Task::publish) snapshots of the service `X`.
    ///
    #[doc = example!()]
    /// setup.offers::<Weather>();
    #[doc = end!()]
    pub fn offers<X: Service + ?Sized>(&mut self) -> &mut Self {
        self.declare(Types::service::<X>, |used| used.writes = true)
    }

    /// It [calls](super::Task::service) the service `X`, which some system must offer.
    ///
    #[doc = example!()]
    /// setup.needs::<Weather>();
    #[doc = end!()]
    pub fn needs<X: Service + ?Sized>(&mut self) -> &mut Self {
        self.declare(Types::service::<X>, |used| used.reads = true)
    }

    /// Loads another system along with this one, unless the run leaves it out.
    pub fn brings(&mut self, system: &str) -> &mut Self {
        self.declared.companions.push(system.into());
        self
    }

    /// It runs before `system`, which then sees its posts in the same clock. The edge vanishes if
    /// that system is not in the scene.
    ///
    #[doc = example!()]
    /// setup.posts::<Health>().before("score");
    #[doc = end!()]
    pub fn before(&mut self, system: &str) -> &mut Self {
        self.declared.before.push(system.into());
        self
    }

    /// It runs after `system`, and sees that one's posts in the same clock.
    ///
    #[doc = example!()]
    /// setup.after("physics").before("geometry");
    #[doc = end!()]
    #[doc(alias = "chain")]
    pub fn after(&mut self, system: &str) -> &mut Self {
        self.declared.after.push(system.into());
        self
    }

    /// It runs after all that post `T`, except where a named edge says otherwise.
    pub fn after_posters<T: Value>(&mut self) -> &mut Self {
        let index = self.declared.faults.check(self.types.value::<T>());
        self.declared.after_writers.extend(index);
        self
    }

    /// It runs after all that send `E`, except where a named edge says otherwise.
    pub fn after_senders<E: Event>(&mut self) -> &mut Self {
        let index = self.declared.faults.check(self.types.event::<E>());
        self.declared.after_writers.extend(index);
        self
    }

    /// Of two posts to one value of one object, that of the higher priority wins. The default is 0.
    pub fn priority(&mut self, priority: i32) -> &mut Self {
        self.declared.access.priority = priority;
        self
    }

    /// It is issued every so many clocks. The default is 1.
    ///
    #[doc = example!()]
    /// // Five times a second at 60 clocks. Its results land three clocks after it is issued.
    /// setup.every(12).lag(3);
    #[doc = end!()]
    #[doc(alias = "run_if", alias = "on_timer")]
    pub fn every(&mut self, clocks: u32) -> &mut Self {
        self.declared.every = Some(clocks);
        self
    }

    /// Its changes land this many clocks after its issue, in both modes. The lag is less than the
    /// period, and by default one less.
    pub fn lag(&mut self, clocks: u32) -> &mut Self {
        self.declared.lag = Lag::Clocks(clocks);
        self
    }

    /// It has no fixed lag. Free-step never waits for it: it lands on the first clock after it ends.
    pub fn elastic(&mut self) -> &mut Self {
        self.declared.lag = Lag::Elastic;
        self
    }

    /// It is issued on the clocks that leave this remainder when divided by its period. By default
    /// the scheduler spreads slow systems over the clocks.
    pub fn phase(&mut self, phase: u32) -> &mut Self {
        self.declared.phase = Some(phase);
        self
    }

    /// Its primary task runs on the main thread, and so never in the background.
    #[doc(alias = "NonSend")]
    pub fn on_main_thread(&mut self) -> &mut Self {
        self.declared.on_main = true;
        self
    }

    /// A frame system is [saved](super::System::save) and [restored](super::System::restore) as a clock
    /// system is, and does not start anew after a load. What it posts in `restore` takes effect, before
    /// anything that the host has posted for the next clock.
    pub fn keeps_state(&mut self) -> &mut Self {
        self.declared.keeps_state = true;
        self
    }

    /// A frame system has state that belongs with the simulation's, such as which objects it has put away. While there
    /// is history, its [`memento`](super::System::memento) or its `save` is called before every clock, and should give
    /// the same again while nothing has changed. It is [given that back](super::System::rewind) after a seek, and when the
    /// game goes on live from a clock of the past; then what it posts takes effect. Only a system that runs
    /// [before the clocks](super::Timing::BeforeClocks) can.
    pub fn rewinds(&mut self) -> &mut Self {
        self.declared.rewinds = true;
        self
    }

    /// A frame system lets the user look through history, as the monitor does. So the engine keeps that unless
    /// [told otherwise](crate::EngineBuilder::history), and a clock that fails [pauses the game](crate::Status::failure)
    /// instead of ending a run that has no clock limit.
    pub fn shows_history(&mut self) -> &mut Self {
        self.declared.shows_history = true;
        self
    }

    /// Has its [`take_stock`](super::System::take_stock) called. Only a frame system that runs
    /// [before the clocks](super::Timing::BeforeClocks) can.
    pub fn takes_stock(&mut self) -> &mut Self {
        self.declared.takes_stock = true;
        self
    }

    /// A [check](crate::EngineBuilder::check) runs the system as far as its [`init`](super::System::init), so that
    /// it can warn of what only shows once all its objects are there. What it posts is dropped. A frame
    /// system's error there fails the check, even if the system is not essential.
    pub fn inits_in_check(&mut self) -> &mut Self {
        self.declared.inits_in_check = true;
        self
    }

    fn value<T: Value>(&mut self, reads: bool, change: impl FnOnce(&mut Use)) -> &mut Self {
        if reads && T::VIEW && !self.declared.access.is_frame_system {
            self.refuse(format!("reads the view value `{}`, which only a frame system can", T::NAME));
        }
        self.declare(Types::value::<T>, |used| {
            used.reads |= reads;
            change(used);
        })
    }

    fn declare(&mut self, register: fn(&mut Types) -> Result<TypeIndex>, change: impl FnOnce(&mut Use)) -> &mut Self {
        if let Some(index) = self.declared.faults.check(register(self.types)) {
            self.declared.access.declare(self.types, index, change);
        }
        self
    }

    fn refuse(&mut self, what: String) {
        self.declared.faults.add(Error::new(format!("system `{}` {what}", self.declared.access.name)));
    }
}
