//! All that the game says, in each of its languages.

use purlin::prelude::*;

pub const LANGUAGE: &str = "arena.language";

/// English, and Russian. The built-in font has Cyrillic; a script that it lacks needs `fonts` in `[systems.ui]`.
const PHRASES: [[&str; 2]; 25] = [
    ["English", "Русский"],
    ["Paused", "Пауза"],
    ["Resume", "Продолжить"],
    ["Save", "Сохранить"],
    ["Load", "Загрузить"],
    ["Options", "Настройки"],
    ["Restart", "Начать заново"],
    ["Quit", "Выйти"],
    ["Language", "Язык"],
    ["Volume", "Громкость"],
    ["Bloom", "Свечение"],
    ["Lamp shadows", "Тени от огня"],
    ["Player", "Игрок"],
    ["Name", "Имя"],
    ["fire", "огонь"],
    ["build", "строить"],
    ["dash", "рывок"],
    ["Reset", "Сбросить"],
    ["Back", "Назад"],
    ["Score", "Очки"],
    ["Wave", "Волна"],
    ["Coins", "Монеты"],
    ["Game over", "Игра окончена"],
    ["Done", "Готово"],
    ["Failed", "Не удалось"],
];

/// The language that the player has chosen.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Words(usize);

impl Words {
    pub fn of<S>(task: &Task<S>) -> Self {
        Self(task.option(LANGUAGE).unwrap_or(0) % PHRASES[0].len())
    }

    /// The value of the option for the next language.
    pub fn next(self) -> usize {
        (self.0 + 1) % PHRASES[0].len()
    }

    pub fn say(self, english: &'static str) -> &'static str {
        PHRASES.iter().find(|phrase| phrase[0] == english).map_or(english, |phrase| phrase[self.0])
    }

    /// What the player has typed in the options, or else a number.
    pub fn name_of<S>(self, player: u8, task: &Task<S>) -> String {
        let typed = task.option::<String>(&name_option(player)).filter(|name| !name.is_empty());
        typed.unwrap_or_else(|| format!("{} {}", self.say("Player"), player + 1))
    }
}

pub fn name_option(player: u8) -> String {
    format!("arena.names.{player}")
}
