//! Fonts, and text that has been shaped with them. It needs no GPU.
//!
//! parley does the shaping, the order of bidirectional text, the breaking of lines and the choice of a font for each
//! character. The scene's fonts come first, then the built-in ones, and last the machine's.

use std::collections::HashMap;
use std::sync::Arc;

use epaint_default_fonts::{HACK_REGULAR, NOTO_EMOJI_REGULAR, UBUNTU_LIGHT};
use fontique::{Blob, Collection, CollectionOptions, FontInfoOverride, GenericFamily};
use parking_lot::Mutex;
use parley::{
    Alignment, FontContext, FontData, FontFamily, FontFamilyName, Layout, LayoutContext, LineHeight,
    PositionedLayoutItem, StyleProperty,
};
use purlin::{AssetPath, Error, Loading, Module, Platform, Result, Task, Window};
use purlin_interfaces::glam::Vec2;
use purlin_interfaces::{Align, Imported, Need, Resources, Tier};
use skrifa::raw::FileRef;

pub(crate) const LINE_SPACING: f32 = 1.35;
pub(crate) const MAX_SIZE: f32 = 512.0;
/// The cache starts a new generation after a frame that leaves it with this many blocks.
const GENERATION: usize = 2048;
/// The width of each of the fixed-width font's letters, as a share of its size.
const CELL: f32 = 1233.0 / 2048.0;
const BUILT_IN: [(&str, &[u8]); 3] = [("sans", UBUNTU_LIGHT), ("fixed", HACK_REGULAR), ("emoji", NOTO_EMOJI_REGULAR)];

/// A font file.
pub(crate) struct FontFile(Blob<u8>);

/// The names by which a [`Typesetter`] knows a scene's fonts.
pub(crate) type Families = Arc<[String]>;

/// How a text is set.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Face {
    pub families: Families,
    /// In whole pixels, so that a glyph is drawn into the atlas at few sizes.
    pub size: u32,
    pub is_fixed_width: bool,
    /// If not, a text's first letter says which way it runs.
    pub is_right_to_left: bool,
}

impl Face {
    pub fn new(families: &Families, size: f32, is_fixed_width: bool) -> Self {
        let size = size.round().clamp(1.0, MAX_SIZE) as u32;
        Self { families: families.clone(), size, is_fixed_width, is_right_to_left: false }
    }

    pub fn line_height(&self) -> f32 {
        (self.size as f32 * LINE_SPACING).round()
    }
}

/// Glyphs of one font, each with the place of its origin.
pub(crate) struct Run {
    pub font: FontData,
    pub glyphs: Vec<(u32, Vec2)>,
}

/// A text as it is set, in pixels from its top left corner.
pub(crate) struct Block {
    pub layout: Layout<()>,
    pub size: Vec2,
    pub font_size: u32,
    pub runs: Vec<Run>,
    /// The characters that no font has.
    missing: String,
}

impl Block {
    fn of(layout: Layout<()>, text: &str, font_size: u32) -> Self {
        let (mut runs, mut missing) = (Vec::new(), String::new());
        for line in layout.lines() {
            for item in line.items() {
                let PositionedLayoutItem::GlyphRun(run) = item else { continue };
                let glyphs = run.positioned_glyphs().map(|glyph| (glyph.id, Vec2::new(glyph.x, glyph.y).round()));
                runs.push(Run { font: run.run().font().clone(), glyphs: glyphs.collect() });
            }
            for cluster in line.runs().flat_map(|run| run.clusters()) {
                let letters = text[cluster.text_range()].chars().filter(|letter| !letter.is_whitespace());
                missing.extend(letters.filter(|_| cluster.glyphs().any(|glyph| glyph.id == 0)));
            }
        }
        Self { size: Vec2::new(layout.width(), layout.height()).ceil(), layout, font_size, runs, missing }
    }
}

/// A text, its face, and the width that it is wrapped to and aligned in.
type Key = (String, Face, Option<(u32, Align)>);

pub(crate) struct Typesetter {
    fonts: FontContext,
    context: LayoutContext<()>,
    /// Looking through them takes a while, and most text needs none.
    has_machines_fonts: bool,
    /// What was set lately, and what was before that.
    cache: [HashMap<Key, Arc<Block>>; 2],
    /// Whether a player types in this frame.
    pub is_typing: bool,
}

impl Typesetter {
    fn new() -> Self {
        let collection = Collection::new(CollectionOptions { shared: false, system_fonts: false });
        let mut this = Self {
            fonts: FontContext { collection, source_cache: Default::default() },
            context: LayoutContext::new(),
            has_machines_fonts: false,
            cache: Default::default(),
            is_typing: false,
        };
        BUILT_IN.into_iter().for_each(|(name, bytes)| this.add(name, Blob::new(Arc::new(bytes))));
        this
    }

    fn add(&mut self, name: &str, bytes: Blob<u8>) {
        let named = FontInfoOverride { family_name: Some(name), ..Default::default() };
        self.fonts.collection.register_fonts(bytes, Some(named));
    }

    /// Makes a file known, once, and returns its name.
    pub fn family_of(&mut self, file: &FontFile) -> String {
        let name = format!("file {}", file.0.id());
        if self.fonts.collection.family_id(&name).is_none() {
            self.add(&name, file.0.clone());
        }
        name
    }

