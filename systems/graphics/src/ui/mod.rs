//! The `ui` system: it lays out each [`Ui`], paints it for graphics, and works its controls. It needs no GPU.
//!
//! The `input` system decides what the interface takes, by the claims that this posts, and passes that on.

mod controls;
mod focus;
mod paint;
mod screen;
mod sheet;
mod theme;
mod typing;

use std::sync::Arc;

use parking_lot::Mutex;
use purlin::prelude::*;
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::plumbing::{UiClaims, UiInput};
use purlin_interfaces::{Buffers, Position, Ui, UiEvent, Viewpoint, Viewport};

use crate::fonts::{FontFile, Fonts, Typesetter};
use crate::painting::{Mark, Painting};
use crate::posted::news;
use controls::{Activity, Target};
use focus::has_focus;
use screen::{Placed, Sheets, Views};
use theme::{Style, UiSettings};

/// The `ui` system. It shows the [`Ui`] of every object and of the scene, and sends [`UiEvent`]s.
pub struct UiSystem {
    settings: UiSettings,
    is_configured: bool,
    style: Style,
    typesetter: Arc<Mutex<Typesetter>>,
    sheets: Sheets,
    has_listed: bool,
    views: Views,
    /// From the bottom to the top.
    placed: Vec<Placed>,
    /// The one player of this machine, in a session.
    local: Option<u8>,
    pointer: Option<Vec2>,
    activity: Option<(Target, Activity)>,
    marks: Buffers<Vec<Mark>>,
}

impl System for UiSystem {
    const NAME: &str = "ui";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.observes_all::<Ui>().after_posters::<Ui>().sends::<UiEvent>().posts::<Painting>().posts::<UiClaims>();
        setup.receives::<UiInput>().brings("input").after("input").after("camera");
        setup.reads::<Viewpoint>().reads::<Viewport>().interpolates::<Position>();
        Ok(Self {
            settings: setup.settings::<UiSettings>()?.checked()?,
            is_configured: true,
            style: Style::default(),
            typesetter: setup.platform().module::<Fonts>()?.typesetter.clone(),
            sheets: Sheets::new(),
            has_listed: false,
            views: Views::default(),
            placed: Vec::new(),
            local: None,
            pointer: None,
            activity: None,
            marks: Buffers::default(),
        })
    }

    fn configure(&mut self, settings: &Settings) -> Result<()> {
        (self.settings, self.is_configured) = (settings.read::<UiSettings>()?.checked()?, true);
        Ok(())
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let frame = task.frame()?;
        let views = Views::of(frame.size, task);
        let is_stale =
            !views.has_areas_of(&self.views) | self.follow_style(frame.scale, task) | self.follow_sheets(task);
        self.views = views;
        let is_in_world = self.sheets.values().flat_map(|sheet| &sheet.items).any(|item| item.element.world.is_some());
        if !is_stale && !is_in_world && self.activity.is_none() && task.events::<UiInput>().next().is_none() {
            return Ok(());
        }
        self.arrange(frame.real_time, task)?;
        for (_, input) in task.events::<UiInput>() {
            self.take(input, task);
            // A mouse may report many times a frame, and moves nothing unless it drags.
            if self.activity.is_some() || !matches!(input, UiInput::Point(_)) {
                self.arrange(frame.real_time, task)?;
            }
        }
        self.paint(task);
        let claims = self.claims();
        self.typesetter.lock().is_typing = claims.is_typing || claims.is_on_field;
        if task.get(ObjectId::SCENE) != Some(&claims) {
            task.post(ObjectId::SCENE, claims);
        }
        Ok(())
    }
}

impl UiSystem {
    /// Returns whether it has changed.
    fn follow_style(&mut self, scale: f32, task: &Task<Self>) -> bool {
        let scale = scale * self.settings.scale;
        if !std::mem::take(&mut self.is_configured) && scale == self.style.scale {
            return false;
        }
        let files = self.settings.fonts.iter().map(|path| task.asset::<FontFile>(path));
        let files =
            files.filter_map(|file| file.map_err(|error| task.warn(format!("a font is not used: {error}"))).ok());
        let families = files.map(|file| self.typesetter.lock().family_of(&file)).collect();
        self.style =
            Style { theme: self.settings.theme, families, scale, is_right_to_left: self.settings.right_to_left };
        self.sheets.values_mut().for_each(|sheet| sheet.laid_out_in = None);
        true
    }

