//! The monitor's list of objects, and the one that is selected: its values, a plot of one, and who has changed that.

use std::ops::Range;

use egui::{Align2, Color32, FontId, Label, Sense, Shape, Slider, Stroke, TextEdit, Ui, pos2, vec2};
use purlin::prelude::*;
use purlin::{Insight, Selection, Status};

const OBJECTS_A_PAGE: usize = 8;
const CHANGES_SHOWN: usize = 8;

#[derive(Default)]
pub(super) struct Objects {
    first: usize,
    search: String,
    pub selected: Option<ObjectId>,
    value: Option<String>,
    /// Which of that value's numbers is plotted, and whether over all of history.
    number: usize,
    plots_all: bool,
    /// What the engine has been told.
    told: (String, Option<(ObjectId, Option<String>)>),
}

impl Objects {
    pub fn page(&self) -> Range<usize> {
        self.first..self.first + OBJECTS_A_PAGE
    }

    /// Tells the engine what has changed. A monitor that is closed wants to know nothing.
    pub fn tell(&mut self, is_open: bool, requests: &mut Vec<Request>) {
        let selected = self.selected.filter(|_| is_open).map(|id| (id, self.value.clone()));
        if self.told.0 != self.search {
            (self.told.0, self.first) = (self.search.clone(), 0);
            requests.push(Request::Search(self.search.clone()));
        }
        if self.told.1 != selected {
            self.told.1.clone_from(&selected);
            let (object, value) = selected.unzip();
            requests.push(Request::Select { object, value: value.flatten() });
        }
    }

    pub fn list(&mut self, ui: &mut Ui, insight: &Insight) {
        ui.horizontal(|ui| {
            ui.add(TextEdit::singleline(&mut self.search).hint_text("name, id or system").desired_width(150.0));
            ui.add(
                Slider::new(&mut self.first, 0..=insight.found.saturating_sub(1)).text(format!("of {}", insight.found)),
            );
        });
        for ((name, values), &id) in insight.objects.iter().zip(&insight.ids) {
            ui.horizontal(|ui| {
                if ui.selectable_label(self.selected == Some(id), name).clicked() {
                    self.selected = Some(id).filter(|_| self.selected != Some(id));
                }
                ui.add(
                    Label::new(egui::RichText::new(values.first().map_or("", |(_, systems)| systems)).weak())
                        .truncate(),
                );
            });
        }
    }

    pub fn show_selected(
        &mut self,
        ui: &mut Ui,
        selection: Option<&Selection>,
        status: &Status,
        requests: &mut Vec<Request>,
    ) {
        ui.horizontal(|ui| {
            ui.strong(selection.map_or("It does not exist at this clock.", |selection| &selection.name));
            self.selected = self.selected.filter(|_| !ui.small_button("deselect").clicked());
        });
        let Some(selection) = selection else { return };
        for (name, text) in &selection.values {
            let is_chosen = self.value.as_deref() == Some(name);
            ui.horizontal(|ui| {
                let hint = "Plot it, and see who has changed it";
                if *name == "systems" {
                    ui.label(*name);
                } else if ui.selectable_label(is_chosen, *name).on_hover_text(hint).clicked() {
                    (self.value, self.number) = ((!is_chosen).then(|| name.to_string()), 0);
                }
                ui.add(Label::new(shortened(text)).truncate()).on_hover_text(text);
            });
            if is_chosen {
                ui.indent(name, |ui| self.past(ui, selection, status, requests));
            }
        }
    }

    fn past(&mut self, ui: &mut Ui, selection: &Selection, status: &Status, requests: &mut Vec<Request>) {
        /// Ten seconds at 60 Hz, to either side of the clock that is shown.
        const NEAR: u64 = 600;
        let Some(history) = status.history else {
            ui.label("Its past takes history.");
            return;
        };
        let mut goal = None;
        if let Some((_, points)) = selection.numbers.get(self.number).or(selection.numbers.first()) {
            ui.horizontal_wrapped(|ui| {
                for (at, (path, _)) in selection.numbers.iter().enumerate() {
                    ui.selectable_value(&mut self.number, at, path);
                }
                ui.checkbox(&mut self.plots_all, "all of history");
            });
            let near = points.partition_point(|it| it.0 + NEAR < history.clock)
                ..points.partition_point(|it| it.0 <= history.clock + NEAR);
            goal = plot(ui, if self.plots_all { points } else { &points[near] }, history.clock);
        }
        for change in selection.blame.iter().rev().take(CHANGES_SHOWN) {
            // The value is in the plot, and would push the names out of sight.
            let mut short = change.clone();
            short.value = None;
            let line = ui.add(Label::new(short.to_string()).truncate().sense(Sense::click()));
            goal = goal.or(line.on_hover_text(change.to_string()).clicked().then_some(change.clock + 1));
        }
        if selection.blame.is_empty() {
            ui.label("No change of it is in history. View values are not followed.");
        }
        requests.extend(goal.into_iter().flat_map(|clock| [Request::Pause, Request::Seek(clock)]));
    }
}

/// With no more than three digits after any number's point.
fn shortened(text: &str) -> String {
    let mut decimals = None;
    let is_kept = |&letter: &char| {
        decimals =
            if letter == '.' { Some(0) } else { decimals.filter(|_| letter.is_ascii_digit()).map(|count| count + 1) };
        decimals <= Some(3)
    };
    text.chars().filter(is_kept).collect()
}

/// Draws a number over the clocks, with a line at `now`. Returns the clock that is clicked.
fn plot(ui: &mut Ui, points: &[(u64, f64)], now: u64) -> Option<u64> {
    let (area, response) = ui.allocate_exact_size(vec2(ui.available_width(), 90.0), Sense::click());
    let (painter, font) = (ui.painter_at(area), FontId::monospace(10.0));
    painter.rect_filled(area, 0.0, Color32::BLACK);
    let finite = || points.iter().filter(|(_, number)| number.is_finite());
    let (first, last) = (finite().next()?.0, finite().next_back()?.0);
    let (low, high) = finite().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it.1), high.max(it.1)));
    let (inner, clocks) = (area.shrink(4.0), (last - first).max(1) as f32);
    let x = |clock: u64| inner.left() + inner.width() * clock.saturating_sub(first) as f32 / clocks;
    let y = |number: f64| {
        inner.bottom() - inner.height() * if high > low { ((number - low) / (high - low)) as f32 } else { 0.5 }
    };
    painter.vline(x(now), area.y_range(), Stroke::new(1.0, Color32::ORANGE));
    painter.add(Shape::line(
        finite().map(|&(clock, number)| pos2(x(clock), y(number))).collect(),
        Stroke::new(1.5, Color32::LIGHT_GREEN),
    ));
    painter.text(inner.left_top(), Align2::LEFT_TOP, format!("{high:.4}"), font.clone(), Color32::LIGHT_GRAY);
    painter.text(inner.left_bottom(), Align2::LEFT_BOTTOM, format!("{low:.4}"), font, Color32::LIGHT_GRAY);
    let pointed = first + ((response.hover_pos()?.x - inner.left()) / inner.width() * clocks).round().max(0.0) as u64;
    let &(clock, number) = finite().min_by_key(|(clock, _)| clock.abs_diff(pointed))?;
    response.on_hover_text_at_pointer(format!("clock {clock}: {number}")).clicked().then_some(clock)
}