    /// Sets a text, in lines of at most `width` if that is given. It warns of characters that no font has.
    pub fn set<S>(
        &mut self,
        text: &str,
        face: &Face,
        width: Option<(f32, Option<Align>)>,
        task: &Task<S>,
    ) -> Arc<Block> {
        let wrap = width.map(|(width, align)| (width.round() as u32, align.unwrap_or(Align::Start)));
        let key = (text.to_owned(), face.clone(), wrap);
        if let Some(block) = self.cache[0].get(&key) {
            return block.clone();
        }
        let block = self.cache[1].remove(&key).unwrap_or_else(|| {
            let mut block = self.shape(&key);
            if !block.missing.is_empty() && !std::mem::replace(&mut self.has_machines_fonts, true) {
                self.fonts.collection.load_system_fonts();
                block = self.shape(&key);
            }
            if let Some(first) = block.missing.chars().next() {
                let letters: String = block.missing.chars().take(16).collect();
                let help = "name a font file that has them in `fonts` under `[systems.ui]`";
                task.warn(format!("no font has U+{:04X}, so `{letters}` is drawn as boxes; {help}", u32::from(first)));
            }
            Arc::new(block)
        });
        self.cache[0].insert(key, block.clone());
        block
    }

    fn shape(&mut self, (text, face, wrap): &Key) -> Block {
        let names = face.is_fixed_width.then_some("fixed").into_iter().chain(face.families.iter().map(String::as_str));
        let names = names.chain(BUILT_IN.map(|(name, _)| name)).map(|name| FontFamilyName::Named(name.into()));
        let families: Vec<_> = names.chain([FontFamilyName::Generic(GenericFamily::SansSerif)]).collect();
        let (size, mut builder) = (face.size as f32, self.context.ranged_builder(&mut self.fonts, text, 1.0, true));
        if face.is_right_to_left {
            builder.set_base_direction(parley::BaseDirection::Rtl);
        }
        builder.push_default(StyleProperty::FontFamily(FontFamily::List(families.into())));
        builder.push_default(StyleProperty::FontSize(size));
        builder.push_default(StyleProperty::LineHeight(LineHeight::Absolute(face.line_height())));
        // Columns of fixed-width text are whole pixels wide. Spacing would tear the letters of a joined script apart.
        for (at, letter) in text.char_indices().filter(|&(_, letter)| face.is_fixed_width && has_cell(letter)) {
            builder.push(StyleProperty::LetterSpacing((size * CELL).round() - size * CELL), at..at + letter.len_utf8());
        }
        let mut layout = builder.build(text);
        let alignment = match wrap {
            Some((_, Align::Center)) => Alignment::Center,
            Some((_, Align::End)) => Alignment::End,
            Some(_) => Alignment::Start,
            None => Alignment::Left,
        };
        layout.set_alignment(alignment, Default::default());
        layout.break_all_lines(wrap.map(|(width, _)| width as f32));
        Block::of(layout, text, face.size)
    }
}

/// Whether the fixed-width font is meant for it: Latin, Greek, Cyrillic, and signs such as arrows and frames.
fn has_cell(letter: char) -> bool {
    matches!(letter, ' '..='\u{2ff}' | '\u{370}'..='\u{52f}' | '\u{2010}'..='\u{2027}' | '\u{2030}'..='\u{25ff}')
}

/// The module that imports font files, and sets text with them.
pub struct Fonts {
    pub(crate) typesetter: Arc<Mutex<Typesetter>>,
    resources: Arc<dyn Resources>,
    window: Option<Window>,
    was_typing: bool,
}

impl Module for Fonts {
    const NAME: &str = "fonts";
    const IMPORTS: &[&str] = &["ttf", "otf", "ttc"];

    fn start(platform: &mut Platform) -> Result<Self> {
        let (resources, window) = (platform.service()?, platform.window().cloned());
        Ok(Self { typesetter: Arc::new(Mutex::new(Typesetter::new())), resources, window, was_typing: false })
    }

    /// The importer is registered only now, since a game may have brought its own for these files.
    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        self.resources.register(Self::IMPORTS, |bytes, _| {
            let no_font = |why| Error::new(format!("it is no TrueType or OpenType font: {why}"));
            let file = FileRef::new(&bytes).map_err(no_font)?;
            let first = file.fonts().next().transpose().map_err(no_font)?;
            if first.is_none_or(|font| skrifa::MetadataProvider::outline_glyphs(&font).format().is_none()) {
                return Err(Error::new("the font has no outlines, or is cut short"));
            }
            let size = bytes.len();
            Ok(Imported::new(FontFile(bytes.into()), size))
        });
        Ok(self.resources.request(file, Need::urgent(Tier::Ram)))
    }

    /// A scene must ask for the input method in every frame, so one that is covered or gone lets go of it.
    fn end_frame(&mut self) -> Result<()> {
        let Typesetter { cache: [new, old], is_typing, .. } = &mut *self.typesetter.lock();
        if new.len() >= GENERATION {
            *old = std::mem::take(new);
        }
        let is_typing = std::mem::take(is_typing);
        if std::mem::replace(&mut self.was_typing, is_typing) != is_typing
            && let Some(window) = &self.window
        {
            window.allow_input_method(is_typing);
        }
        Ok(())
    }
}
