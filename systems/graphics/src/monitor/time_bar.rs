//! The monitor's controls of history.

use egui::{Button, Slider, Ui};
use purlin::prelude::*;
use purlin::{HistoryStatus, RequestOutcome, Status};

#[derive(Default)]
pub(super) struct TimeBar {
    /// How writing history out has ended.
    notice: String,
}

impl TimeBar {
    pub fn hear(&mut self, outcome: &RequestOutcome) {
        if let Request::WriteHistory(path) = &outcome.request {
            let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            self.notice = outcome.error.clone().unwrap_or_else(|| format!("written to {}", path.display()));
        }
    }

    pub fn show(&mut self, ui: &mut Ui, status: &Status, requests: &mut Vec<Request>) {
        let Some(HistoryStatus { oldest_clock, clock, latest_clock, end_clock, bytes, .. }) = status.history else {
            ui.label("No history is kept.");
            return;
        };
        let (mut goal, is_past) = (clock, status.is_in_the_past());
        ui.spacing_mut().slider_width = ui.available_width();
        ui.add(
            Slider::new(&mut goal, oldest_clock..=end_clock.max(oldest_clock + 1))
                .show_value(false)
                .smart_aim(false)
                .trailing_fill(true),
        );
        ui.horizontal(|ui| {
            let mut button = |label: &str, hint: &str, is_enabled| {
                ui.add_enabled(is_enabled, Button::new(label)).on_hover_text(hint).clicked()
            };
            if button("Reverse", "Run backwards", clock > oldest_clock) {
                requests.push(Request::Reverse);
            }
            goal -= u64::from(button("−1", "One clock back", clock > oldest_clock));
            if button("+1", "One clock forward", true) {
                requests.push(Request::Step);
            }
            if button("Play on", "Run on with the input that was recorded", status.paused) {
                requests.push(Request::Resume);
            }
            if button("Take over", "Forget what came after this clock, and play from here", is_past) {
                requests.extend([Request::TakeOver, Request::Resume]);
            }
            if button("Write recording", "Write all of history to a file that --replay plays", true) {
                let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                requests.push(Request::WriteHistory(format!("history-{now}.recording").into()));
            }
        });
        if goal != clock {
            requests.extend([Request::Pause, Request::Seek(goal)]);
        }
        let lag = if is_past { format!(", {} before the latest", latest_clock - clock) } else { String::new() };
        ui.label(format!("clock {clock}{lag}; back to {oldest_clock} in {:.0} MB", bytes as f64 / 1e6));
        if !self.notice.is_empty() {
            ui.label(&self.notice);
        }
    }
}
