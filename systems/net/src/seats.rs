//! Who has which player's number.

use std::collections::BTreeMap;
use std::time::Instant;

use purlin::Result;
use purlin::session::Presence;

use crate::limits::SEAT_KEPT;
use crate::protocol::Token;
use crate::security::random_token;
use crate::transport::LinkId;

struct Seat {
    token: Token,
    /// Its link, or since when it has had none. The host's own has neither.
    link: Option<LinkId>,
    lost: Option<Instant>,
    /// What the game has last heard of it.
    told: Option<Presence>,
}

pub struct Seats {
    taken: BTreeMap<u8, Seat>,
    count: u8,
    /// For the game.
    pub news: Vec<Presence>,
}

impl Seats {
    pub fn new(count: u8, host_plays: bool) -> Result<Self> {
        let mut seats = Self { taken: BTreeMap::new(), count, news: Vec::new() };
        if host_plays {
            seats.taken.insert(0, Seat { token: random_token()?, link: None, lost: None, told: None });
            seats.arrive(0);
        }
        Ok(seats)
    }

    /// How many players the game has now.
    pub fn present(&self) -> usize {
        self.taken
            .values()
            .filter(|seat| matches!(seat.told, Some(Presence::Joined(_) | Presence::Returned(_))))
            .count()
    }

    /// The link that has the seat of this token. The host may not have noticed yet that it is dead.
    pub fn holder(&self, token: Token) -> Option<LinkId> {
        self.taken.values().find(|seat| seat.token == token)?.link
    }

    /// The lost seat of this token, or else the first free one, or else the one that has been lost the longest.
    pub fn take(&mut self, token: Option<Token>, link: LinkId) -> Result<Option<(u8, Token)>> {
        if let Some((&player, seat)) =
            self.taken.iter_mut().find(|(_, seat)| Some(seat.token) == token && seat.lost.is_some())
        {
            (seat.link, seat.lost) = (Some(link), None);
            return Ok(Some((player, seat.token)));
        }
        let longest_lost = || self.taken.iter().filter_map(|(&player, seat)| Some((seat.lost?, player))).min();
        let free = (0..self.count).find(|player| !self.taken.contains_key(player));
        let Some(player) = free.or_else(|| Some(longest_lost()?.1)) else { return Ok(None) };
        self.leave(player);
        let token = random_token()?;
        self.taken.insert(player, Seat { token, link: Some(link), lost: None, told: None });
        Ok(Some((player, token)))
    }

    fn tell(&mut self, player: u8, news: impl FnOnce(Option<Presence>) -> Option<Presence>) {
        if let Some(seat) = self.taken.get_mut(&player)
            && let Some(presence) = news(seat.told)
        {
            self.news.push(*seat.told.insert(presence));
        }
    }

    /// Its machine has the game.
    pub fn arrive(&mut self, player: u8) {
        self.tell(player, |told| {
            Some(if told.is_some() { Presence::Returned(player) } else { Presence::Joined(player) })
        });
    }

    pub fn lose(&mut self, player: u8, now: Instant) {
        self.tell(player, |told| told.and(Some(Presence::Lost(player))).filter(|&lost| Some(lost) != told));
        self.taken.get_mut(&player).into_iter().for_each(|seat| (seat.link, seat.lost) = (None, Some(now)));
    }

    pub fn leave(&mut self, player: u8) {
        self.tell(player, |told| told.and(Some(Presence::Left(player))));
        self.taken.remove(&player);
    }

    /// Gives up on those who have been lost for too long.
    pub fn expire(&mut self, now: Instant) {
        while let Some((&player, _)) =
            self.taken.iter().find(|(_, seat)| seat.lost.is_some_and(|since| now - since > SEAT_KEPT))
        {
            self.leave(player);
        }
    }
}
