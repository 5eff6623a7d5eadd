//! Each step of the tutorial, as the build script takes it from the manual.

macro_rules! steps {
    ($($step:ident),*) => {$(
        mod $step {
            pub mod turret {
                include!(concat!(env!("OUT_DIR"), "/", stringify!($step), "/src/turret.rs"));
            }

            #[test]
            fn the_turrets_turn_and_outlast_the_crates() {
                let scene = purlin::Scene::file(concat!(env!("OUT_DIR"), "/", stringify!($step), "/scene.toml"));
                let builder = purlin::Engine::builder(turret::register(purlin_standard::registry()));
                let mut trial = purlin::Trial::of(builder.scene(scene).without("graphics"));
                trial.run(1200);
                assert!(!trial.posted::<purlin_interfaces::Orientation>("turret").is_empty());
                assert_eq!((trial.object_count(), trial.warnings()), (4, vec![]), "no crate is left");
            }
        }
    )*};
}

steps!(step1, step2, step3, step4, step5, step6, step8);

mod step7 {
    use super::step6 as my_game;

    include!(concat!(env!("OUT_DIR"), "/step7/tests/turret.rs"));
}

#[test]
fn the_last_step_is_the_sample() {
    assert_eq!(
        include_str!(concat!(env!("OUT_DIR"), "/step8/src/turret.rs")),
        include_str!("../../src/bin/custom_system/turret.rs")
    );
    assert_eq!(
        include_str!(concat!(env!("OUT_DIR"), "/step8/scene.toml")),
        include_str!("../../../assets/scenes/custom_system.toml")
    );
}
