//! A drawing reduced to what PDF and PNG share: straight outlines, and glyphs in place.

use std::collections::BTreeSet;

use quick_xml::events::attributes::Attributes;
use unicode_normalization::UnicodeNormalization;

use super::font::{Font, Glyph};
use crate::figure::FONT_SIZE;
use crate::figure::canvas::{Anchor, Canvas, Geometry, MARKER_RADIUS};
use crate::figure::palette::TEXT_COLOR;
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
        color: [u8; 3],
    },
}

/// The SVG attributes that figures use.
#[derive(Clone)]
pub struct Paint {
    pub fill: Option<[u8; 3]>,
    pub fill_opacity: f32,
    pub stroke: Option<[u8; 3]>,
    pub stroke_opacity: f32,
    pub width: f32,
    pub dashes: Vec<f32>,
    pub has_round_joins: bool,
    font_size: f64,
    is_bold: bool,
}

fn color(css: &str) -> Option<[u8; 3]> {
    hex::decode(css.strip_prefix('#')?).ok()?.try_into().ok()
}

impl Paint {
    fn read(style: &str) -> Result<Self, String> {
        let mut paint = Self {
            fill: color(TEXT_COLOR),
            fill_opacity: 1.0,
            stroke: None,
            stroke_opacity: 1.0,
            width: 1.0,
            dashes: Vec::new(),
            has_round_joins: false,
            font_size: FONT_SIZE,
            is_bold: false,
        };
        for attribute in Attributes::new(style, 0) {
            let attribute = attribute.map_err(|error| error.to_string())?;
            let value = attribute.value;
            let number = |text: &str| text.parse::<f32>().map_err(|error| error.to_string());
            match attribute.key.0 {
                "fill" => paint.fill = color(&value),
                "fill-opacity" => paint.fill_opacity = number(&value)?,
                "stroke" => paint.stroke = color(&value),
                "stroke-opacity" => paint.stroke_opacity = number(&value)?,
                "stroke-width" => paint.width = number(&value)?,
                "stroke-linejoin" => paint.has_round_joins = value == "round",
                "stroke-dasharray" => {
                    paint.dashes = value.split(' ').map(number).collect::<Result<_, _>>()?;
                }
                "font-size" => paint.font_size = number(&value)?.into(),
                "font-weight" => paint.is_bold = value == "bold",
                _ => return Err(format!("the style `{style}` is not known")),
            }
        }
        Ok(paint)
    }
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
            let paint = Paint::read(&shape.style)?;
            match shape.geometry {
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
                        scene.outline(
                            &[(x - 4.0, y - dy), (x + 4.0, y + dy)],
                            false,
                            paint.clone(),
                        );
                    }
                }
                Geometry::Text {
                    at,
                    anchor,
                    degrees,
                } => {
                    scene.text(&shape.text, at, anchor, degrees, &paint);
                }
            }
        }
        Ok(scene)
    }

    fn outline(&mut self, points: &[(f64, f64)], is_closed: bool, mut paint: Paint) {
        paint.fill = paint.fill.filter(|_| is_closed);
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

    fn text(&mut self, text: &str, at: (f64, f64), anchor: Anchor, degrees: u32, paint: &Paint) {
        let index = usize::from(paint.is_bold);
        let font = &self.fonts[index];
        let runs = Vec::from_iter(math::spans(text).into_iter().map(|span| {
            let characters = span
                .text
                .nfc()
                .map(|c| if c.is_control() { ' ' } else { c });
            let glyphs = Vec::from_iter(characters.map(|character| font.glyph(character)));
            let width: f64 = glyphs.iter().map(|glyph| font.advance(glyph.id)).sum();
            (width * span.size() * paint.font_size, glyphs, span)
        }));
        let mut along = runs.iter().map(|run| run.0).sum::<f64>()
            * match anchor {
                Anchor::Start => 0.0,
                Anchor::Middle => -0.5,
                Anchor::End => -1.0,
            };
        let (sin, cos) = libm::sincos(f64::from(degrees).to_radians());
        // A step along the baseline and a step up from it, on the canvas.
        let step = |along: f64, up: f64| (along * cos - up * sin, -along * sin - up * cos);
        for (width, glyphs, span) in runs {
            let size = span.size() * paint.font_size;
            let (right, up) = (
                step(size, 0.0),
                step(if span.italic { SLANT * size } else { 0.0 }, size),
            );
            let offset = step(along, span.rise() * paint.font_size);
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
                color: paint.fill.unwrap_or_default(),
            });
            along += width;
        }
    }
}
