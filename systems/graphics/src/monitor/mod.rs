//! The monitor: a panel over the picture, on F1, that shows what the engine does and steers it.
//! It outlives scenes, and the scene on top works it.

mod objects;
mod panel;
mod time_bar;
mod timeline;

use purlin::prelude::*;
use purlin::{Frame, Key, MouseButton, RequestOutcome, WindowEvent};
use purlin_interfaces::Shield;
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::plumbing::Covered;

use crate::Graphics;
use crate::canvas::Target;
use crate::gpu::Renderer;
use crate::pick::Finder;
use crate::upload::Maker;
use panel::Panel;

/// In logical pixels.
const WIDTH: f32 = 440.0;

/// The setting `monitor`.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Availability {
    /// Until F1 is pressed.
    #[default]
    Closed,
    Open,
    Never,
}

pub(crate) struct Monitor {
    is_open: bool,
    /// Whether it has opened for the failure that the game is held at.
    shows_failure: bool,
    context: egui::Context,
    painter: egui_wgpu::Renderer,
    panel: Panel,
    pointer: egui::Pos2,
    scale: f32,
    shapes: Vec<egui::ClippedPrimitive>,
    /// Textures that those shapes were the last to use.
    spent: Vec<egui::TextureId>,
}

pub(crate) fn update(
    renderer: &mut Renderer,
    availability: Availability,
    finder: Finder<'_>,
    task: &mut Task<Graphics>,
) -> Result<()> {
    let frame = task.frame()?;
    if frame.is_suspended {
        return Ok(());
    }
    let was_open = renderer.monitor.as_ref().map(|monitor| monitor.is_open);
    let is_toggled = frame.events.iter().filter(|&&event| event == WindowEvent::Key(Key::F1, true)).count() % 2 == 1;
    let has_failed = frame.status.failure.is_some();
    let is_called = has_failed && renderer.monitor.as_ref().is_none_or(|monitor| !monitor.shows_failure);
    let is_open = is_called || was_open.unwrap_or(availability == Availability::Open) != is_toggled;
    let is_open = is_open && availability != Availability::Never;
    let [width, height] = frame.size.map(|side| side as f32);
    let area = Shield(Vec2::new(width - WIDTH * frame.scale, 0.0), Vec2::new(width, height));
    if is_open || was_open.is_some() {
        let monitor = renderer.monitor.get_or_insert_with(|| Monitor::new(&renderer.maker, renderer.canvas.format));
        (monitor.is_open, monitor.shows_failure) = (is_open, has_failed);
        task.events::<RequestOutcome>().for_each(|(_, outcome)| monitor.panel.time_bar.hear(outcome));
        let mut requests = Vec::from_iter((!is_open && was_open == Some(true)).then_some(Request::Examine(None)));
        if is_open {
            let marker = monitor.panel.objects.selected.and_then(|id| finder.locate(id, task));
            let clicked =
                monitor.lay_out(frame, marker, &renderer.maker, &mut requests).filter(|&pixel| !area.covers(pixel));
            let selected = &mut monitor.panel.objects.selected;
            *selected = clicked.and_then(|pixel| finder.pick(pixel, task)).or(*selected);
        }
        monitor.panel.objects.tell(is_open, &mut requests);
        requests.into_iter().for_each(|request| task.request(request));
    }
    let takes_keys = renderer.monitor.as_ref().is_some_and(|monitor| monitor.context.egui_wants_keyboard_input());
    cover(is_open.then_some(Covered { area, takes_keys }), task);
    Ok(())
}

/// Says what the monitor covers. That is the scene's shield too, unless the game has one of its own there.
fn cover<S>(covered: Option<Covered>, task: &mut Task<S>) {
    let before = task.get::<Covered>(ObjectId::SCENE).copied();
    if before == covered {
        return;
    }
    let [before, area] = [before, covered].map(|covered| covered.map(|covered| covered.area));
    let has_shield = task.get::<Shield>(ObjectId::SCENE).is_none_or(|shield| Some(*shield) == before);
    match covered {
        Some(covered) => task.post(ObjectId::SCENE, covered),
        None => task.clear::<Covered>(ObjectId::SCENE),
    }
    match area {
        _ if !has_shield => {}
        Some(area) => task.post(ObjectId::SCENE, area),
        None => task.clear::<Shield>(ObjectId::SCENE),
    }
}

