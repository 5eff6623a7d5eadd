//! What the pointer, the keys and the gamepads do to controls.

use purlin::Key;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::plumbing::{UiCommand, UiInput};
use purlin_interfaces::{Element, ElementKind as Kind, UiChange, UiEvent};

use super::focus::{self, has_focus, top_sheet};
use super::screen::Placed;
use super::sheet::GUTTER;
use super::typing::{self, Draft};
use super::{UiSystem, paint};
use crate::painting::Rect;

/// How far a notch of the wheel, or a key, scrolls. In logical pixels.
const NOTCH: f32 = 48.0;
/// A binding stops waiting after this, since a gamepad has no button to spare for that.
const PATIENCE: Time = Time::from_millis(6000);
const WAITING: &str = "…";

/// An element, by what outlasts a new post of its sheet, and who works it.
#[derive(Clone, PartialEq)]
pub(super) struct Target {
    pub sheet: ObjectId,
    pub id: String,
    player: u8,
}

/// What goes on over several frames.
pub(super) enum Activity {
    /// The pointer went down on a button, which counts if it comes up there too.
    Pressing,
    /// With the value so far.
    Sliding(f32),
    /// A scroll bar, with how far under the thumb's top it is held.
    Scrolling(f32),
    Typing(Draft),
    /// Until this real time.
    Binding(Time),
}

impl UiSystem {
    pub(super) fn take(&mut self, input: &UiInput, task: &mut Task<Self>) {
        if let (UiInput::Text(_) | UiInput::Key(_), None, Some(field)) = (input, &self.activity, self.field_in_focus())
        {
            self.activate(field, task);
        }
        match *input {
            UiInput::Point(pointer) => self.point(pointer, task),
            UiInput::Down(pointer) => self.press_at(pointer, task),
            UiInput::Up(pointer) => {
                let is_held = |it: &mut (_, Activity)| {
                    matches!(it.1, Activity::Pressing | Activity::Sliding(_) | Activity::Scrolling(_))
                };
                if let Some((target, Activity::Pressing)) = self.activity.take_if(is_held)
                    && self.control_at(pointer).is_some_and(|placed| self.target(&placed) == target)
                {
                    self.activate(target, task);
                }
            }
            UiInput::Wheel(pointer, notches) => {
                let (pixels, lists) = (-notches * self.style.pixels(NOTCH), self.stack_at(pointer).collect::<Vec<_>>());
                lists.iter().any(|it| {
                    self.sheets
                        .get_mut(&it.sheet)
                        .is_some_and(|sheet| sheet.items[it.item].overflow > 0.0 && sheet.scroll_by(it.item, pixels))
                });
            }
            UiInput::Command(player, command) => self.command(player, command, task),
            UiInput::Text(letter) => self.edit(task, |draft, _| draft.insert(letter)),
            UiInput::Key(Key::Enter | Key::NumpadEnter) => self.finish(true, task),
            UiInput::Key(Key::Escape) => {
                self.edit(task, |draft, _| *draft = Draft::new(&draft.original));
                self.finish(false, task);
            }
            UiInput::Key(key @ (Key::Tab | Key::Up | Key::Down)) => {
                let player = self.activity.as_ref().map_or(0, |(target, _)| target.player);
                self.finish(false, task);
                self.command(player, UiCommand::Move(if key == Key::Up { Vec2::NEG_Y } else { Vec2::Y }), task);
            }
            UiInput::Key(key) => self.edit(task, |draft, block| draft.press(key, block)),
            UiInput::Control(ref name) => {
                if let Some((target, _)) = self.activity.take_if(|it| matches!(it.1, Activity::Binding(_))) {
                    self.change(&target, UiChange::Bound(name.clone()), task);
                }
            }
        }
    }

    /// The text field that the keyboard's player has the focus on. Typing goes straight into it.
    pub(super) fn field_in_focus(&self) -> Option<Target> {
        let sheet = top_sheet(&self.sheets, Some(0), has_focus)?;
        let element = &self.sheets[&sheet].items[self.sheets[&sheet].focused()?].element;
        (element.kind == Kind::TextField).then(|| Target { sheet, id: element.id.clone(), player: 0 })
    }

