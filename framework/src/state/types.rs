//! The change types of one scene.

use std::any::{Any, TypeId, type_name};

use serde_reflection::{Samples, Tracer, TracerConfig};

use super::columns::{AnyColumn, cast};
use super::corrections::{AnyCorrections, Corrections};
use super::events::{AnyReceived, AnySent, Received, Sent};
use super::player::{Stamp, ValueInput, input_of, stamp_of};
use super::posts::{AnyPosts, Posts};
use super::slots::SlotSet;
use super::storage::Column;
use super::track::ItemKind;
use super::{Event, Ordinal, Outbox, Service, TypeIndex, Value};
use crate::codec;
use crate::data::{Data, Found};
use crate::error::{Error, Result, guarded};
use crate::library::{Shape, has_changed, layout, share};
use crate::sync::this_copy;

pub type AnyValue = dyn Any + Send + Sync;

/// A view value often shares more than it serialises, as a pose does.
const UNSEEN_BYTES: usize = 512;

/// Where a value of a task's new object goes.
type NewValue<'a> = (&'a mut Outbox, TypeIndex, Ordinal);

#[derive(Clone, Copy)]
pub struct ValueKind {
    pub view: bool,
    pub new_column: fn() -> Box<dyn AnyColumn>,
    pub new_posts: fn() -> Box<dyn AnyPosts>,
    pub new_corrections: fn() -> Box<dyn AnyCorrections>,
    pub input: Option<ValueInput>,
    pub items: ItemKind,
    /// The slots of a column that have a value.
    pub slots_of: fn(&dyn Any) -> &SlotSet,
    pub read: fn(&Data, &mut Found) -> Result<Box<AnyValue>>,
    /// Reads it with these arguments, as a value of a task's new object.
    pub read_initial: fn(&Data, &[Data], NewValue<'_>) -> Result<()>,
    pub encode: fn(&AnyValue) -> Result<codec::Bytes>,
    pub decode: fn(&[u8]) -> Result<Box<AnyValue>>,
}

#[derive(Clone, Copy)]
pub struct EventKind {
    pub new_sent: fn() -> Box<dyn AnySent>,
    pub new_received: fn() -> Box<dyn AnyReceived>,
    /// `None` unless it is a player's input.
    pub stamp: Option<Stamp>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Value(ValueKind),
    Event(EventKind),
    Service { provider: Option<&'static str> },
}

#[derive(Clone)]
pub struct ChangeType {
    pub name: &'static str,
    pub id: TypeId,
    pub kind: Kind,
    rust_name: &'static str,
    /// The copy of the framework that first declared it.
    copy: usize,
}

impl ChangeType {
    /// Whether another copy of the framework has declared it.
    pub fn is_foreign(&self) -> bool {
        self.copy != this_copy()
    }

    pub fn is_view(&self) -> bool {
        matches!(self.kind, Kind::Value(ValueKind { view: true, .. }))
    }
}

#[derive(Clone, Default)]
pub struct Types(Vec<ChangeType>);

impl Types {
    pub fn value<T: Value>(&mut self) -> Result<TypeIndex> {
        let kind = ValueKind {
            view: T::VIEW,
            new_column: || Box::new(Column::<T>::default()),
            new_posts: Posts::<T>::boxed,
            new_corrections: Corrections::<T>::boxed,
            input: input_of::<T>(),
            items: ItemKind::of::<T>(|value| codec::weight(cast::<T>(value)) + usize::from(T::VIEW) * UNSEEN_BYTES),
            slots_of: |column| cast::<Column<T>>(column).slots(),
            read: |data, found| Ok(Box::new(read::<T>(data, &[], found)?)),
            read_initial: |data, arguments, (outbox, index, ordinal)| {
                let value = read::<T>(data, arguments, &mut Found::default())?;
                outbox.posts_of(index).initial.push((ordinal, Some(value)));
                Ok(())
            },
            encode: |value| guarded(|| codec::encode(cast::<T>(value))),
            decode: |bytes| {
                guarded(|| {
                    let value: T = codec::decode(bytes)?;
                    value.validate().map_err(Error::new)?;
                    Ok(Box::new(value) as Box<AnyValue>)
                })
            },
        };
        self.add::<T>(T::NAME, Kind::Value(kind), shape::<T>)
    }

    pub fn event<E: Event>(&mut self) -> Result<TypeIndex> {
        self.add::<E>(
            E::NAME,
            Kind::Event(EventKind {
                new_sent: Sent::<E>::boxed,
                new_received: Received::<E>::boxed,
                stamp: stamp_of::<E>(),
            }),
            shape::<E>,
        )
    }

    pub fn service<X: Service + ?Sized>(&mut self) -> Result<TypeIndex> {
        self.add::<X>(X::NAME, Kind::Service { provider: X::PROVIDER }, String::new)
    }