impl Monitor {
    fn new(maker: &Maker, format: wgpu::TextureFormat) -> Self {
        let context = egui::Context::default();
        context.set_theme(egui::Theme::Dark);
        let painter = egui_wgpu::Renderer::new(&maker.device, format, egui_wgpu::RendererOptions::default());
        Self {
            is_open: false,
            shows_failure: false,
            context,
            painter,
            panel: Default::default(),
            pointer: Default::default(),
            scale: 1.0,
            shapes: Default::default(),
            spent: Default::default(),
        }
    }

    fn translate(&mut self, event: WindowEvent) -> Option<egui::Event> {
        let modifiers = egui::Modifiers::NONE;
        Some(match event {
            WindowEvent::Pointer(position) => {
                self.pointer = egui::Pos2::from(position) / self.scale;
                egui::Event::PointerMoved(self.pointer)
            }
            WindowEvent::Button(MouseButton::Left, pressed) => egui::Event::PointerButton {
                pos: self.pointer,
                button: egui::PointerButton::Primary,
                pressed,
                modifiers,
            },
            WindowEvent::Wheel(notches) => egui::Event::MouseWheel {
                unit: egui::MouseWheelUnit::Line,
                delta: egui::vec2(0.0, notches),
                phase: egui::TouchPhase::Move,
                source: egui::MouseWheelSource::Wheel,
                modifiers,
            },
            WindowEvent::Text(letter) => egui::Event::Text(letter.into()),
            WindowEvent::Key(key, true) | WindowEvent::Repeat(key) => {
                let key =
                    egui::Key::from_name(&format!("{key:?}")).filter(|_| self.context.egui_wants_keyboard_input())?;
                egui::Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers }
            }
            _ => return None,
        })
    }

    /// Draws a ring at the pixel `marker`, and returns the one that has been clicked.
    fn lay_out(
        &mut self,
        frame: &Frame,
        marker: Option<Vec2>,
        maker: &Maker,
        requests: &mut Vec<Request>,
    ) -> Option<Vec2> {
        self.scale = frame.scale;
        let size = frame.size.map(|side| side.max(1) as f32 / frame.scale);
        let mut input = egui::RawInput {
            screen_rect: Some(egui::Rect::from_min_size(egui::Pos2::ZERO, size.into())),
            max_texture_side: Some(maker.device.limits().max_texture_dimension_2d as usize),
            time: Some(frame.real_time.secs()),
            events: frame.events.iter().filter_map(|&event| self.translate(event)).collect(),
            ..Default::default()
        };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point = Some(self.scale);
        self.panel.follow(frame);
        let clicked = input.events.iter().rev().find_map(|event| match event {
            egui::Event::PointerButton { pos, pressed: true, .. } => Some(Vec2::new(pos.x, pos.y) * self.scale),
            _ => None,
        });
        let mut output = self.context.run_ui(input, |ui| {
            if let Some(Vec2 { x, y }) = marker.map(|pixel| pixel / self.scale) {
                ui.painter().circle_stroke(egui::pos2(x, y), 14.0, (2.0, egui::Color32::ORANGE));
            }
            let side = egui::Panel::right("monitor").resizable(false).exact_size(WIDTH);
            side.show(ui, |ui| {
                egui::ScrollArea::vertical().show(ui, |ui| self.panel.show(ui, &frame.status, requests))
            });
        });
        self.spent.drain(..).for_each(|id| self.painter.free_texture(&id));
        self.spent.extend(output.textures_delta.free.drain());
        for (id, deltas) in output.textures_delta.set.drain() {
            deltas.iter().for_each(|delta| self.painter.update_texture(&maker.device, &maker.queue, id, delta));
        }
        self.shapes = self.context.tessellate(output.shapes, self.scale);
        requests.push(Request::Examine(Some(self.panel.objects.page())));
        clicked
    }

    pub fn paint(&mut self, Maker { device, queue, .. }: &Maker, target: &Target) {
        if !self.is_open {
            return;
        }
        let screen = egui_wgpu::ScreenDescriptor { size_in_pixels: target.size, pixels_per_point: self.scale };
        let mut encoder = device.create_command_encoder(&Default::default());
        let before = self.painter.update_buffers(device, queue, &mut encoder, &self.shapes, &screen);
        let color = wgpu::RenderPassColorAttachment {
            view: target.resolved.as_ref().unwrap_or(&target.color),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store },
        };
        let pass = encoder
            .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments: &[Some(color)], ..Default::default() });
        self.painter.render(&mut pass.forget_lifetime(), &self.shapes, &screen);
        queue.submit(before.into_iter().chain([encoder.finish()]));
    }
}
