use purlin::prelude::*;
use purlin_interfaces::Orientation;

/// `spin = { speed = 2.0 }` on an object in a scene file.
#[derive(Serialize, Deserialize)]
pub struct Spin {
    /// In radians a second.
    speed: f32,
}

pub struct Spinner;

impl System for Spinner {
    const NAME: &str = "spin";
    type Object = Spin;

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.posts::<Orientation>();
        Ok(Spinner)
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let dt = task.delta_secs();
        task.par_update(|spin: &mut Spin, facing: &Orientation| facing.turned_about_y(spin.speed * dt));
        Ok(())
    }
}

/// The systems that scenes can use. A new one goes here, and in `export!` for hot reload.
pub fn registry() -> Registry {
    purlin_standard::registry().system::<Spinner>()
}

purlin::export!(Spinner);