    fn element(&self, target: &Target) -> Option<&Element> {
        let sheet = self.sheets.get(&target.sheet)?;
        Some(&sheet.items[sheet.find(&target.id)?].element).filter(|element| !element.disabled)
    }

    fn target(&self, placed: &Placed) -> Target {
        let sheet = &self.sheets[&placed.sheet];
        Target {
            sheet: placed.sheet,
            id: sheet.items[placed.item].element.id.clone(),
            player: sheet.player.unwrap_or(0),
        }
    }

    fn place_of(&self, target: &Target) -> Option<Placed> {
        let item = self.sheets.get(&target.sheet)?.find(&target.id)?;
        self.placed.iter().copied().find(|placed| (placed.sheet, placed.item) == (target.sheet, item))
    }

    /// What is under a point, from the top down, in the one sheet that takes the pointer there.
    fn stack_at(&self, point: Vec2) -> impl Iterator<Item = Placed> {
        let under = self.placed.iter().rev().copied().filter(move |placed| placed.shown().contains(point));
        let top = under.clone().find(|placed| placed.shield(&self.sheets).is_some()).map(|placed| placed.sheet);
        let top = top.filter(|&sheet| !focus::is_under_a_menu(&self.sheets, sheet));
        under.filter(move |placed| Some(placed.sheet) == top)
    }

    pub(super) fn control_at(&self, point: Vec2) -> Option<Placed> {
        let top = self.stack_at(point).find(|placed| placed.shield(&self.sheets).is_some())?;
        let sheet = &self.sheets[&top.sheet];
        let own =
            std::iter::successors(Some(top.item), |&at| sheet.items[at].parent).find(|&at| sheet.is_focusable(at))?;
        self.stack_at(point).find(|placed| placed.item == own)
    }

    fn point(&mut self, pointer: Vec2, task: &mut Task<Self>) {
        self.pointer = Some(pointer);
        let held = self
            .activity
            .as_ref()
            .and_then(|(target, activity)| Some((target.clone(), self.place_of(target)?, activity)));
        match held {
            Some((target, placed, Activity::Sliding(_))) => {
                let track = paint::track_of(placed.rect);
                let along = self.style.directed(Rect::at(pointer, Vec2::ZERO), track).low.x - track.low.x;
                let share = along / track.size().x.max(1.0);
                self.slide(&target, |[least, most], _| least + (most - least) * share, task);
            }
            Some((_, placed, &Activity::Scrolling(grip))) => {
                let Some(sheet) = self.sheets.get_mut(&placed.sheet) else { return };
                let Some(thumb) = paint::thumb_of(sheet, &placed, &self.style) else { return };
                let ratio = sheet.items[placed.item].overflow / (placed.rect.size().y - thumb.size().y).max(1.0);
                sheet.scroll_by(placed.item, (pointer.y - grip - thumb.low.y) * ratio);
            }
            None => self.control_at(pointer).into_iter().for_each(|placed| self.focus_on(placed.sheet, placed.item)),
            _ => {}
        }
    }

    fn press_at(&mut self, pointer: Vec2, task: &mut Task<Self>) {
        self.finish(false, task);
        let scroll_bar = self.stack_at(pointer).find_map(|placed| {
            let thumb = paint::thumb_of(&self.sheets[&placed.sheet], &placed, &self.style)?;
            let grip = Some(pointer.y - thumb.low.y).filter(|grip| (0.0..thumb.size().y).contains(grip));
            let activity = Activity::Scrolling(grip.unwrap_or(thumb.size().y / 2.0));
            let along = self.style.directed(Rect::at(pointer, Vec2::ZERO), placed.rect).low.x;
            (along >= placed.rect.high.x - self.style.pixels(GUTTER)).then(|| (self.target(&placed), activity))
        });
        self.activity = scroll_bar.or_else(|| {
            let placed = self.control_at(pointer)?;
            self.focus_on(placed.sheet, placed.item);
            let item = &self.sheets[&placed.sheet].items[placed.item];
            let activity = match (item.element.kind, &item.text) {
                (Kind::Slider, _) => Activity::Sliding(item.element.value),
                (Kind::TextField, Some(block)) => {
                    let mut draft = Draft::new(&item.element.text);
                    draft.point_at(block, pointer.x - typing::text_corner(placed.rect, block, None, &self.style).x);
                    Activity::Typing(draft)
                }
                _ => Activity::Pressing,
            };
            Some((self.target(&placed), activity))
        });
        self.point(pointer, task);
    }

