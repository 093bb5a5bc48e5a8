//! How a shape or a text is painted, whatever the file format.

use std::fmt;

/// Red, green and blue.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Color(pub [u8; 3]);

impl Color {
    pub const BLACK: Self = Self::hex(0x000000);
    pub const WHITE: Self = Self::hex(0xffffff);

    /// The colour that CSS writes as `#rrggbb`.
    pub const fn hex(rgb: u32) -> Self {
        let [_, red, green, blue] = rgb.to_be_bytes();
        Self([red, green, blue])
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", hex::encode(self.0))
    }
}

/// The fill and the outline of a shape.
#[derive(Clone, Copy)]
pub struct Paint {
    pub fill: Option<Color>,
    pub fill_opacity: f32,
    pub stroke: Option<Color>,
    pub stroke_opacity: f32,
    pub width: f32,
    pub has_round_joins: bool,
    /// The lengths of dashes and gaps in turn; empty for a solid line.
    pub dashes: &'static [f32],
}

impl Paint {
    const NONE: Self = Self {
        fill: None,
        fill_opacity: 1.0,
        stroke: None,
        stroke_opacity: 1.0,
        width: 1.0,
        has_round_joins: false,
        dashes: &[],
    };

    pub const fn fill(color: Color) -> Self {
        Self {
            fill: Some(color),
            ..Self::NONE
        }
    }

    pub const fn stroke(color: Color, width: f32) -> Self {
        Self::NONE.outlined(color, width)
    }

    /// The line of a series.
    pub const fn line(color: Color, dashes: &'static [f32]) -> Self {
        Self {
            has_round_joins: true,
            dashes,
            ..Self::stroke(color, 1.8)
        }
    }

    #[must_use]
    pub const fn outlined(self, color: Color, width: f32) -> Self {
        Self {
            stroke: Some(color),
            width,
            ..self
        }
    }
}

/// The colour, size and weight of a text.
#[derive(Clone, Copy)]
pub struct TextStyle {
    pub color: Color,
    /// In pixels.
    pub size: f64,
    pub is_bold: bool,
}

impl TextStyle {
    pub const PLAIN: Self = Self {
        color: Color::hex(0x1f2328),
        size: super::FONT_SIZE,
        is_bold: false,
    };
    pub const BOLD: Self = Self {
        is_bold: true,
        ..Self::PLAIN
    };
}
