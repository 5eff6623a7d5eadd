//! The hidden lines that the examples in the documentation share.

/// Opens an example. What follows has a `task`, a `setup`, two objects and a few types of change.
macro_rules! example {
    () => {
        "```
# use purlin::prelude::*;
# #[derive(Clone, Copy, Serialize, Deserialize)] struct Health(i32);
# impl Value for Health { const NAME: &str = \"health\"; }
# #[derive(Clone, Copy, Serialize, Deserialize)] struct Burning;
# impl Value for Burning { const NAME: &str = \"burning\"; }
# #[derive(Clone, Copy, Serialize, Deserialize)] struct Damage(i32);
# impl Event for Damage { const NAME: &str = \"damage\"; }
# struct Weather { rain: f32 }
# impl Service for Weather { const NAME: &str = \"weather\"; }
# #[derive(Serialize, Deserialize)] struct Armour { left: i32 }
# struct Combat;
# impl System for Combat {
#     const NAME: &str = \"combat\";
#     type Object = Armour;
#     fn start(_: &mut Setup) -> Result<Self> { Ok(Self) }
#     fn update(&mut self, _: &mut Task<Self>) -> Result<()> { Ok(()) }
# }
# fn example(task: &mut Task<Combat>, setup: &mut Setup, hero: ObjectId, target: ObjectId) -> Result<()> {"
    };
}

/// Closes it.
macro_rules! end {
    () => {
        "# Ok(()) }\n```"
    };
}

pub(crate) use {end, example};
