//! The interface, worked with the pointer, the keys and gamepads.

use std::cell::{Cell, RefCell};

use purlin::{Key, MouseButton, Trial, WindowEvent};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::plumbing::UiClaims;
use purlin_interfaces::{
    Action, ButtonInput, Click, Element, Overlay, PadButton, PadInput, Pressed, Shield, Teleport, Ui, UiChange,
    UiEvent, Viewpoint, Widget,
};

use crate::support::*;

const SCENE: &str = "
    systems.ear = {}
    systems.ui = {}
    systems.interface = {}
    systems.input.actions.fire = ['mouse.Left', 'Space', 'pad.South', 'A']
    objects = [{ name = 'a', geometry = {} }, { name = 'b' }, { camera = { yaw = 0, pitch = 0 } }]
";

/// What reaches the simulation.
#[derive(Default)]
struct Ear {
    /// Clicks, and presses of buttons and of actions.
    presses: Cell<usize>,
    releases: usize,
    worked: RefCell<Vec<(ObjectId, UiEvent)>>,
    overlay_buttons: Cell<usize>,
}

impl System for Ear {
    const NAME: &str = "ear";
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Click>().receives::<Action>().receives::<ButtonInput>();
        setup.receives_all::<UiEvent>().receives_all::<Pressed>();
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let buttons = task.events::<ButtonInput>().map(|(_, it)| it.pressed);
        let all: Vec<_> = buttons.chain(task.events::<Action>().map(|(_, it)| it.pressed)).collect();
        *self.presses.get_mut() += all.iter().filter(|&&is_press| is_press).count() + task.events::<Click>().count();
        self.releases += all.iter().filter(|&&is_press| !is_press).count();
        self.worked.get_mut().extend(task.events::<UiEvent>().map(|(to, event)| (to, event.clone())));
        *self.overlay_buttons.get_mut() += task.events::<Pressed>().count();
        Ok(())
    }
}

fn ear(trial: &Trial) -> &Ear {
    trial.system().unwrap()
}

fn builder() -> purlin::EngineBuilder {
    engine_for(purlin_standard::registry().system::<Ear>(), SCENE).size(800, 600)
}

fn showing(ui: Ui) -> Trial {
    let mut trial = Trial::of(builder());
    trial.post("a", ui).run(2);
    trial
}

fn feed(trial: &mut Trial, events: impl IntoIterator<Item = WindowEvent>) {
    for event in events {
        trial.inject(event);
        trial.run(1);
    }
    trial.run(2);
}

fn click(trial: &mut Trial, at: [f32; 2]) {
    feed(trial, [WindowEvent::Pointer(at), button(true), button(false)]);
}

fn button(is_down: bool) -> WindowEvent {
    WindowEvent::Button(MouseButton::Left, is_down)
}

fn tap(trial: &mut Trial, keys: &[Key]) {
    feed(trial, keys.iter().flat_map(|&key| [true, false].map(|is_down| WindowEvent::Key(key, is_down))));
}

fn tap_pad(trial: &mut Trial, player: u8, buttons: &[PadButton]) {
    for (&button, is_down) in buttons.iter().flat_map(|button| [(button, true), (button, false)]) {
        trial.send(ObjectId::SCENE, PadInput::Button(player, button, is_down)).run(2);
    }
}

fn changes(trial: &Trial) -> Vec<(String, UiChange)> {
    ear(trial).worked.take().into_iter().map(|(_, event)| (event.id, event.change)).collect()
}

fn pressed(trial: &Trial) -> Vec<String> {
    changes(trial).into_iter().map(|(id, _)| id).collect()
}

fn heard(trial: &Trial) -> usize {
    ear(trial).presses.take()
}

/// The corner and the size of each box that takes the pointer.
fn boxes(trial: &Trial) -> Vec<[f32; 4]> {
    let areas = &trial.get::<UiClaims>(ObjectId::SCENE).unwrap().areas;
    areas.iter().map(|Shield(low, high)| [low.x, low.y, high.x - low.x, high.y - low.y]).collect()
}

fn same(id: &str) -> Element {
    Element::button(id, "Buy").size(100.0, 40.0)
}

