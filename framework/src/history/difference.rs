//! Where two states of one game differ, down to the object and the field.

use std::collections::BTreeMap;

use rmpv::Value;

use super::{SavedGame, SavedScene, describe};
use crate::codec::{self, MAX_DEPTH};
use crate::error::printable;
use crate::{ObjectId, random};

/// For each kind of difference.
const SHOWN: usize = 3;

fn read(mut bytes: &[u8]) -> Option<Value> {
    rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_DEPTH).ok().filter(|_| bytes.is_empty())
}

/// A hash map or set is saved in another order each time, and a set looks like any list. So order is left
/// out; where it matters, it shows in what the system posts.
pub(crate) fn hash_in_any_order(value: &Value) -> u64 {
    let sum = |hashes: &mut dyn Iterator<Item = u64>| random::derive(1, hashes.fold(0, u64::wrapping_add));
    match value {
        Value::Array(items) => sum(&mut items.iter().map(hash_in_any_order)),
        Value::Map(entries) => sum(&mut entries
            .iter()
            .map(|(key, value)| random::derive(hash_in_any_order(key), hash_in_any_order(value)))),
        Value::Binary(bytes) => read(bytes).map_or_else(|| codec::hash(0, bytes), |inner| hash_in_any_order(&inner)),
        Value::String(text) => codec::hash(0, text.as_bytes()),
        Value::Integer(number) => codec::hash(0, &(number.as_u64(), number.as_i64())),
        other => codec::hash(0, &(other.as_bool(), other.as_f64())),
    }
}

/// The way to the first field in which two values differ, and what each has there.
fn narrow(one: Option<&Value>, other: Option<&Value>) -> Option<(String, [String; 2])> {
    let within = |step: String, found: Option<(String, _)>| found.map(|(rest, sides)| (step + &rest, sides));
    match (one, other) {
        (Some(Value::Array(one)), Some(Value::Array(other))) => {
            (0..one.len().max(other.len())).find_map(|at| within(format!("[{at}]"), narrow(one.get(at), other.get(at))))
        }
        (Some(Value::Map(one)), Some(Value::Map(other))) => {
            let [one, other] = [one, other].map(|entries| {
                let name = |key: &Value| key.as_str().map_or_else(|| key.to_string(), String::from);
                entries.iter().map(|(key, value)| (name(key), value)).collect::<BTreeMap<_, _>>()
            });
            let mut keys = one.keys().chain(other.keys());
            keys.find_map(|key| within(format!(".{key}"), narrow(one.get(key).copied(), other.get(key).copied())))
        }
        (Some(Value::F32(one)), Some(Value::F32(other))) if one.to_bits() == other.to_bits() => None,
        (Some(Value::F64(one)), Some(Value::F64(other))) if one.to_bits() == other.to_bits() => None,
        (one, other) if one == other && one.is_none_or(|one| !one.is_f64() && !one.is_f32()) => None,
        (one, other) => {
            Some((String::new(), [one, other].map(|it| it.map_or("missing".into(), |it| describe(Some(it))))))
        }
    }
}

type ById = BTreeMap<ObjectId, Value>;

/// A list of which each item starts with its slot, and ends with its data.
fn by_id(bytes: &[u8], id_of: impl Fn(&[Value]) -> Option<ObjectId>) -> ById {
    let Some(Value::Array(items)) = read(bytes) else { return ById::new() };
    items.iter().filter_map(Value::as_array).filter_map(|item| Some((id_of(item)?, item.last()?.clone()))).collect()
}

/// A line for each of the first few differences. `sides` say which game is which, as in "at first". Values for which
/// `is_view` holds are left out.
pub(crate) fn difference(games: [&SavedGame; 2], sides: [&str; 2], is_view: impl Fn(&str) -> bool) -> Vec<String> {
    let names = games.map(|game| game.stack.iter().map(|stage| &*stage.name).collect::<Vec<_>>().join(", "));
    if names[0] != names[1] {
        return vec![format!("the scenes are `{}` {} and `{}` {}", names[0], sides[0], names[1], sides[1])];
    }
    let pairs = games[0].stack.iter().zip(&games[1].stack);
    pairs
        .flat_map(|(one, other)| of_scenes([&one.snapshot, &other.snapshot], sides, &is_view))
        .map(|it| printable(&it))
        .collect()
}

fn of_scenes(scenes: [&SavedScene; 2], sides: [&str; 2], is_view: &dyn Fn(&str) -> bool) -> Vec<String> {
    let objects = scenes.map(|scene| scene.state.objects().map(|(_, id, name)| (id, name)).collect::<BTreeMap<_, _>>());
    let call = |id: ObjectId| match objects.iter().find_map(|objects| *objects.get(&id)?) {
        Some(name) => format!("object `{name}`"),
        None if id == ObjectId::SCENE => "the scene".into(),
        None => format!("object {id}"),
    };
    let mut lines = Vec::new();
    for (own, other, side) in [(0, 1, sides[0]), (1, 0, sides[1])] {
        let alone = objects[own].keys().filter(|id| !objects[other].contains_key(id));
        lines.extend(alone.take(SHOWN).map(|&id| format!("{} exists only {side}", call(id))));
    }
    let tell = |what: &str, whose: &str, (way, [one, other]): (String, [String; 2])| {
        format!("`{what}{way}` of {whose} is {one} {} and {other} {}", sides[0], sides[1])
    };
    let compare = |what: &str, [one, other]: [ById; 2], lines: &mut Vec<String>| {
        let is_in_both =
            |id: &&ObjectId| **id == ObjectId::SCENE || objects.iter().all(|objects| objects.contains_key(id));
        let ids = one.keys().chain(other.keys().filter(|id| !one.contains_key(id))).filter(is_in_both);
        let mut found = ids.filter_map(|id| Some((*id, narrow(one.get(id), other.get(id))?)));
        lines.extend(found.by_ref().take(SHOWN).map(|(id, found)| tell(what, &call(id), found)));
        lines.extend(
            Some(found.count()).filter(|more| *more > 0).map(|more| format!("`{what}` differs in {more} more objects")),
        );
    };

    let ids = scenes.map(|scene| {
        scene
            .state
            .objects()
            .map(|(slot, id, _)| (u64::from(slot), id))
            .chain([(0, ObjectId::SCENE)])
            .collect::<BTreeMap<_, _>>()
    });
    let values =
        scenes.map(|scene| scene.state.values().filter(|(name, _)| !is_view(name)).collect::<BTreeMap<_, _>>());
    for name in values[0].keys().chain(values[1].keys().filter(|name| !values[0].contains_key(*name))) {
        let column = |side: usize| {
            by_id(values[side].get(name).unwrap_or(&&[][..]), |item| ids[side].get(&item.first()?.as_u64()?).copied())
        };
        compare(name, [0, 1].map(column), &mut lines);
    }
    for (name, one) in scenes[0].clock_systems() {
        let Some((one, other)) = one.zip(scenes[1].clock_systems().find(|it| it.0 == name).and_then(|it| it.1)) else {
            continue;
        };
        compare(
            name,
            [one, other].map(|it| by_id(it.objects.bytes(), |item| item.get(1)?.as_u64().map(ObjectId))),
            &mut lines,
        );
        let [one, other] = [one, other].map(|it| read(it.state.bytes()));
        if one.as_ref().map(hash_in_any_order) != other.as_ref().map(hash_in_any_order) {
            lines.extend(
                narrow(one.as_ref(), other.as_ref()).map(|found| tell("state", &format!("system `{name}`"), found)),
            );
        }
    }
    lines
}
