//! What the monitor shows, and its controls.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use egui::{CollapsingHeader, Color32, Rect, Sense, Ui, pos2, vec2};
use purlin::prelude::*;
use purlin::{Frame, Insight, Status};

use super::objects::Objects;
use super::time_bar::TimeBar;

const HISTORY: usize = 200;
/// Figures are means over this long, and the timeline is of the slowest frame in it, so that both can be read.
const REFRESH: Time = Time::from_millis(400);
/// Plots by the start of their names. The rest come last.
const SECTIONS: [(&str, &str); 3] =
    [("Systems, work in ms a frame", "work_ms."), ("Changes a frame", "changes."), ("Caches", "streamer.")];

#[derive(Default)]
pub(super) struct Panel {
    frames: VecDeque<f32>,
    latest: Arc<Insight>,
    /// What is shown, and the frames since.
    slowest: Arc<Insight>,
    means: BTreeMap<String, f64>,
    since: Vec<Arc<Insight>>,
    shown_at: Time,
    pub objects: Objects,
    pub time_bar: TimeBar,
}

impl Panel {
    pub fn follow(&mut self, frame: &Frame) {
        let Some(insight) = &frame.insight else { return };
        self.frames.drain(..(self.frames.len() + 1).saturating_sub(HISTORY));
        self.frames.push_back(insight.busy.secs() as f32 * 1e3);
        self.latest = insight.clone();
        self.since.push(insight.clone());
        if frame.real_time - self.shown_at >= REFRESH || self.means.is_empty() {
            self.shown_at = frame.real_time;
            self.means.clear();
            for (name, figure) in self.since.iter().flat_map(|insight| &insight.figures) {
                *self.means.entry(name.clone()).or_default() += figure / self.since.len() as f64;
            }
            self.slowest = self.since.drain(..).max_by_key(|insight| insight.busy).unwrap_or_default();
        }
    }

    pub fn show(&mut self, ui: &mut Ui, status: &Status, requests: &mut Vec<Request>) {
        controls(ui, status, requests);
        if let Some(failure) = &status.failure {
            ui.colored_label(Color32::LIGHT_RED, failure);
            ui.label("The game stands before the clock that failed. Go back, or reload the code and play on.");
        }
        section(ui, "History", status.history.is_some(), |ui| self.time_bar.show(ui, status, requests));
        if self.objects.selected.is_some() {
            let selection = self.latest.selection.as_deref();
            section(ui, "Selected", true, |ui| self.objects.show_selected(ui, selection, status, requests));
        }
        section(ui, "Objects", true, |ui| self.objects.list(ui, &self.latest));
        section(ui, "Frames", true, |ui| self.frame_times(ui));
        section(ui, "Threads, in the slowest recent frame", true, |ui| super::timeline::show(ui, &self.slowest));
        for (title, prefix) in SECTIONS {
            let figures = self.means.iter().filter_map(|(name, mean)| Some((name.strip_prefix(prefix)?, *mean)));
            section(ui, title, prefix != "streamer.", |ui| table(ui, figures.filter(|(_, mean)| *mean > 0.0)));
        }
        let rest = self.means.iter().filter(|(name, _)| SECTIONS.iter().all(|(_, prefix)| !name.starts_with(prefix)));
        section(ui, "Other plots", false, |ui| table(ui, rest.map(|(name, mean)| (&**name, *mean))));
    }

    fn frame_times(&self, ui: &mut Ui) {
        let longest = self.frames.iter().copied().fold(0.0, f32::max);
        ui.label(format!(
            "mean {:.2} ms, longest {longest:.2} ms",
            self.frames.iter().sum::<f32>() / self.frames.len().max(1) as f32
        ));
        let (area, _) = ui.allocate_exact_size(vec2(ui.available_width(), 44.0), Sense::hover());
        ui.painter().rect_filled(area, 0.0, Color32::BLACK);
        let width = area.width() / HISTORY as f32;
        for (at, ms) in self.frames.iter().enumerate() {
            let (left, height) = (area.left() + at as f32 * width, area.height() * ms / longest.max(1e-3));
            let bar = Rect::from_min_size(pos2(left, area.bottom() - height), vec2(width, height));
            ui.painter().rect_filled(bar, 0.0, if *ms > 1e3 / 60.0 { Color32::ORANGE } else { Color32::LIGHT_GREEN });
        }
    }
}

fn controls(ui: &mut Ui, status: &Status, requests: &mut Vec<Request>) {
    ui.horizontal(|ui| {
        let mut button =
            |ui: &mut Ui, label: &str, request| requests.extend(ui.button(label).clicked().then_some(request));
        let (label, request) = if status.paused { ("Resume", Request::Resume) } else { ("Pause", Request::Pause) };
        button(ui, label, request);
        button(ui, "Step", Request::Step);
        let other = if status.mode == Mode::LockStep { Mode::FreeStep } else { Mode::LockStep };
        button(ui, &status.mode.to_string(), Request::Mode(other));
        button(ui, "−", Request::Threads((status.threads - 1).max(1)));
        ui.label(format!("{} threads", status.threads));
        button(ui, "+", Request::Threads((status.threads + 1).min(1024)));
    });
}

fn section(ui: &mut Ui, title: &str, starts_open: bool, body: impl FnOnce(&mut Ui)) {
    CollapsingHeader::new(title).default_open(starts_open).show_unindented(ui, body);
}

fn table<'a>(ui: &mut Ui, figures: impl Iterator<Item = (&'a str, f64)>) {
    egui::Grid::new("figures").striped(true).min_row_height(0.0).min_col_width(90.0).show(ui, |ui| {
        for (at, (name, figure)) in figures.enumerate() {
            ui.label(name);
            ui.monospace(match figure {
                _ if name.contains("bytes") => format!("{:.1} MB", figure / 1e6),
                ..100.0 => format!("{figure:.3}"),
                _ => format!("{figure:.0}"),
            });
            if at % 2 == 1 {
                ui.end_row();
            }
        }
    });
}
