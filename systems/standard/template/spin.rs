use purlin::Trial;
use purlin_interfaces::Orientation;

#[test]
fn a_top_turns_at_its_speed() {
    let scene = r#"objects = [{ name = "top", geometry = {}, spin.speed = 2.0 }]"#;
    let mut trial = Trial::new(my_game::registry(), scene);
    trial.run(60);

    assert_eq!(trial.posted::<Orientation>("spin").len(), 60);
    let (_, angle) = trial.get::<Orientation>("top").unwrap().0.to_axis_angle();
    assert!((angle - 2.0).abs() < 1e-3);
}