    fn add<T: ?Sized + 'static>(&mut self, name: &'static str, kind: Kind, shape: Shape) -> Result<TypeIndex> {
        let (id, rust_name) = (TypeId::of::<T>(), type_name::<T>());
        share::<T>(shape)?;
        let Some((index, known)) = self.iter().find(|(_, known)| known.name == name || known.id == id) else {
            self.0.push(ChangeType { name, id, kind, rust_name, copy: this_copy() });
            return Ok(self.0.len() - 1);
        };
        // A type's id follows the names of its fields.
        let is_from_other_build = known.is_foreign() && (known.id == id || known.rust_name == rust_name);
        if is_from_other_build && (known.id != id || known.name != name) {
            Err(has_changed(rust_name))
        } else if known.id != id {
            let message = format!("two types are both called `{name}`: `{}` and `{rust_name}`", known.rust_name);
            Err(Error::new(message).help("give one of them another `NAME`"))
        } else if std::mem::discriminant(&known.kind) != std::mem::discriminant(&kind) {
            Err(Error::new(format!("`{rust_name}` is used as two kinds of change"))
                .help("make it a value, an event or a service"))
        } else {
            Ok(index)
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TypeIndex, &ChangeType)> {
        self.0.iter().enumerate()
    }

    pub fn values(&self) -> impl Iterator<Item = (TypeIndex, &'static str, ValueKind)> {
        self.iter().filter_map(|(index, known)| match known.kind {
            Kind::Value(kind) => Some((index, known.name, kind)),
            _ => None,
        })
    }

    pub fn index_of(&self, id: TypeId) -> Option<TypeIndex> {
        self.0.iter().position(|known| known.id == id)
    }

    /// As [`index_of`](Self::index_of), for code that has not declared the type, and may be of another build.
    pub fn checked_index_of<T: Value>(&self) -> Result<Option<TypeIndex>> {
        match self.index_of(TypeId::of::<T>()) {
            Some(index) if self[index].is_foreign() => share_change::<T>().map(|()| Some(index)),
            found => Ok(found),
        }
    }

    pub fn named(&self, name: &str) -> Option<(TypeIndex, Kind)> {
        self.iter().find(|(_, known)| known.name == name).map(|(index, known)| (index, known.kind))
    }
}

fn read<T: Value>(data: &Data, arguments: &[Data], found: &mut Found) -> Result<T> {
    guarded(|| {
        let value: T = data.read_with(arguments, &format_args!("in value `{}`", T::NAME), found)?;
        value.validate().map_err(|why| Error::new(format!("bad value `{}`: {why}", T::NAME)).at(&data.origin))?;
        Ok(value)
    })
}

/// For code that uses a value or an event without having declared it.
#[cold]
pub fn share_change<T: serde::de::DeserializeOwned + 'static>() -> Result<()> {
    share::<T>(shape::<T>)
}

/// A type's size, and its fields and theirs as far as serde shows them.
fn shape<T: serde::de::DeserializeOwned>() -> String {
    /// Each trace sees one more variant of each enum that is known by name, and may find further enums.
    const MAX_TRACES: usize = 1024;
    let mut names = Vec::<String>::new();
    loop {
        let (mut tracer, samples) = (Tracer::new(TracerConfig::default()), Samples::new());
        let mut own = None;
        for _ in 0..MAX_TRACES {
            own = Some(tracer.trace_type_once::<T>(&samples).map(|(format, _)| format));
            if names.iter().filter_map(|name| tracer.check_incomplete_enum(name)).count() == 0 {
                break;
            }
        }
        let (parts, known) = (tracer.registry_unchecked(), names.len());
        let new: Vec<String> = parts.keys().filter(|name| !names.contains(name)).cloned().collect();
        names.extend(new);
        if names.len() == known {
            return format!("{} {own:?} {parts:?}", layout::<T>());
        }
    }
}

impl std::ops::Index<TypeIndex> for Types {
    type Output = ChangeType;

    fn index(&self, index: TypeIndex) -> &ChangeType {
        &self.0[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shape_tells_types_of_one_name_and_size_apart() {
        macro_rules! shape_of {
            ($($fields:tt)*) => {{
                #[derive(serde::Deserialize)]
                #[expect(dead_code, reason = "only its shape counts")]
                struct Heat { $($fields)* }
                shape::<Option<Heat>>()
            }};
        }
        assert_eq!(shape_of!(a: f32, b: u32), shape_of!(a: f32, b: u32));
        for other in [shape_of!(b: u32, a: f32), shape_of!(a: f32, b: f32), shape_of!(a: f32, c: u32)] {
            assert_ne!(shape_of!(a: f32, b: u32), other);
        }
    }

    #[test]
    fn a_shape_holds_every_variant_of_an_enum_inside_it() {
        macro_rules! shape_of {
            ($($variants:tt)*) => {{
                #[derive(serde::Deserialize)]
                #[expect(dead_code, reason = "only its shape counts")]
                enum Order { Idle, $($variants)* }
                shape::<(u8, Order)>()
            }};
        }
        assert_eq!(shape_of!(Go(u64), Wait(u64)), shape_of!(Go(u64), Wait(u64)));
        for other in [shape_of!(Wait(u64), Go(u64)), shape_of!(Go(u64), Wait(f64))] {
            assert_ne!(shape_of!(Go(u64), Wait(u64)), other);
        }
    }
}
