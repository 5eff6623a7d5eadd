//! Finds definitions in source text, and hashes each with all that it is made of.
//!
//! It reads tokens and resolves no paths, so a name may stand for several definitions. All of them count,
//! which errs on the side of seeing a change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const KEYWORDS: [&str; 6] = ["struct", "enum", "union", "trait", "type", "const"];

struct Definition {
    name: String,
    file: usize,
    hash: u64,
    /// The names in it, each with whether it ends a longer path.
    mentions: BTreeSet<(String, bool)>,
}

/// For each name, a hash of its definitions and of those of all the names in them, and so on.
pub fn hash_all(sources: impl Iterator<Item = String>) -> BTreeMap<String, u64> {
    let mut all = Vec::new();
    for (file, tokens) in sources.filter_map(|text| text.parse().ok()).enumerate() {
        find(tokens, file, &mut all);
    }
    let mut named = HashMap::<&str, Vec<usize>>::new();
    all.iter().enumerate().for_each(|(at, definition)| named.entry(&definition.name).or_default().push(at));
    // A plain name that is defined in the same file means that definition.
    let meant = |user: &Definition, (name, has_path): &(String, bool)| {
        let anywhere = named.get(&**name).cloned().unwrap_or_default();
        let near: Vec<usize> = anywhere.iter().copied().filter(|&at| all[at].file == user.file).collect();
        if *has_path || near.is_empty() { anywhere } else { near }
    };
    let parts: Vec<Vec<usize>> =
        all.iter().map(|user| user.mentions.iter().flat_map(|name| meant(user, name)).collect()).collect();
    let hash = |own: &Vec<usize>| {
        let (mut is_reached, mut open, mut sum) = (vec![false; all.len()], own.clone(), 0_u64);
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut is_reached[at], true) {
                sum = sum.wrapping_add(all[at].hash);
                open.extend(&parts[at]);
            }
        }
        sum
    };
    named.iter().map(|(name, own)| (name.to_string(), hash(own))).collect()
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == wanted)
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Looks everywhere but in `impl` blocks, whose types and constants have no names of their own.
fn find(tokens: TokenStream, file: usize, all: &mut Vec<Definition>) {
    let (tokens, mut start, mut at) = (Vec::from_iter(tokens), 0, 0);
    while let Some(token) = tokens.get(at) {
        match (token, tokens.get(at + 1)) {
            (TokenTree::Ident(keyword), Some(TokenTree::Ident(name)))
                if KEYWORDS.iter().any(|known| keyword == known)
                    && name != "fn"
                    && !is_inside_an_item(&tokens[start..at]) =>
            {
                let has_body = keyword != "type" && keyword != "const";
                let is_last = |token: &TokenTree| is_punct(token, ';') || has_body && is_braces(token);
                at = tokens[at..].iter().position(is_last).map_or(tokens.len() - 1, |length| at + length);
                let (mut hasher, mut mentions) = (DefaultHasher::new(), BTreeSet::new());
                read(&tokens[start..=at], keyword == "trait", &mut hasher, &mut mentions);
                all.push(Definition { name: name.to_string(), file, hash: hasher.finish(), mentions });
            }
            (TokenTree::Group(group), _) if !is_impl(&tokens[start..at]) => find(group.stream(), file, all),
            _ => {}
        }
        at += 1;
        if is_punct(&tokens[at - 1], ';') || is_braces(&tokens[at - 1]) {
            start = at;
        }
    }
}

fn has_word(tokens: &[TokenTree], word: &str) -> bool {
    tokens.iter().any(|token| matches!(token, TokenTree::Ident(found) if found == word))
}

fn is_impl(head: &[TokenTree]) -> bool {
    has_word(head, "impl") && !has_word(head, "fn")
}