    /// Returns whether any has come, gone or changed.
    fn follow_sheets(&mut self, task: &Task<Self>) -> bool {
        let (before, local) = (self.sheets.len(), task.frame().ok().and_then(|frame| frame.status.session?.player));
        self.has_listed &= std::mem::replace(&mut self.local, local) == local;
        // In a session the other players' are on their own machines, and this one's has all the picture and all the devices.
        let is_shown = |ui: &Ui| ui.player.zip(local).is_none_or(|(whose, local)| whose == local);
        self.sheets.retain(|&id, _| task.get(id).is_some_and(is_shown));
        let mut has_changed = self.sheets.len() != before;
        for (id, ui) in news::<Ui, _>(&mut self.has_listed, task).filter(|(_, ui)| is_shown(ui)) {
            let mut ui = ui.clone();
            (ui.player, has_changed) = (ui.player.filter(|_| local.is_none()), true);
            if let Some(twice) = self.sheets.entry(id).or_default().show(ui) {
                task.warn(format!(
                    "the `Ui` of {} has the id `{twice}` twice, and only the first works",
                    task.describe(id)
                ));
            }
        }
        has_changed
    }

    fn arrange(&mut self, now: Time, task: &mut Task<Self>) -> Result<()> {
        self.carry_on(now, task);
        let typesetter = &mut *self.typesetter.lock();
        for sheet in self.sheets.values_mut() {
            sheet.lay_out(self.views.area_of(sheet.player).size(), &self.style, typesetter, task)?;
        }
        screen::place(&self.sheets, &self.views, &self.style, &mut self.placed, task);
        Ok(())
    }

    fn paint(&mut self, task: &mut Task<Self>) {
        let is_worked = |&(&id, sheet): &(&ObjectId, _)| has_focus(sheet) && !focus::is_under_a_menu(&self.sheets, id);
        let focused = self.sheets.iter().filter(is_worked).filter_map(|(&id, sheet)| Some((id, sheet.focused()?)));
        let hovered =
            self.pointer.and_then(|pointer| self.control_at(pointer)).filter(|it| !has_focus(&self.sheets[&it.sheet]));
        let active = self.activity.as_ref().and_then(|(it, _)| Some((it.sheet, self.sheets[&it.sheet].find(&it.id)?)));
        let lit: Vec<_> = focused.chain(hovered.map(|placed| (placed.sheet, placed.item))).chain(active).collect();
        let caret = if let Some((_, Activity::Typing(draft))) = &self.activity { Some(draft.caret) } else { None };
        let marks = self.marks.fill(|marks| {
            marks.clear();
            for placed in self.placed.iter().filter(|placed| !placed.shown().is_empty()) {
                let own = (placed.sheet, placed.item);
                let caret = caret.filter(|_| active == Some(own));
                paint::paint(&self.sheets[&placed.sheet], placed, lit.contains(&own), caret, &self.style, marks);
            }
        });
        task.post(ObjectId::SCENE, Painting { marks, families: self.style.families.clone() });
    }

    fn claims(&self) -> UiClaims {
        let players_of = |is_wanted: fn(&sheet::Sheet) -> bool| {
            let sheets = self.sheets.values().filter(|sheet| is_wanted(sheet) && sheet.focusable().next().is_some());
            sheets.map(|sheet| sheet.player).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        let activity = self.activity.as_ref().map(|(_, activity)| activity);
        UiClaims {
            areas: self.placed.iter().filter_map(|placed| placed.shield(&self.sheets)).collect(),
            navigating: players_of(has_focus),
            could_focus: players_of(|_| true),
            is_typing: matches!(activity, Some(Activity::Typing(_))),
            is_on_field: activity.is_none() && self.field_in_focus().is_some(),
            is_binding: matches!(activity, Some(Activity::Binding(_))),
            owner: self.activity.as_ref().and_then(|(target, _)| self.sheets.get(&target.sheet)?.player),
        }
    }
}