#[test]
fn buttons_are_known_by_their_ids_and_take_their_clicks_from_the_world_at_any_scale() {
    for scale in [1.0, 1.5, 2.0] {
        let mut trial =
            showing(Ui::hud([Element::row([same("left"), same("right")]).gap(20.0).at([1.0, 1.0], [-10.0, -10.0])]));
        feed(&mut trial, [WindowEvent::Scale(scale)]);
        let from_corner = |x: f32, y: f32| [800.0 - x * scale, 600.0 - y * scale];
        [(12.0, 12.0), (228.0, 48.0)].into_iter().for_each(|(x, y)| click(&mut trial, from_corner(x, y)));
        assert_eq!((pressed(&trial), heard(&trial)), (vec!["right".into(), "left".into()], 0));
        [(120.0, 30.0), (50.0, 53.0)].into_iter().for_each(|(x, y)| click(&mut trial, from_corner(x, y)));
        assert_eq!((pressed(&trial), heard(&trial)), (vec![], 6));
        // A press that is dragged off is no press, and no click either.
        feed(
            &mut trial,
            [
                WindowEvent::Pointer(from_corner(50.0, 30.0)),
                button(true),
                WindowEvent::Pointer([0.0; 2]),
                button(false),
            ],
        );
        assert_eq!((pressed(&trial), heard(&trial)), (vec![], 0));
    }
}

#[test]
fn a_panel_fits_its_content_and_text_wraps_to_the_room_that_there_is() {
    let panel = |text: &str, width: Option<f32>| {
        let mut panel = Element::panel([Element::text(text)]);
        panel.width = width;
        boxes(&showing(Ui::hud([panel])))[0]
    };
    let [short, long, endless] = [1, 5, 100].map(|words| panel(&"word ".repeat(words), None));
    assert!(short[2] < 100.0 && long[2] > short[2] + 150.0 && short[3] == long[3], "{short:?} {long:?}");
    assert!(endless[2] <= 800.0 && endless[3] > short[3] + 100.0, "{endless:?}");
    assert!(panel(&"word ".repeat(5), Some(120.0))[3] > long[3] + 40.0);
}

fn form() -> Ui {
    let controls = [
        Element::button("go", "Go"),
        Element::button("off", "Off").disabled(true),
        Element::check_box("music", "Music", false),
        Element::slider("volume", 4.0, 0.0..=10.0).step(2.0),
        Element::text_field("name", "Z"),
        Element::binding("jump", "Space"),
    ];
    Ui::menu([Element::column(controls.map(|control| control.size(200.0, 40.0))).gap(0.0)])
}

#[test]
fn the_keys_a_gamepad_and_the_pointer_each_work_every_control_and_the_game_hears_none_of_it() {
    let expected = |control: &str| {
        let all = [
            ("go", UiChange::Pressed),
            ("music", UiChange::Checked(true)),
            ("volume", UiChange::Slid(6.0)),
            ("name", UiChange::Edited("ZA".into())),
            ("name", UiChange::Entered("ZA".into())),
            ("jump", UiChange::Bound(control.into())),
        ];
        (all.map(|(id, change)| (id.to_owned(), change)).to_vec(), 0)
    };
    let mut trial = showing(form());
    tap(&mut trial, &[Key::Space, Key::Down, Key::Enter, Key::Tab, Key::Right, Key::Down, Key::Enter, Key::A]);
    feed(&mut trial, [WindowEvent::Text('A')]);
    tap(&mut trial, &[Key::Enter, Key::Down, Key::Enter, Key::A]);
    assert_eq!((changes(&trial), heard(&trial)), expected("A"));

    use PadButton::{Down, North, Right, South};
    let mut trial = showing(form());
    tap_pad(&mut trial, 1, &[South, Down, South, Down, Right, Down, South, Right, South, Down, South, North]);
    assert_eq!((changes(&trial), heard(&trial)), expected("pad.North"));

    let mut trial = showing(form());
    [[50.0, 20.0], [50.0, 60.0], [20.0, 100.0], [120.0, 140.0], [150.0, 180.0]]
        .into_iter()
        .for_each(|at| click(&mut trial, at));
    feed(&mut trial, [WindowEvent::Text('A'), WindowEvent::Key(Key::Enter, true)]);
    [[50.0, 220.0], [500.0, 500.0]].into_iter().for_each(|at| click(&mut trial, at));
    assert_eq!((changes(&trial), heard(&trial)), expected("mouse.Left"));
}