    fn focus_on(&mut self, sheet: ObjectId, item: usize) {
        self.sheets.entry(sheet).and_modify(|sheet| sheet.focus = Some(sheet.items[item].element.id.clone()));
    }

    fn command(&mut self, player: u8, command: UiCommand, task: &mut Task<Self>) {
        if let Some((_, Activity::Typing(_))) = self.activity.as_ref().filter(|(target, _)| target.player == player) {
            return match command {
                UiCommand::Move(way) => self.edit(task, |draft, _| draft.steer(way)),
                _ => self.finish(command == UiCommand::Accept, task),
            };
        }
        let active = top_sheet(&self.sheets, Some(player), has_focus);
        let Some(id) = active.or_else(|| top_sheet(&self.sheets, Some(player), |_| command == UiCommand::Focus)) else {
            return;
        };
        let Some((sheet, item)) = self.sheets.get_mut(&id).and_then(|sheet| sheet.focused().map(|item| (sheet, item)))
        else {
            return;
        };
        let (kind, target) =
            (sheet.items[item].element.kind, Target { sheet: id, id: sheet.items[item].element.id.clone(), player });
        // The pointer lights nothing up until it moves again.
        self.pointer = None;
        let next = match command {
            UiCommand::Focus if !sheet.is_menu => return sheet.is_entered ^= true,
            UiCommand::Focus => sheet.focusable().find(|&at| at > item).or_else(|| sheet.focusable().next()),
            UiCommand::Accept => {
                sheet.is_entered &= kind != Kind::Button;
                return self.activate(target, task);
            }
            UiCommand::Move(way) if kind == Kind::Slider && way.x != 0.0 => {
                let element = &sheet.items[item].element;
                let step =
                    element.step.filter(|&step| step > 0.0).unwrap_or((element.range[1] - element.range[0]) / 20.0);
                let step = if self.style.is_right_to_left { -step } else { step };
                return self.slide(&target, |_, value| value + step * way.x, task);
            }
            UiCommand::Move(way) if kind == Kind::List && sheet.scroll_by(item, way.y * self.style.pixels(NOTCH)) => {
                None
            }
            UiCommand::Move(way) => {
                focus::next(sheet, self.placed.iter().filter(|placed| placed.sheet == id), item, way)
            }
        };
        if let Some(next) = next {
            self.focus_on(id, next);
            self.reveal(id, next);
        }
    }

    /// Scrolls the lists around an item so that it shows.
    fn reveal(&mut self, id: ObjectId, item: usize) {
        let rect_of =
            |item| self.placed.iter().find(|placed| (placed.sheet, placed.item) == (id, item)).map(|it| it.rect);
        let (Some(sheet), Some(mut rect)) = (self.sheets.get_mut(&id), rect_of(item)) else { return };
        for (list, window) in
            sheet.lists_around(item).filter_map(|list| Some((list, rect_of(list)?))).collect::<Vec<_>>()
        {
            let by = (rect.high.y - window.high.y).max(0.0).min(rect.low.y - window.low.y);
            sheet.scroll_by(list, by);
            rect = rect.moved(Vec2::NEG_Y * by);
        }
    }

    fn activate(&mut self, target: Target, task: &mut Task<Self>) {
        let Some(element) = self.element(&target) else { return };
        let activity = match element.kind {
            Kind::Button => return self.change(&target, UiChange::Pressed, task),
            Kind::CheckBox => return self.change(&target, UiChange::Checked(element.value == 0.0), task),
            Kind::TextField => Activity::Typing(Draft::new(&element.text)),
            Kind::Binding => Activity::Binding(task.frame().map_or(Time::ZERO, |frame| frame.real_time) + PATIENCE),
            _ => return,
        };
        self.finish(false, task);
        self.activity = Some((target, activity));
    }

