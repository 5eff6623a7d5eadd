//! The screen to host or join, and the menu of a match. It is a frame system, so it is each machine's own.

use purlin::prelude::*;
use purlin::session::SessionStatus;
use purlin_interfaces::{Action, Align, Element, Ui, UiChange, UiEvent};
use purlin_standard::net::{HostOptions, JoinOptions, NetNotice, NetRequest};

/// The options of the player's, so that they are there the next time. The passphrase is not kept.
const ADDRESS: &str = "address";
const FIRST_ADDRESS: &str = "127.0.0.1:7777";

#[derive(Default)]
pub struct Lobby {
    is_open: bool,
    has_window: bool,
    passphrase: String,
    /// The last news of the session.
    notice: String,
}

impl System for Lobby {
    const NAME: &str = "lobby";
    const TIMING: Timing = Timing::BeforeClocks;
    type Object = ();

    fn start(setup: &mut Setup) -> Result<Self> {
        setup.receives::<Action>().receives_all::<UiEvent>().receives::<NetNotice>().sends::<NetRequest>();
        setup.posts::<Ui>().brings("ui").after("ui");
        let has_window = setup.platform().window().is_some() && !setup.platform().is_replaying();
        Ok(Self { has_window, ..Self::default() })
    }

    fn update(&mut self, task: &mut Task<Self>) -> Result<()> {
        let (frame, was_open) = (task.frame()?, self.is_open);
        let session = frame.status.session;
        self.is_open |= frame.number == 0 && self.has_window && session.is_none();
        self.is_open ^= task.events::<Action>().any(|(_, action)| action.is("menu"));
        for (_, event) in task.events::<UiEvent>() {
            self.act(event, task);
        }
        for (_, notice) in task.events::<NetNotice>() {
            self.is_open = !matches!(notice, NetNotice::Hosting(_) | NetNotice::Joined(_));
            self.notice = notice.to_string();
        }
        // A session takes no notice of these.
        if was_open != self.is_open {
            task.request(if self.is_open { Request::Pause } else { Request::Resume });
        }
        let (id, ui) = (ObjectId::named("lobby"), self.is_open.then(|| self.screen(session, task)));
        if task.get(id) != ui.as_ref() {
            match ui {
                Some(ui) => task.post(id, ui),
                None => task.clear::<Ui>(id),
            }
        }
        Ok(())
    }
}

fn address(task: &Task<Lobby>) -> String {
    task.option(ADDRESS).unwrap_or_else(|| FIRST_ADDRESS.into())
}

impl Lobby {
    fn act(&mut self, UiEvent { id, change, .. }: &UiEvent, task: &mut Task<Self>) {
        let address = address(task);
        match (&**id, change) {
            (ADDRESS, UiChange::Edited(text)) => task.set_option(ADDRESS, text),
            ("passphrase", UiChange::Edited(text)) => self.passphrase.clone_from(text),
            ("Play", _) => self.is_open = false,
            ("Host", _) => task.send(
                ObjectId::SCENE,
                NetRequest::from(HostOptions::at(address.trim()).passphrase(self.passphrase.trim())),
            ),
            ("Join" | "Watch", _) => {
                let join = JoinOptions::at(address.trim()).passphrase(self.passphrase.trim());
                task.send(ObjectId::SCENE, NetRequest::from(if id == "Watch" { join.spectate() } else { join }));
                self.notice = format!("joining {address}");
            }
            ("Leave", _) => task.send(ObjectId::SCENE, NetRequest::Leave),
            ("New match", _) => [Request::Restart, Request::Resume].into_iter().for_each(|it| task.request(it)),
            ("Quit", _) => task.request(Request::Exit),
            _ => {}
        }
    }

    fn screen(&self, session: Option<SessionStatus>, task: &Task<Self>) -> Ui {
        let button = |label| Element::button(label, label);
        let field = |label, id, text: &str| {
            Element::row([Element::text(label).grow(), Element::text_field(id, text).width(250.0)])
        };
        let mut rows = vec![Element::text("Soccer").font_size(30.0).align(Align::Center), button("Play")];
        rows.extend(session.is_none_or(|session| session.is_host).then(|| button("New match")));
        match session {
            Some(_) => rows.push(button("Leave")),
            None => rows.extend([
                field("Address", ADDRESS, &address(task)),
                field("Passphrase", "passphrase", &self.passphrase),
                Element::row(["Host", "Join", "Watch"].map(|label| button(label).grow())),
            ]),
        }
        rows.push(button("Quit"));
        rows.extend(
            (!self.notice.is_empty()).then(|| Element::text(&self.notice).font_size(15.0).color([1.0, 0.8, 0.3, 1.0])),
        );
        Ui::menu([Element::panel(rows).width(420.0).at([0.5, 0.5], [0.0, 0.0])])
    }
}
