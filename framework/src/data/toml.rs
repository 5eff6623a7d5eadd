//! From TOML text to [`Data`].

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Data, Entry, Kind};
use crate::error::{Error, Origin, Result, Source};

/// A key is found by a walk over its table.
const MAX_KEYS: usize = 10_000;

impl Data {
    pub fn parse(source: &Arc<Source>) -> Result<Data> {
        let place =
            |span: Range<usize>| Some(Origin { source: source.clone(), span: span.start as u32..span.end as u32 });
        let table = DeTable::parse(&source.text).map_err(|error| {
            let (span, error) = (error.span().unwrap_or(0..0), Error::new(error.message()));
            let is_disguised = |c: &char| !c.is_ascii() && (c.is_whitespace() || "‘’“”\u{200b}".contains(*c));
            let disguised = source.text.get(span.clone()).and_then(|text| text.chars().find(is_disguised));
            let help =
                |c| format!("there is a U+{:04X} here, which only looks like a plain space or quote", u32::from(c));
            disguised.into_iter().fold(error, |error, c| error.help(help(c))).at(&place(span))
        })?;
        convert(Spanned::new(0..0, DeValue::Table(table.into_inner())), &place)
    }

    /// A value as typed on a command line: TOML if it reads as TOML, and else plain text.
    pub fn parse_loose(text: &str) -> Data {
        let parsed = DeValue::parse(text).ok().and_then(|value| convert(value, &|_| None).ok());
        parsed.unwrap_or_else(|| Data::text(text))
    }
}

fn convert(value: Spanned<DeValue<'_>>, place: &impl Fn(Range<usize>) -> Option<Origin>) -> Result<Data> {
    let origin = place(value.span());
    let refuse = |message: &str| Error::new(message).at(&origin);
    let kind = match value.into_inner() {
        DeValue::Boolean(value) => Kind::Bool(value),
        DeValue::String(text) => Kind::Text(text.into()),
        DeValue::Integer(number) => {
            let fits = |number: &i128| (i128::from(i64::MIN)..=u64::MAX.into()).contains(number);
            let number = i128::from_str_radix(number.as_str(), number.radix()).ok().filter(fits);
            Kind::Integer(number.ok_or_else(|| refuse("this number does not fit in 64 bits"))?)
        }
        DeValue::Float(number) => Kind::Float(number.as_str().parse().map_err(|_| refuse("this is not a number"))?),
        DeValue::Datetime(_) => {
            return Err(refuse("a scene has no use for a date").help("put it in quotes to make it text"));
        }
        DeValue::Array(items) => Kind::List(collect(items.into_iter(), |item| convert(item, place))?),
        DeValue::Table(table) if table.len() > MAX_KEYS => {
            return Err(refuse(&format!("a table holds at most {MAX_KEYS} keys")));
        }
        DeValue::Table(table) => {
            let entry = |(key, value): (Spanned<toml::de::DeString<'_>>, _)| {
                Ok(Entry { origin: place(key.span()), key: key.into_inner().into(), value: convert(value, place)? })
            };
            Kind::Table(collect(table.into_iter(), entry)?)
        }
    };
    Ok(Data { kind, origin })
}

/// Allocates once and exactly, which collecting into a `Result` does not.
fn collect<T, U>(items: impl ExactSizeIterator<Item = T>, convert: impl Fn(T) -> Result<U>) -> Result<Vec<U>> {
    let mut all = Vec::with_capacity(items.len());
    for item in items {
        all.push(convert(item)?);
    }
    Ok(all)
}
