//! What a library says of its build, as plain bytes in its file.

use std::any::TypeId;

use object::{ExportTarget, NameOrOrdinal, Object, ObjectSegment};

use crate::error::{Error, Result};

const NOTES: usize = 512;
/// The parts of the notes, in order. The build script writes all but the last.
const PARTS: [&str; 5] = ["compiler", "version of Purlin", "set of Purlin's features", "profile", "panic strategy"];
const HELP: &str =
    "build the library and the program that loads it with one `cargo build`; see the manual's page on modules";

/// A build of this crate. The notes come first and are text, so that any release can read them.
#[doc(hidden)]
#[repr(C)]
pub struct Stamp {
    notes: [u8; NOTES],
    /// The compiler derives this from the crate's source, profile and features, and from those of all its dependencies.
    id: TypeId,
}

impl Stamp {
    pub const OURS: Self = {
        let text = if cfg!(panic = "unwind") {
            concat!(env!("PURLIN_BUILD"), "|unwind")
        } else {
            concat!(env!("PURLIN_BUILD"), "|abort")
        };
        let mut notes = [0; NOTES];
        notes.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        Self { notes, id: TypeId::of::<Self>() }
    };

    fn our_bytes() -> &'static [u8] {
        static OURS: Stamp = Stamp::OURS;
        const { assert!(size_of::<Stamp>() == NOTES + size_of::<TypeId>()) };
        // SAFETY: a static lives for ever, and this one has no padding: the id is a hash and nothing else.
        unsafe { std::slice::from_raw_parts((&raw const OURS).cast(), size_of::<Self>()) }
    }

    /// Refuses a file unless it is a whole library with our own stamp. It runs nothing of the file.
    pub(super) fn check(file: &[u8]) -> Result<()> {
        let (theirs, ours) = (find(file)?, Self::our_bytes());
        let notes = |stamp: &[u8]| String::from_utf8_lossy(&stamp[..NOTES]).trim_end_matches('\0').to_owned();
        let (their_notes, our_notes) = (notes(theirs), notes(ours));
        let parts = PARTS.into_iter().zip(their_notes.split('|').zip(our_notes.split('|')));
        let message = match parts.into_iter().find(|(_, (theirs, ours))| theirs != ours) {
            Some((part, (theirs, ours))) => format!("it was built with another {part}: `{theirs}`, and this program with `{ours}`"),
            None if theirs == ours => return Ok(()),
            None => "it was built against another build of Purlin: one from another workspace, or with other versions or features of its dependencies".into(),
        };
        Err(Error::new(message).help(HELP))
    }
}

fn find(file: &[u8]) -> Result<&[u8]> {
    let broken = |_| Error::new("it is no dynamic library, or is cut short");
    let library = object::File::parse(file).map_err(broken)?;
    library.segments().try_for_each(|segment| segment.data().map(drop)).map_err(broken)?;
    let address = library.exports().map_err(broken)?.map_while(Result::ok).find_map(|export| {
        match (export.name(), export.target()) {
            (NameOrOrdinal::Name(b"PURLIN_STAMP" | b"_PURLIN_STAMP"), ExportTarget::Address { address }) => {
                Some(address)
            }
            _ => None,
        }
    });
    let stamp = address.and_then(|address| {
        library.segments().find_map(|segment| segment.data_range(address, size_of::<Stamp>() as u64).ok().flatten())
    });
    stamp.ok_or_else(|| Error::new("it is no Purlin module").help("add `purlin::export!(YourSystem);` to its crate"))
}