/// As `const` is in `fn f<const N: usize>` and in `*const T`.
fn is_inside_an_item(head: &[TokenTree]) -> bool {
    head.last().is_some_and(|last| ['<', ',', '*'].into_iter().any(|mark| is_punct(last, mark)))
}

/// Hashes all that may bear on a layout or a table of methods. That leaves out documentation, derives,
/// visibility and the bodies of a trait's methods.
fn read(tokens: &[TokenTree], is_trait: bool, hasher: &mut DefaultHasher, mentions: &mut BTreeSet<(String, bool)>) {
    let before = |at: usize, back: usize, mark| at.checked_sub(back).is_some_and(|at| is_punct(&tokens[at], mark));
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => {
                let mut inner = Vec::from_iter(group.stream());
                if before(at, 1, '#') && !["repr", "cfg", "cfg_attr"].into_iter().any(|word| has_word(&inner, word)) {
                    continue;
                }
                if is_trait && is_braces(token) {
                    inner.retain(|token| !is_braces(token) && !is_punct(token, ';'));
                }
                "(".hash(hasher);
                read(&inner, false, hasher, mentions);
                ")".hash(hasher);
            }
            TokenTree::Ident(word) if word == "pub" => {}
            TokenTree::Ident(name) => {
                name.to_string().hash(hasher);
                mentions.insert((name.to_string(), before(at, 1, ':') && before(at, 2, ':')));
            }
            // A comma may come or go as lines are wrapped.
            _ if is_punct(token, '#') || is_punct(token, ',') && at + 1 == tokens.len() => {}
            _ => token.to_string().hash(hasher),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "
        /// What it is.
        #[derive(Clone)] pub struct Map<const N: usize> { cells: [Cell; SIDE], #[serde(skip)] cache: other::Cache }
        enum Cell { Empty, Wall(Height) }
        type Height = u8;
        const SIDE: usize = 4;
        trait Oracle: Send { fn ask(&self, map: &Map<1>) -> u32; fn twice(&self) -> u32 { 2 } }
        impl Oracle for Map<1> { type Height = u16; const SIDE: u8 = 1; fn ask(&self) -> u32 { 1 } }
        const fn unrelated() { struct Inner(u8); }";
    const SECOND: &str = "struct Cache(Vec<u8>); struct Cell(bool);";

    #[test]
    fn a_hash_changes_with_all_that_a_type_is_made_of_and_with_nothing_else() {
        let hashes =
            |old, new| hash_all([FIRST, SECOND, "no { rust"].into_iter().map(|text| text.replacen(old, new, 1)));
        for (old, new, changed) in [
            ("What it is", "Other words", ""),
            ("derive(Clone)", "derive(Clone, Debug)", ""),
            ("Cache }", "Cache,\n}", ""),
            (" cells", " pub cells", ""),
            ("{ 2 }", "{ 3 }", ""),
            ("= u16; const SIDE: u8 = 1", "= u32; const SIDE: u8 = 2", ""),
            ("Cell(bool)", "Cell(char)", "Cell"),
            ("Inner(u8)", "Inner(i8)", "Inner"),
            ("#[derive(Clone)]", "#[repr(C)]", "Map Oracle"),
            ("Vec<u8>", "Vec<u64>", "Cache Map Oracle"),
            ("= u8", "= f32", "Cell Height Map Oracle"),
            ("= 4", "= 5", "Map Oracle SIDE"),
            ("Empty, Wall(Height)", "Wall(Height), Empty", "Cell Map Oracle"),
            ("fn ask", "fn first(&self); fn ask", "Oracle"),
            ("-> u32;", "-> f32;", "Oracle"),
        ] {
            assert!(FIRST.contains(old) || SECOND.contains(old));
            let (before, after) = (hashes("", ""), hashes(old, new));
            let differing: Vec<&str> =
                before.keys().filter(|name| before[*name] != after[*name]).map(|name| &**name).collect();
            assert_eq!(differing.join(" "), changed, "{old} to {new}");
        }
    }
}
