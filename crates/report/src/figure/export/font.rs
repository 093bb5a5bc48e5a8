//! The font of exported figures: DejaVu Sans Condensed, which is freely licensed, has most mathematical symbols,
//! and is about as wide as the layout assumes.

use ttf_parser::{Face, GlyphId};

/// One weight of the font.
pub struct Font {
    pub name: &'static str,
    pub data: &'static [u8],
    pub face: Face<'static>,
}

/// A character, as a font draws it.
#[derive(Clone, Copy)]
pub struct Glyph {
    pub character: char,
    pub id: u16,
}

impl Font {
    /// The regular weight, then the bold one.
    pub fn both() -> Result<[Self; 2], String> {
        let font = |name, data| {
            let face = Face::parse(data, 0).map_err(|error| error.to_string())?;
            Ok::<_, String>(Self { name, data, face })
        };
        Ok([
            font("DejaVuSansCondensed", dejavu::sans_condensed::regular())?,
            font("DejaVuSansCondensed-Bold", dejavu::sans_condensed::bold())?,
        ])
    }

    /// The character's glyph, or else the box with the id 0. Glyphs are set from left to right, which Hebrew and Arabic are not.
    pub fn glyph(&self, character: char) -> Glyph {
        let is_right_to_left = ('\u{590}'..='\u{8ff}').contains(&character);
        let id = self
            .face
            .glyph_index(character)
            .filter(|_| !is_right_to_left);
        Glyph {
            character,
            id: id.map_or(0, |id| id.0),
        }
    }

    /// A distance in the font's units, relative to the font's size.
    pub fn ems(&self, units: impl Into<f64>) -> f64 {
        units.into() / f64::from(self.face.units_per_em())
    }

    /// How far a glyph moves the next one, relative to the font's size.
    pub fn advance(&self, id: u16) -> f64 {
        self.ems(self.face.glyph_hor_advance(GlyphId(id)).unwrap_or(0))
    }
}