#[test]
fn a_text_field_edits_letters_of_any_length_and_escape_takes_it_all_back() {
    let mut trial = showing(Ui::menu([Element::text_field("name", "añ")]));
    tap(&mut trial, &[Key::Enter, Key::Left]);
    feed(&mut trial, "Жλ".chars().map(WindowEvent::Text));
    tap(&mut trial, &[Key::Backspace, Key::Delete, Key::Home, Key::Delete, Key::Escape]);
    let texts = ["aЖñ", "aЖλñ", "aЖñ", "aЖ", "Ж", "añ"].map(|text| ("name".to_owned(), UiChange::Edited(text.into())));
    assert_eq!(changes(&trial), texts);
}

#[test]
fn typing_goes_straight_into_the_field_with_the_focus_at_any_speed() {
    let keys = [(Key::A, 'a'), (Key::Space, ' '), (Key::B, 'b')];
    let events = keys
        .map(|(key, letter)| [WindowEvent::Key(key, true), WindowEvent::Text(letter), WindowEvent::Key(key, false)]);
    for keys_in_a_frame in 1..=3 {
        let mut trial = showing(Ui::menu([Element::column([Element::text_field("name", ""), same("go")])]));
        for frame in events.chunks(keys_in_a_frame) {
            frame.as_flattened().iter().for_each(|&event| trial.inject(event));
            trial.run(1);
        }
        tap(&mut trial, &[Key::Down, Key::Enter]);
        let last = [("name".into(), UiChange::Edited("a b".into())), ("go".into(), UiChange::Pressed)];
        assert!(changes(&trial).ends_with(&last) && heard(&trial) == 0);
    }
}

#[test]
fn from_right_to_left_rows_and_sliders_are_mirrored() {
    let mut trial = Trial::of(builder().set("ui.right_to_left", "true"));
    let slider = Element::slider("volume", 5.0, 0.0..=10.0).step(1.0).size(200.0, 40.0);
    trial.post("a", Ui::menu([Element::row([same("first"), slider]).gap(0.0)])).run(2);
    [[250.0, 20.0], [190.0, 20.0]].into_iter().for_each(|at| click(&mut trial, at));
    tap(&mut trial, &[Key::Left]);
    let expected = [("first", UiChange::Pressed), ("volume", UiChange::Slid(0.0)), ("volume", UiChange::Slid(1.0))];
    assert_eq!(changes(&trial), expected.map(|(id, change)| (id.to_owned(), change)));
}

#[test]
fn a_list_scrolls_with_the_wheel_and_the_focus_and_what_is_scrolled_away_takes_no_click() {
    let rows = (0..50).map(|row| same(&row.to_string()));
    let mut trial = showing(Ui::menu([Element::list("rows", 120.0, rows).gap(0.0)]));
    [[50.0, 100.0], [50.0, 140.0]].into_iter().for_each(|at| click(&mut trial, at));
    assert_eq!((pressed(&trial), heard(&trial)), (vec!["2".into()], 3));
    feed(&mut trial, [WindowEvent::Pointer([50.0, 5.0]), WindowEvent::Wheel(-5.0), button(true), button(false)]);
    tap(&mut trial, &[Key::Down; 20]);
    tap(&mut trial, &[Key::Enter]);
    click(&mut trial, [50.0, 115.0]);
    assert_eq!(pressed(&trial), ["6", "26", "26"]);
}

#[test]
fn a_display_leaves_the_keys_to_the_game_until_it_is_entered_and_a_menu_over_it_takes_them() {
    let mut trial = showing(Ui::hud([same("shop")]));
    tap(&mut trial, &[Key::Space]);
    assert_eq!((pressed(&trial), heard(&trial)), (vec![], 1));
    tap(&mut trial, &[Key::Tab, Key::Space]);
    assert_eq!((pressed(&trial), heard(&trial)), (vec!["shop".into()], 0));
    trial.post("b", Ui::menu([same("resume").at([0.5, 0.5], [0.0; 2])])).run(2);
    click(&mut trial, [20.0, 20.0]);
    tap(&mut trial, &[Key::Space]);
    assert_eq!((pressed(&trial), heard(&trial)), (vec!["resume".into()], 0));
}

#[test]
fn each_player_works_a_menu_of_their_own() {
    let menu = |player| Ui::menu([Element::column([same("first"), same("second")])]).for_player(player);
    let mut trial = showing(menu(0));
    trial.post("b", menu(1)).run(2);
    tap_pad(&mut trial, 1, &[PadButton::Down, PadButton::South]);
    tap(&mut trial, &[Key::Enter]);
    let expected = [("b", "second", 1), ("a", "first", 0)];
    let expected = expected.map(|(to, id, player)| (to.into(), UiEvent::new(id, player, UiChange::Pressed)));
    assert_eq!(ear(&trial).worked.take(), expected);
}

