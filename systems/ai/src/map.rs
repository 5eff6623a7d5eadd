//! Grid maps, in the Moving AI `.map` format.

use std::sync::Arc;

use purlin::{AssetPath, Error, Loading, Module, Platform, Result};
use purlin_interfaces::{Imported, Need, Resources, Tier};

const MAX_SIDE: u32 = 8192;

/// A grid of open and blocked cells. Cell (0, 0) is the first of the file's first row.
#[derive(Clone, Debug)]
pub struct GridMap {
    size: [u32; 2],
    /// For each cell, a bit for each of the [`Directions::STEPS`](purlin_interfaces::Directions::STEPS)
    /// that can be taken from it.
    pub(crate) exits: Vec<u8>,
    pub(crate) open: Vec<bool>,
}

impl GridMap {
    /// Reads the text of a `.map` file. `.`, `G` and `S` are open; `@`, `O`, `T` and `W` are blocked.
    ///
    /// # Errors
    /// With the line at fault.
    pub fn parse(text: &str) -> Result<Self> {
        let mut lines =
            text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty());
        let fault = |line: usize, what: String| Error::new(format!("line {line}: {what}"));
        let mut size = [None; 2];
        for (line, number) in lines.by_ref().take_while(|(line, _)| *line != "map") {
            let side = |text: &str| {
                text.parse()
                    .ok()
                    .filter(|side| (1..=MAX_SIDE).contains(side))
                    .ok_or_else(|| fault(number, format!("a side is 1 to {MAX_SIDE} cells, not `{text}`")))
            };
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["type", "octile"] => {}
                ["width", text] => size[0] = Some(side(text)?),
                ["height", text] => size[1] = Some(side(text)?),
                _ => return Err(fault(number, "expected `type octile`, `height N`, `width N` or `map`".into())),
            }
        }
        let [Some(width), Some(height)] = size else { return Err(Error::new("it lacks its `height` or its `width`")) };
        let mut open = Vec::new();
        for (line, number) in lines {
            if let Some(cell) = line.chars().find(|cell| !".GS@OTW".contains(*cell)) {
                return Err(fault(number, format!("`{cell}` is no kind of cell")));
            } else if line.len() != width as usize {
                return Err(fault(number, format!("this row has {} cells, and the width is {width}", line.len())));
            }
            open.extend(line.bytes().map(|cell| b".GS".contains(&cell)));
        }
        if open.len() != width as usize * height as usize {
            return Err(Error::new(format!("it has {} rows, and the height is {height}", open.len() / width as usize)));
        }
        let mut map = Self { size: [width, height], exits: Vec::new(), open };
        map.exits = (0..map.open.len()).map(|index| map.exits_of(map.cell(index))).collect();
        Ok(map)
    }

    /// A diagonal step may not cut the corner of a blocked cell.
    fn exits_of(&self, [x, y]: [u32; 2]) -> u8 {
        let is_open = |dx, dy| self.is_open([x.wrapping_add_signed(dx), y.wrapping_add_signed(dy)]);
        let steps = purlin_interfaces::Directions::STEPS.iter().enumerate();
        steps
            .map(|(bit, &[dx, dy])| {
                u8::from(is_open(0, 0) && is_open(dx, dy) && is_open(dx, 0) && is_open(0, dy)) << bit
            })
            .sum()
    }

    /// Width and height, in cells.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// Whether the cell is on the map and can be entered.
    pub fn is_open(&self, cell: [u32; 2]) -> bool {
        cell[0] < self.size[0] && cell[1] < self.size[1] && self.open[self.index(cell)]
    }

    pub(crate) fn index(&self, [x, y]: [u32; 2]) -> usize {
        y as usize * self.size[0] as usize + x as usize
    }

    pub(crate) fn cell(&self, index: usize) -> [u32; 2] {
        [index as u32 % self.size[0], index as u32 / self.size[0]]
    }
}

/// The module that imports `.map` files as [`GridMap`]s.
pub struct Maps {
    resources: Arc<dyn Resources>,
}

impl Module for Maps {
    const NAME: &str = "maps";
    const IMPORTS: &[&str] = &["map"];

    fn start(platform: &mut Platform) -> Result<Self> {
        let resources = platform.service::<dyn Resources>()?;
        resources.register(Self::IMPORTS, |bytes, _| {
            let map = GridMap::parse(std::str::from_utf8(&bytes)?)?;
            let facts = [("width", map.size[0].into()), ("height", map.size[1].into())];
            let bytes = 2 * map.open.len();
            Ok(Imported::new(map, bytes).with_facts(facts))
        });
        Ok(Self { resources })
    }

    fn load(&mut self, file: &AssetPath) -> Result<Box<dyn Loading>> {
        Ok(self.resources.request(file, Need::urgent(Tier::Ram)))
    }
}
