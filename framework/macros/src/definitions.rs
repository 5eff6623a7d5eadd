//! Finds definitions in source text, and hashes each with all that it is made of.
//!
//! It reads tokens and resolves no paths, so a name may stand for several definitions. All of them count,
//! which errs on the side of seeing a change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::sources::Crate;

const KEYWORDS: [&str; 6] = ["struct", "enum", "union", "trait", "type", "const"];

struct Definition {
    name: String,
    /// Its crate's place.
    home: usize,
    hash: u64,
    /// The names in it.
    mentions: BTreeSet<String>,
}

/// For each name in each crate, a hash of its definitions and of those of all the names in them, and so on.
pub fn hash_all(crates: &[Crate]) -> BTreeMap<String, u64> {
    let mut all = Vec::new();
    for (home, found) in crates.iter().enumerate() {
        found.files.iter().filter_map(|text| text.parse().ok()).for_each(|tokens| find(tokens, home, &mut all));
    }
    let mut named = HashMap::<&str, Vec<usize>>::new();
    all.iter().enumerate().for_each(|(at, definition)| named.entry(&definition.name).or_default().push(at));
    let parts_of = |user: &Definition| {
        let anywhere = user.mentions.iter().filter_map(|name| named.get(&**name)).flatten().copied();
        anywhere.filter(|&at| crates[user.home].sees.contains(&all[at].home)).collect()
    };
    let (parts, mut hashes): (Vec<Vec<usize>>, _) = (all.iter().map(parts_of).collect(), BTreeMap::<_, u64>::new());
    for (first, definition) in all.iter().enumerate() {
        let sum = hashes.entry(format!("{}::{}", crates[definition.home].name, definition.name)).or_default();
        let (mut reached, mut open) = (BTreeSet::new(), vec![first]);
        while let Some(at) = open.pop() {
            if reached.insert(at) {
                *sum = sum.wrapping_add(all[at].hash);
                open.extend(&parts[at]);
            }
        }
    }
    hashes
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == wanted)
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Looks everywhere but in `impl` blocks, whose types and constants have no names of their own.
fn find(tokens: TokenStream, home: usize, all: &mut Vec<Definition>) {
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
                read(&tokens[start..=at], &keyword.to_string(), &mut hasher, &mut mentions);
                all.push(Definition { name: name.to_string(), home, hash: hasher.finish(), mentions });
            }
            // `use path::Old as New` defines a name too.
            (TokenTree::Ident(word), Some(TokenTree::Ident(new)))
                if word == "as" && at > 0 && new.to_string().starts_with(char::is_uppercase) =>
            {
                let mentions = BTreeSet::from([tokens[at - 1].to_string()]);
                let ends_a_use = tokens.get(at + 2).is_none_or(|next| is_punct(next, ';') || is_punct(next, ','));
                all.extend(ends_a_use.then(|| Definition { name: new.to_string(), home, hash: 0, mentions }));
            }
            (TokenTree::Group(group), _) if !is_impl(&tokens[start..at]) => find(group.stream(), home, all),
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
fn read(tokens: &[TokenTree], kind: &str, hasher: &mut DefaultHasher, mentions: &mut BTreeSet<String>) {
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => {
                let mut inner = Vec::from_iter(group.stream());
                if at > 0
                    && is_punct(&tokens[at - 1], '#')
                    && !["repr", "cfg", "cfg_attr"].into_iter().any(|word| has_word(&inner, word))
                {
                    continue;
                }
                if kind == "trait" && is_braces(token) {
                    inner.retain(|token| !is_braces(token) && !is_punct(token, ';'));
                }
                "(".hash(hasher);
                read(&inner, if kind == "enum" && is_braces(token) { "variants" } else { "" }, hasher, mentions);
                ")".hash(hasher);
            }
            TokenTree::Ident(word) if word == "pub" => {}
            TokenTree::Ident(name) => {
                name.to_string().hash(hasher);
                // A variant's own name stands for nothing else.
                if kind != "variants"
                    || tokens[..at]
                        .iter()
                        .rev()
                        .take_while(|token| !is_punct(token, ','))
                        .any(|token| is_punct(token, '='))
                {
                    mentions.insert(name.to_string());
                }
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
        #[derive(Clone)] pub struct Map<const N: usize> { cells: [Cell; SIDE], #[serde(skip)] cache: Kept }
        use other::{Cache as Kept, Other};
        enum Cell { Inner, Wall(Height) }
        type Height = u8;
        const SIDE: usize = 4;
        trait Oracle: Send { fn ask(&self, map: &Map<1>) -> u32; fn twice(&self) -> u32 { 2 } }
        impl Oracle for Map<1> { type Height = u16; const SIDE: u8 = 1; fn ask(&self) -> u32 { 1 } }
        const fn unrelated() { struct Inner(u8); }";
    const SECOND: &str = "struct Cache(Vec<u8>, Height); struct Other;";

    #[test]
    fn a_hash_changes_with_all_that_a_type_is_made_of_and_with_nothing_else() {
        let hashes = |old, new| {
            let of = |name: &str, text: &str, sees: &[usize]| Crate {
                name: name.into(),
                files: vec![text.replacen(old, new, 1), "no { rust".into()],
                sees: sees.iter().copied().collect(),
            };
            hash_all(&[of("other", SECOND, &[0]), of("game", FIRST, &[0, 1])])
        };
        for (old, new, changed) in [
            ("What it is", "Other words", ""),
            ("derive(Clone)", "derive(Clone, Debug)", ""),
            ("Kept }", "Kept,\n}", ""),
            (" cells", " pub cells", ""),
            ("{ 2 }", "{ 3 }", ""),
            ("= u16; const SIDE: u8 = 1", "= u32; const SIDE: u8 = 2", ""),
            ("Inner(u8)", "Inner(i8)", "Inner"),
            ("#[derive(Clone)]", "#[repr(C)]", "Map Oracle"),
            ("Vec<u8>", "Vec<u64>", "Kept Map Oracle Cache"),
            ("= u8", "= f32", "Cell Height Map Oracle"),
            ("= 4", "= 5", "Map Oracle SIDE"),
            ("Inner, Wall(Height)", "Wall(Height), Inner", "Cell Map Oracle"),
            ("fn ask", "fn first(&self); fn ask", "Oracle"),
            ("-> u32;", "-> f32;", "Oracle"),
        ] {
            assert!(FIRST.contains(old) || SECOND.contains(old));
            let (before, after) = (hashes("", ""), hashes(old, new));
            let differing: Vec<&str> = before
                .keys()
                .filter(|name| before[*name] != after[*name])
                .filter_map(|name| name.rsplit("::").next())
                .collect();
            assert_eq!(differing.join(" "), changed, "{old} to {new}");
        }
    }
}