#[test]
fn one_players_binding_or_typing_takes_nothing_from_another() {
    for (control, change) in [
        (Element::binding("own", ""), UiChange::Bound("pad.Right".into())),
        (Element::text_field("own", ""), UiChange::Edited("A".into())),
    ] {
        let mut trial = showing(Ui::menu([control]).for_player(1));
        tap_pad(&mut trial, 1, &[PadButton::South]);
        tap_pad(&mut trial, 0, &[PadButton::South]);
        tap(&mut trial, &[Key::A]);
        feed(&mut trial, [WindowEvent::Text('a')]);
        tap_pad(&mut trial, 1, &[PadButton::Right]);
        assert_eq!((changes(&trial), heard(&trial)), (vec![("own".into(), change)], 2));
    }
}

#[test]
fn a_captured_pointer_clicks_through_a_crosshair_and_is_free_in_a_menu() {
    let (mut trial, middle) = (Trial::of(builder().set("input.capture", "true")), same("aim").at([0.5; 2], [0.0; 2]));
    click(trial.post("a", Ui::hud([middle.clone()])).run(2), [400.0, 300.0]);
    assert_eq!((pressed(&trial), heard(&trial)), (vec![], 3));
    click(trial.post("a", Ui::menu([middle])).run(2), [400.0, 300.0]);
    assert_eq!((pressed(&trial), heard(&trial)), (vec!["aim".into()], 0));
}

#[test]
fn an_element_in_the_world_stands_where_its_place_is_seen_and_is_hidden_behind_the_eye() {
    let mut trial = showing(Ui::hud([same("sign").above(1.0)]));
    for place in [DVec3::ZERO, DVec3::new(3.0, -2.0, -5.0)] {
        trial.send("a", Teleport::to(place)).run(4);
        let eye = *trial.get::<Viewpoint>(ObjectId::SCENE).unwrap();
        let (pixel, [left, top, ..]) = (eye.project(place + DVec3::Y, [800, 600]).unwrap(), boxes(&trial)[0]);
        assert!(pixel.distance(Vec2::new(left + 50.0, top + 40.0)) < 1.0, "{pixel} and {left}, {top}");
        let way = (place + DVec3::Y - eye.position).normalize();
        assert_near(eye.direction_at(pixel, [800, 600]).normalize(), way.into(), 1e-4);
    }
    assert_eq!(boxes(trial.send("a", Teleport::to(DVec3::Z * 30.0)).run(4)), [[0.0; 4]; 0]);
    trial.host(|host| host.create(ObjectDef::new().set("camera.viewport", [0.25, 0.25, 0.5, 0.5]))).unwrap();
    assert_eq!(boxes(trial.send("a", Teleport::to(DVec3::ZERO)).run(4)), [[0.0; 4]; 0], "a map lies over its place");
}

#[test]
fn an_overlays_button_under_a_shield_is_pressed_and_the_click_goes_no_further() {
    let mut trial = Trial::of(builder());
    trial.post("a", Overlay(vec![Widget::button("Save", 100.0, 40.0)])).run(2);
    click(&mut trial, [20.0, 20.0]);
    assert_eq!((ear(&trial).overlay_buttons.take(), heard(&trial)), (1, 3));
    for holder in ["a".into(), ObjectId::SCENE] {
        trial.post(holder, Shield(Vec2::ZERO, Vec2::new(100.0, 40.0))).run(2);
        click(&mut trial, [20.0, 20.0]);
        assert_eq!((ear(&trial).overlay_buttons.take(), heard(&trial)), (1, 0));
        trial.host(|host| host.clear::<Shield>(holder)).unwrap();
    }
}

#[test]
fn a_click_on_the_world_in_a_pause_does_not_land_after_it_but_a_release_and_a_button_do() {
    let mut trial = showing(Ui::hud([same("save")]));
    trial.post("b", Overlay(vec![Widget::button("Old", 100.0, 40.0).at([1.0, 0.0], [0.0; 2])]));
    feed(&mut trial, [WindowEvent::Pointer([400.0, 300.0]), button(true)]);
    assert_eq!(heard(&trial), 3);
    trial.request(Request::Pause).unwrap();
    feed(trial.run(1), [button(false)]);
    [[400.0, 300.0], [20.0, 20.0], [780.0, 20.0]].into_iter().for_each(|at| click(&mut trial, at));
    trial.request(Request::Resume).unwrap();
    assert!(ear(trial.run(3)).releases >= 2);
    assert_eq!((heard(&trial), pressed(&trial)), (0, vec!["save".into()]));
    assert_eq!(ear(&trial).overlay_buttons.take(), 1);
}

