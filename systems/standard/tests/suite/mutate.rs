//! Random damage that leaves enough of a file's structure for a reader to get past its first checks.

use purlin::Rng;
use rmpv::Value;

const NUMBERS: [i64; 9] = [0, 1, -1, 2, 255, 4000, i32::MAX as i64, u32::MAX as i64, i64::MAX];
const REALS: [f64; 8] = [0.0, -1.0, 1e-30, 1e6, 1e30, -1e300, f64::INFINITY, f64::NAN];
const WORDS: [&str; 14] =
    ["", "''", "{}", "[]", "[[", "true", "'$x'", "'beam'", "'../..'", "\"\\u0000é\"", "\n", "null", "nan", "inf"];

fn pick<T: Clone>(items: &[T], rng: &mut Rng) -> T {
    items[rng.below(items.len())].clone()
}

/// Changes a byte or an aligned word, or cuts the end off.
pub fn bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.below(bytes.len().max(1));
    let word = if rng.chance(0.5) {
        (pick(&NUMBERS, rng) as u32).to_le_bytes()
    } else {
        (pick(&REALS, rng) as f32).to_le_bytes()
    };
    match (rng.below(8), bytes.get_mut(at / 4 * 4..).and_then(<[u8]>::first_chunk_mut)) {
        (0, _) | (_, None) => bytes.truncate(at),
        (1..4, Some(four)) => four[at % 4] ^= 1 << rng.below(8),
        (_, Some(four)) => *four = word,
    }
}

/// Replaces a word or a number, or copies or drops a line.
pub fn text(text: &str, rng: &mut Rng) -> String {
    let is_in_word = |c: char| c.is_alphanumeric() || "-._".contains(c);
    let by_lines = rng.chance(0.2);
    let mut pieces: Vec<String> =
        text.split_inclusive(|c| if by_lines { c == '\n' } else { !is_in_word(c) }).map(Into::into).collect();
    let numbers: Vec<usize> =
        (0..pieces.len()).filter(|&at| pieces[at].starts_with(|c: char| c.is_ascii_digit())).collect();
    if pieces.is_empty() {
        return pick(&WORDS, rng).into();
    }
    let (at, other) = (
        if rng.chance(0.6) && !numbers.is_empty() { pick(&numbers, rng) } else { rng.below(pieces.len()) },
        pick(&pieces, rng),
    );
    let word = match rng.below(6) {
        0 | 1 => pick(&NUMBERS, rng).to_string(),
        2 | 3 => format!("{:?}", pick(&REALS, rng)),
        4 => pick(&WORDS, rng).into(),
        _ => other.trim_end_matches(|c| !is_in_word(c)).into(),
    };
    pieces[at] = if by_lines { other.repeat(rng.below(2)) } else { word + pieces[at].trim_start_matches(is_in_word) };
    pieces.concat()
}

pub fn decode(mut bytes: &[u8]) -> Option<Value> {
    rmpv::decode::read_value(&mut bytes).ok().filter(|_| bytes.is_empty())
}

pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

/// Changes one place in MessagePack, also in MessagePack that it holds as bytes.
pub fn message(encoded: &mut Vec<u8>, rng: &mut Rng) {
    match decode(encoded).filter(|_| rng.chance(0.95)) {
        Some(mut tree) => {
            value(&mut tree, rng);
            *encoded = encode(&tree);
        }
        None => bytes(encoded, rng),
    }
}

pub fn each_leaf(tree: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    match tree {
        Value::Array(items) => items.iter_mut().for_each(|item| each_leaf(item, visit)),
        Value::Map(entries) => entries.iter_mut().for_each(|(_, value)| each_leaf(value, visit)),
        leaf => visit(leaf),
    }
}

/// As [`message`], for tables that point into each other: any number is as likely as another to change,
/// and an index often becomes one that could be right.
pub fn tables(encoded: &mut Vec<u8>, rng: &mut Rng) {
    let Some(mut tree) = decode(encoded).filter(|_| rng.chance(0.8)) else { return message(encoded, rng) };
    let is_float = rng.chance(0.35);
    let is_wanted = |leaf: &Value| matches!(leaf, Value::F32(_) | Value::F64(_)) == is_float;
    let mut count = 0;
    each_leaf(&mut tree, &mut |leaf| count += usize::from(is_wanted(leaf)));
    let mut left = rng.below(count.max(1));
    each_leaf(&mut tree, &mut |leaf| {
        if is_wanted(leaf) {
            match leaf.as_u64() {
                _ if left != 0 => {}
                Some(index) if rng.chance(0.7) => {
                    *leaf = pick(&[index ^ 1, index ^ 1 << rng.below(32), rng.below(16) as u64], rng).into()
                }
                _ => value(leaf, rng),
            }
            left = left.wrapping_sub(1);
        }
    });
    *encoded = encode(&tree);
}

fn value(tree: &mut Value, rng: &mut Rng) {
    let at = |len: usize, rng: &mut Rng| (len > 0 && rng.chance(0.93)).then(|| rng.below(len));
    match tree {
        Value::Array(items) => match at(items.len(), rng) {
            Some(at) => value(&mut items[at], rng),
            None if rng.chance(0.5) => items.extend(items.first().cloned()),
            None => _ = items.pop(),
        },
        Value::Map(entries) => match at(entries.len(), rng) {
            Some(at) => value(&mut entries[at].1, rng),
            None => _ = entries.pop(),
        },
        Value::Binary(inner) => message(inner, rng),
        Value::F32(_) | Value::F64(_) => *tree = pick(&REALS, rng).into(),
        Value::String(_) => *tree = pick(&["", "geometry", "position", "host", "main", "../../x", "/"], rng).into(),
        Value::Boolean(flag) => *flag ^= true,
        _ if rng.chance(0.1) => *tree = u64::MAX.into(),
        _ => *tree = pick(&NUMBERS, rng).into(),
    }
}
