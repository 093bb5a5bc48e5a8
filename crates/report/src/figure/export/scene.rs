//! A drawing reduced to what PDF and PNG share: straight outlines, and glyphs in place.

use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

use super::font::{Font, Glyph};
use crate::figure::canvas::{Anchor, Canvas, Geometry, MARKER_RADIUS, Shape, Text};
use crate::figure::{Color, Paint};
use crate::math;

/// A circle is drawn with this many corners, which no printer can tell from one.
const CIRCLE_CORNERS: u32 = 32;
/// How far italics lean.
const SLANT: f64 = 0.2;

/// The items from back to front, in the layout's pixels, with y pointing down.
pub struct Scene {
    pub size: (f64, f64),
    pub fonts: [Font; 2],
    pub items: Vec<Item>,
    /// The characters that are shown as boxes.
    pub unsupported: BTreeSet<char>,
}

pub enum Item {
    Outline {
        points: Vec<(f32, f32)>,
        is_closed: bool,
        paint: Paint,
    },
    Text {
        /// Its position in [`Scene::fonts`].
        font: usize,
        glyphs: Vec<Glyph>,
        /// From the space of a font of size 1, in which y points up.
        matrix: [f32; 6],
        color: Color,
    },
}

impl Scene {
    pub fn new(canvas: &Canvas, size: (f64, f64)) -> Result<Self, String> {
        let mut scene = Self {
            size,
            fonts: Font::both()?,
            items: Vec::new(),
            unsupported: BTreeSet::new(),
        };
        for shape in &canvas.shapes {
            let (geometry, &paint) = match shape {
                Shape::Outline {
                    geometry, paint, ..
                } => (geometry, paint),
                Shape::Text(text) => {
                    scene.text(text);
                    continue;
                }
            };
            match *geometry {
                Geometry::Line(ref points) => scene.outline(points, false, paint),
                Geometry::Polygon(ref points) => scene.outline(points, true, paint),
                Geometry::Circle((x, y)) => {
                    let corners = (0..CIRCLE_CORNERS).map(|corner| {
                        let turn = f64::from(corner) / f64::from(CIRCLE_CORNERS);
                        let (sin, cos) = libm::sincos(turn * std::f64::consts::TAU);
                        (x + MARKER_RADIUS * cos, y + MARKER_RADIUS * sin)
                    });
                    scene.outline(&Vec::from_iter(corners), true, paint);
                }
                Geometry::Cross((x, y)) => {
                    for dy in [4.0, -4.0] {
                        scene.outline(&[(x - 4.0, y - dy), (x + 4.0, y + dy)], false, paint);
                    }
                }
            }
        }
        Ok(scene)
    }

    fn outline(&mut self, points: &[(f64, f64)], is_closed: bool, paint: Paint) {
        let rounded = |value: f64| ((value * 100.0).round() / 100.0) as f32;
        if points.len() > 1 && points.iter().all(|(x, y)| x.is_finite() && y.is_finite()) {
            self.items.push(Item::Outline {
                points: points
                    .iter()
                    .map(|&(x, y)| (rounded(x), rounded(y)))
                    .collect(),
                is_closed,
                paint,
            });
        }
    }

    fn text(&mut self, text: &Text) {
        let (at, style) = (text.at, text.style);
        let index = usize::from(style.is_bold);
        let font = &self.fonts[index];
        let runs = Vec::from_iter(math::spans(&text.words).into_iter().map(|span| {
            let characters = span
                .text
                .nfc()
                .map(|c| if c.is_control() { ' ' } else { c });
            let glyphs = Vec::from_iter(characters.map(|character| font.glyph(character)));
            let width: f64 = glyphs.iter().map(|glyph| font.advance(glyph.id)).sum();
            (width * span.size() * style.size, glyphs, span)
        }));
        let mut along = runs.iter().map(|run| run.0).sum::<f64>()
            * match text.anchor {
                Anchor::Start => 0.0,
                Anchor::Middle => -0.5,
                Anchor::End => -1.0,
            };
        let (sin, cos) = libm::sincos(f64::from(text.degrees).to_radians());
        // A step along the baseline and a step up from it, on the canvas.
        let step = |along: f64, up: f64| (along * cos - up * sin, -along * sin - up * cos);
        for (width, glyphs, span) in runs {
            let size = span.size() * style.size;
            let right = step(size, 0.0);
            let up = step(if span.italic { SLANT * size } else { 0.0 }, size);
            let offset = step(along, span.rise() * style.size);
            let matrix = [
                right.0,
                right.1,
                up.0,
                up.1,
                at.0 + offset.0,
                at.1 + offset.1,
            ];
            let boxes = glyphs.iter().filter(|glyph| glyph.id == 0);
            self.unsupported.extend(boxes.map(|glyph| glyph.character));
            self.items.push(Item::Text {
                font: index,
                glyphs,
                matrix: matrix.map(|value| ((value * 1000.0).round() / 1000.0) as f32),
                color: style.color,
            });
            along += width;
        }
    }
}