    /// `wish` gets its range and its value.
    fn slide(&mut self, target: &Target, wish: impl FnOnce([f32; 2], f32) -> f32, task: &mut Task<Self>) {
        let Some(&Element { range: range @ [least, most], value: before, step, .. }) = self.element(target) else {
            return;
        };
        let on_step = |value: f32| {
            step.filter(|&step| step > 0.0).map_or(value, |step| least + ((value - least) / step).round() * step)
        };
        let value = on_step(wish(range, before)).clamp(least, most);
        if let Some((_, Activity::Sliding(so_far))) = self.activity.as_mut().filter(|(held, _)| held == target) {
            *so_far = value;
        }
        if value != before {
            self.change(target, UiChange::Slid(value), task);
        }
    }

    fn edit(&mut self, task: &mut Task<Self>, edit: impl FnOnce(&mut Draft, &crate::fonts::Block)) {
        let Some((target, Activity::Typing(draft))) = &mut self.activity else { return };
        let item = self.sheets.get(&target.sheet).and_then(|sheet| Some(&sheet.items[sheet.find(&target.id)?]));
        let (Some(block), before) = (item.and_then(|item| item.text.as_ref()), draft.text.clone()) else { return };
        edit(draft, block);
        if draft.text != before {
            let (target, text) = (target.clone(), draft.text.clone());
            self.change(&target, UiChange::Edited(text), task);
        }
    }

    /// Ends whatever goes on.
    fn finish(&mut self, is_entered: bool, task: &mut Task<Self>) {
        match self.activity.take() {
            Some((target, Activity::Typing(draft))) if is_entered => {
                self.change(&target, UiChange::Entered(draft.text), task)
            }
            Some((target, Activity::Binding(_))) => self.show(&target, |_| {}, None),
            _ => {}
        }
    }

    /// Shows a change at once, and tells of it.
    fn change(&mut self, target: &Target, change: UiChange, task: &mut Task<Self>) {
        let apply = |element: &mut Element| match &change {
            UiChange::Slid(value) => element.value = *value,
            UiChange::Checked(is_checked) => element.value = u8::from(*is_checked).into(),
            UiChange::Edited(text) | UiChange::Bound(text) => element.text.clone_from(text),
            _ => {}
        };
        self.show(target, apply, None);
        task.send(target.sheet, UiEvent::new(&target.id, self.local.unwrap_or(target.player), change));
    }

    /// Changes an element of the sheet's own copy. A binding shows `label`, or else its text.
    fn show(&mut self, target: &Target, change: impl FnOnce(&mut Element), label: Option<&str>) {
        let Some((at, sheet)) =
            self.sheets.get_mut(&target.sheet).and_then(|sheet| Some((sheet.find(&target.id)?, sheet)))
        else {
            return;
        };
        let last = sheet.items[at].end - 1;
        let before = sheet.items[last].element.text.clone();
        change(&mut sheet.items[at].element);
        if sheet.items[at].element.kind == Kind::Binding {
            sheet.items[last].element.text = label.unwrap_or(&sheet.items[at].element.text).into();
        }
        sheet.laid_out_in.take_if(|_| sheet.items[last].element.text != before);
    }

    /// Has what goes on outlast a new post of its sheet, or ends it if its control is gone or its time is up.
    pub(super) fn carry_on(&mut self, now: Time, task: &mut Task<Self>) {
        let Some((target, activity)) = self.activity.take() else { return };
        match &activity {
            Activity::Sliding(value) => self.show(&target, |element| element.value = *value, None),
            Activity::Typing(draft) => self.show(&target, |element| element.text.clone_from(&draft.text), None),
            Activity::Binding(_) => self.show(&target, |_| {}, Some(WAITING)),
            _ => {}
        }
        let is_over = self.element(&target).is_none()
            || focus::is_under_a_menu(&self.sheets, target.sheet)
            || matches!(activity, Activity::Binding(until) if until < now);
        self.activity = Some((target, activity));
        if is_over {
            self.finish(false, task);
        }
    }
}
