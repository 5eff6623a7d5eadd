//! One frame's zones, as a row of bars for each thread.

use egui::ecolor::Hsva;
use egui::{Align2, Color32, FontId, Rect, Sense, Ui, pos2, vec2};
use purlin::{Insight, Stretch, Time};

const ROW: f32 = 13.0;
const MAX_DEPTH: usize = 4;
const NAMES: f32 = 70.0;

pub(super) fn show(ui: &mut Ui, insight: &Insight) {
    let font = FontId::proportional(10.0);
    ui.label(format!("{:.2} ms", insight.busy.secs() * 1e3));
    for zones in insight.zones.chunk_by(|a, b| a.thread == b.thread) {
        let nested = nest(zones);
        let rows = nested.iter().map(|(depth, _)| depth + 1).max().unwrap_or(1);
        let (area, response) = ui.allocate_exact_size(vec2(ui.available_width(), rows as f32 * ROW), Sense::hover());
        let (painter, lane) = (ui.painter_at(area), area.with_min_x(area.left() + NAMES));
        painter.text(area.left_top(), Align2::LEFT_TOP, &zones[0].thread, font.clone(), Color32::LIGHT_GRAY);
        painter.rect_filled(lane, 0.0, Color32::BLACK);
        // The GPU's times come back late, so they are shown from their own start.
        let origin = if zones[0].thread == "GPU" { zones[0].time.start } else { Time::ZERO };
        let x = |time: Time| {
            lane.left() + lane.width() * ((time - origin).secs() / insight.busy.secs().max(1e-6)).clamp(0.0, 1.0) as f32
        };
        for (depth, Stretch { name, time, .. }) in nested.into_iter().filter(|(_, zone)| zone.time.end > origin) {
            let size = vec2((x(time.end) - x(time.start)).max(1.0), ROW - 1.0);
            let bar = Rect::from_min_size(pos2(x(time.start), lane.top() + depth as f32 * ROW), size);
            painter.rect_filled(bar, 0.0, colour(name));
            if bar.width() > 20.0 {
                painter.with_clip_rect(bar).text(
                    bar.left_center() + vec2(2.0, 0.0),
                    Align2::LEFT_CENTER,
                    name,
                    font.clone(),
                    Color32::BLACK,
                );
            }
            if response.hover_pos().is_some_and(|pointer| bar.contains(pointer)) {
                response
                    .clone()
                    .on_hover_text_at_pointer(format!("{name}: {:.3} ms", (time.end - time.start).secs() * 1e3));
            }
        }
    }
}

/// Each zone that is not too deep, with the number of zones around it.
fn nest(zones: &[Stretch]) -> Vec<(usize, &Stretch)> {
    let mut ends = Vec::new();
    let nested = zones.iter().map(|zone| {
        ends.retain(|&end| end > zone.time.start);
        ends.push(zone.time.end);
        (ends.len() - 1, zone)
    });
    nested.filter(|(depth, _)| *depth < MAX_DEPTH).collect()
}

/// A system and its subtasks share one.
fn colour(name: &str) -> Color32 {
    let hash =
        name.bytes().take_while(|&byte| byte != b' ').fold(0_u8, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte));
    Hsva::new(f32::from(hash) / 256.0, 0.6, 0.75, 1.0).into()
}
