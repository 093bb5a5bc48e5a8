//! The few shapes that figures are made of.

use super::{Color, Paint, TextStyle};
use crate::math;

/// The radius of a round marker.
pub(super) const MARKER_RADIUS: f64 = 3.2;

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// A drawing, which can be written as an SVG document or exported.
#[derive(Default)]
pub struct Canvas {
    pub(super) shapes: Vec<Shape>,
}

pub(super) enum Shape {
    Outline {
        geometry: Geometry,
        paint: Paint,
        tooltip: String,
    },
    Text(Text),
}

pub(super) struct Text {
    pub words: String,
    /// A point on its baseline.
    pub at: (f64, f64),
    pub anchor: Anchor,
    /// The anticlockwise rotation about that point.
    pub degrees: u32,
    pub style: TextStyle,
}

pub(super) enum Geometry {
    Line(Vec<(f64, f64)>),
    Polygon(Vec<(f64, f64)>),
    Circle((f64, f64)),
    Cross((f64, f64)),
}

impl Canvas {
    /// A straight line.
    pub fn line(&mut self, from: (f64, f64), to: (f64, f64), paint: Paint) {
        self.path(&[from, to], paint);
    }

    /// An open line through `points`.
    pub fn path(&mut self, points: &[(f64, f64)], paint: Paint) {
        self.push(Geometry::Line(points.to_vec()), paint, "");
    }

    /// A closed shape, with a `tooltip` unless that is empty.
    pub fn polygon(&mut self, points: &[(f64, f64)], paint: Paint, tooltip: &str) {
        self.push(Geometry::Polygon(points.to_vec()), paint, tooltip);
    }

    /// A rectangle between two opposite corners.
    pub fn rectangle(&mut self, from: (f64, f64), to: (f64, f64), paint: Paint, tooltip: &str) {
        self.polygon(&[from, (to.0, from.1), to, (from.0, to.1)], paint, tooltip);
    }

    /// One of several shapes, so that series differ in more than colour.
    pub fn marker(&mut self, (x, y): (f64, f64), shape: usize, paint: Paint, tooltip: &str) {
        let corners: &[(f64, f64)] = match shape % 5 {
            0 => return self.push(Geometry::Circle((x, y)), paint, tooltip),
            1 => &[(-2.9, -2.9), (2.9, -2.9), (2.9, 2.9), (-2.9, 2.9)],
            2 => &[(0.0, -4.0), (3.8, 2.8), (-3.8, 2.8)],
            3 => &[(0.0, -4.1), (4.1, 0.0), (0.0, 4.1), (-4.1, 0.0)],
            _ => &[(0.0, 4.0), (3.8, -2.8), (-3.8, -2.8)],
        };
        let points: Vec<_> = corners.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        self.polygon(&points, paint, tooltip);
    }

    /// The cross that stands for an undefined value.
    pub fn cross(&mut self, at: (f64, f64), color: Color, tooltip: &str) {
        self.push(Geometry::Cross(at), Paint::stroke(color, 1.8), tooltip);
    }

    /// Text whose baseline passes through `at`.
    pub fn text(&mut self, at: (f64, f64), text: &str, anchor: Anchor, style: TextStyle) {
        self.rotated_text(at, text, anchor, 0, style);
    }

    /// Text rotated anticlockwise about `at`.
    pub fn rotated_text(
        &mut self,
        at: (f64, f64),
        text: &str,
        anchor: Anchor,
        degrees: u32,
        style: TextStyle,
    ) {
        let words = text.to_owned();
        self.shapes.push(Shape::Text(Text {
            words,
            at,
            anchor,
            degrees,
            style,
        }));
    }

    fn push(&mut self, geometry: Geometry, paint: Paint, tooltip: &str) {
        let tooltip = tooltip.to_owned();
        self.shapes.push(Shape::Outline {
            geometry,
            paint,
            tooltip,
        });
    }
}

/// A slightly generous estimate of `text`'s width at 12 pixels, since the reader's font cannot be measured.
pub fn text_width(text: &str) -> f64 {
    let width = |character: char| match character {
        'i' | 'j' | 'l' | '.' | ',' | ':' | ';' | '\'' | '|' | 'I' | ' ' | 'f' | 't' => 3.5,
        'r' | '(' | ')' | '-' => 4.2,
        'm' | 'w' | 'M' | 'W' | '%' | '@' => 10.8,
        'A'..='Z' => 8.6,
        '\u{2e80}'.. => 12.5,
        _ => 6.9,
    };
    if !math::has_formula(text) {
        return text.chars().map(width).sum();
    }
    let of_span = |span: &math::Span| span.size() * text_width(&span.text.replace('\u{a0}', " "));
    math::spans(text).iter().map(of_span).sum()
}

/// `text` cut to `width` pixels, with an ellipsis if anything was cut.
pub fn truncated(text: &str, width: f64) -> String {
    if text_width(text) <= width {
        return text.to_owned();
    }
    let mut kept = String::new();
    for character in math::plain(text).chars() {
        kept.push(character);
        if text_width(&kept) + 12.0 > width {
            kept.pop();
            break;
        }
    }
    kept + "…"
}

/// `text` broken between words into lines of at most `width` pixels; a longer word gets a line to itself.
pub fn wrapped(text: &str, width: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if text_width(line) + text_width(word) + 3.5 <= width => {
                line.push(' ');
                line.push_str(word);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