#[test]
fn what_a_player_did_in_the_interface_replays_at_another_size() {
    let folder = tempfile::tempdir().unwrap();
    let recording = folder.path().join("run");
    let mut trial = Trial::of(builder().record(&recording));
    click(trial.post("a", form()).run(2), [50.0, 20.0]);
    let events = ear(&trial).worked.take();
    let (clocks, hash) = (trial.clock(), trial.state_hash());
    drop(trial);
    let mut replay = Trial::of(builder().size(50, 50).replay(&recording));
    assert_eq!((replay.run(clocks).state_hash(), events.len()), (hash, 1));
    assert_eq!(ear(&replay).worked.take(), events);
}

#[test]
fn mistakes_are_named() {
    assert_says(showing(Ui::hud([same("twin"), same("twin")])).warnings().concat(), &["`twin` twice"]);
    assert_says(showing(Ui::hud([Element::text("\u{10fffd}")])).warnings().concat(), &["U+10FFFD", "`fonts`"]);
    let folder = tempfile::tempdir().unwrap();
    let font = folder.path().join("bad.ttf");
    std::fs::write(&font, "no font at all").unwrap();
    let error = engine(&format!("systems.ui.fonts = [{}]", quoted(&font))).check().unwrap_err();
    assert_says(error, &["bad.ttf", "no TrueType or OpenType font"]);
    assert_says(engine("systems.ui.theme.acent = [1, 0, 0, 1]").check().unwrap_err(), &["acent"]);
}

const DEJAVU: &str = "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf";

#[test]
#[ignore = "needs the font DejaVu Sans"]
fn a_font_file_is_used_and_joined_scripts_and_accents_are_shaped() {
    let width = |fonts: &str, text: &str| {
        let mut trial = Trial::of(builder().set("ui.fonts", fonts));
        trial.post("a", Ui::hud([Element::panel([Element::text(text).font_size(60.0)]).padding(0.0)])).run(2);
        assert_eq!(trial.warnings(), [""; 0]);
        boxes(&trial)[0][2]
    };
    let own = format!("['{DEJAVU}']");
    assert!(width(&own, "Καλημέρα") > width("[]", "Καλημέρα") + 10.0);
    assert_eq!(width(&own, "cafe\u{301}"), width(&own, "café"));
    // Joined letters are far narrower than those that stand alone. Without the file, the machine's font is found.
    for fonts in [&own, "[]"] {
        assert!(width(fonts, "ببببب") < 0.7 * width(fonts, "ب\u{200c}ب\u{200c}ب\u{200c}ب\u{200c}ب"));
    }
}

#[test]
#[ignore = "needs a GPU adapter"]
fn the_interface_is_drawn_in_its_theme_and_clipped_to_its_lists() {
    let elements = "[{ kind = 'list', id = 'l', height = 20, children = [{ kind = 'bar', value = 0.5, width = 60, height = 60 }] },
        { kind = 'text', text = 'ЖЖ', font_size = 40, anchor = [1, 1], color = [0, 0, 1, 1] }]";
    let scene = format!(
        "systems.graphics.backdrop = [0, 0, 0]\nsystems.ui.theme = {{ accent = [0, 1, 0, 1], control = [1, 0, 0, 1], radius = 0 }}\n\
        [[objects]]\nvalues.ui_tree.elements = {elements}"
    );
    for scale in [1, 2] {
        let (picture, _) = picture(engine(&scene).set("ui.scale", &scale.to_string()).clocks(2));
        let colors = [(25, 15), (35, 15), (25, 25)].map(|(x, y)| picture.get_pixel(x * scale, y * scale).0);
        assert_eq!(colors, [[0, 255, 0], [255, 0, 0], [0; 3]]);
        let ink = picture.pixels().filter(|pixel| pixel[2] > 180).count() as u32;
        assert!((200..700).contains(&(ink / scale / scale)), "{ink} pixels of text");
    }
}
