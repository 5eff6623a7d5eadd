//! The menu, which is a scene of its own over the suspended flock.

use purlin::prelude::*;
use purlin::{Key, MouseButton};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{ButtonInput, KeyInput, Overlay, PointerInput, Widget};

const CHOICES: [(&str, &[Request]); 3] = [
    ("Resume", &[Request::Back]),
    ("Restart", &[Request::Back, Request::Restart]),
    ("Quit", &[Request::Back, Request::Exit]),
];
const ROW: Vec2 = Vec2::new(240.0, 48.0);

#[derive(Default)]
pub struct Menu {
    selected: usize,
}

/// How far a row's middle is from the middle of the picture.
fn offset(row: usize) -> Vec2 {
    Vec2::Y * ROW.y * (row as f32 - 1.0)
}

impl System for Menu {
    const NAME: &str = "menu";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<KeyInput>().receives::<PointerInput>().receives::<ButtonInput>().posts::<Overlay>();
        setup.brings("input").after("input");
        Ok(Self::default())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let middle = Vec2::from(task.frame()?.size.map(|side| side as f32)) / 2.0;
        let row_at = |pointer: Vec2| {
            (0..CHOICES.len()).find(|&row| (pointer - middle - offset(row)).abs().cmple(ROW / 2.0).all())
        };
        self.selected =
            task.events::<PointerInput>().find_map(|(_, moved)| row_at(moved.position)).unwrap_or(self.selected);
        let clicks =
            task.events::<ButtonInput>().filter(|(_, input)| input.pressed && input.button == MouseButton::Left);
        let mut chosen = clicks.filter_map(|(_, input)| row_at(input.pointer)).next();
        for (_, input) in task.events::<KeyInput>().filter(|(_, input)| input.pressed) {
            match input.key {
                Key::Down => self.selected = (self.selected + 1) % CHOICES.len(),
                Key::Up => self.selected = (self.selected + CHOICES.len() - 1) % CHOICES.len(),
                Key::Enter | Key::Space => chosen = chosen.or(Some(self.selected)),
                Key::Escape => chosen = chosen.or(Some(0)),
                _ => {}
            }
        }
        chosen.into_iter().flat_map(|row| CHOICES[row].1).for_each(|request| task.request(request.clone()));

        let centred = |widget: Widget, row| widget.at([0.5, 0.5], offset(row).into());
        let backdrop = centred(Widget::panel(ROW.x + 40.0, ROW.y * 3.0 + 40.0).colored([0.0, 0.0, 0.0, 0.92]), 1);
        let highlight = centred(Widget::panel(ROW.x, ROW.y).colored([0.05, 0.2, 0.6, 1.0]), self.selected);
        let labels = CHOICES.iter().enumerate().map(|(row, (label, _))| centred(Widget::text(*label, 24.0), row));
        task.post(ObjectId::SCENE, Overlay([backdrop, highlight].into_iter().chain(labels).collect()));
        Ok(())
    }
}
